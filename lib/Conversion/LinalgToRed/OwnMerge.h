// Takes the body of a linalg reduction for a user's own merge.
//
// linalg does not promise that a body is associative. So this happens only
// where the op says so, by one of the attributes below.

#ifndef RED_LIB_CONVERSION_LINALGTORED_OWNMERGE_H
#define RED_LIB_CONVERSION_LINALGTORED_OWNMERGE_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

inline constexpr StringLiteral kAssociativeAttrName = "red.associative";
/// It implies `red.associative`.
inline constexpr StringLiteral kCommutativeAttrName = "red.commutative";

inline bool claimsCommutativity(Operation *op) {
  return op->hasAttr(kCommutativeAttrName);
}
inline bool claimsAssociativity(Operation *op) {
  return op->hasAttr(kAssociativeAttrName) || claimsCommutativity(op);
}

/// The arguments that hold the fields of the later state. A window has one more
/// input, which it does not read: its shape is the size of the window.
ValueRange getLaterFields(linalg::LinalgOp op);

/// Why the body of `op` is no merge of two states. Empty if it is one.
std::string explainNoMerge(linalg::LinalgOp op);

/// Emits the results of `op` for a slice that is not empty, from the `terms`
/// that its inputs give and the `starts` of its accumulators.
SmallVector<Value> emitOwnMerge(ImplicitLocOpBuilder &builder,
                                linalg::LinalgOp op, ValueRange terms,
                                ValueRange starts);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_LINALGTORED_OWNMERGE_H

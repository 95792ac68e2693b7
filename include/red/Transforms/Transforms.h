// The stages from the public ops to the normal form. Each takes the reductions
// under `root`, whatever earlier stage they are at.

#ifndef RED_TRANSFORMS_TRANSFORMS_H
#define RED_TRANSFORMS_TRANSFORMS_H

#include "mlir/IR/PatternMatch.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// Leaves `red.generic` ops, which read their views in place.
LogicalResult generalizeReductions(Operation *root);
/// The two halves of that.
LogicalResult generalizePublicOps(RewriterBase &rewriter, Operation *root);
void foldViews(RewriterBase &rewriter, GenericOp op);

/// Makes them read and write packed tensors in place. That hides their axes, so
/// it comes after any fusion.
void foldPacking(Operation *root);
/// Expands the packs and unpacks that were not folded.
LogicalResult expandPacking(Operation *root);

/// Leaves the storage type in place of each quantized one.
LogicalResult stripQuantizedTypes(Operation *root);

/// On a `cf.assert` that checks the extents of a public op's operands.
inline constexpr StringLiteral kOperandCheckAttrName = "red.checks_operand";

/// Equal ones are sure to have one value. Others may have too.
class Extent {
public:
  explicit Extent(OpFoldResult size);
  Extent(Value tensor, int64_t dim);
  bool operator==(const Extent &other) const;

private:
  /// A number, or with an axis a tensor.
  OpFoldResult origin;
  int64_t axis = -1;
};

/// Answers each `tensor.dim` of a result of `op` from its operands.
void resolveExtents(RewriterBase &rewriter, Operation *op);
/// Erases the op behind each of `tensors` if at most its extents are used, for
/// which it would still be computed. Then does the same for its operands.
void eraseIfUnread(RewriterBase &rewriter, ValueRange tensors);

/// Replaces `op` by one on memrefs, and leaves the tensors around it.
GenericOp bufferizeAlone(RewriterBase &rewriter, GenericOp op);
void registerBufferizableOpInterface(DialectRegistry &registry);

/// Marks the `memref.alloc` of a tensor, which `red-bufferize` is to free.
inline constexpr StringLiteral kTensorStorageAttrName = "red.tensor_storage";

/// Leaves `red.strided` ops.
LogicalResult normalizeReductions(Operation *root);

/// The ops of a type under `root`, as a list that survives rewriting them.
template <typename Op> SmallVector<Op> collectOps(Operation *root) {
  SmallVector<Op> ops;
  root->walk([&](Op op) { ops.push_back(op); });
  return ops;
}

} // namespace mlir::red

#endif // RED_TRANSFORMS_TRANSFORMS_H

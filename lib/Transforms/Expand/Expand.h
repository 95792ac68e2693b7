// How each public op becomes `red.generic` ops.

#ifndef RED_LIB_TRANSFORMS_EXPAND_EXPAND_H
#define RED_LIB_TRANSFORMS_EXPAND_EXPAND_H

#include "red/Support/Lanes.h"
#include "red/Transforms/Common/Draft.h"
#include "red/Transforms/Common/Extents.h"

namespace mlir::red {

/// The iteration space of a public op, whose first operand is its input.
struct Slices {
  Slices(RewriterBase &rewriter, Operation *op,
         const llvm::SmallBitVector &reduced, bool keepdim);

  /// An op that reduces each slice, and one that visits each element.
  Draft draftReduction() const { return {rewriter, op, extents, reducedDims}; }
  Draft draftMap() const { return {rewriter, op, extents, {}}; }
  /// Adds an output with one element for each slice, or for each element.
  /// `type` is that of the output's elements, by default that of `element`.
  void writeResult(Draft &draft, Value element, Type type = nullptr) const;
  void writeWhole(Draft &draft, Value element) const;

  RewriterBase &rewriter;
  Operation *op;
  SmallVector<OpFoldResult> extents;
  SmallVector<OpFoldResult> resultExtents;
  SmallVector<int64_t> reducedDims;
  /// The indices of the input, and of a reduction's result.
  Indices whole;
  Indices result;
};

/// These leave `quant.scast` between quantized and stored values.
void expandQuantized(RewriterBase &rewriter, ReduceOp op);
LogicalResult expandQuantizedCast(RewriterBase &rewriter, Operation *op);

void expandGradient(RewriterBase &rewriter, ReduceGradOp op);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_EXPAND_EXPAND_H

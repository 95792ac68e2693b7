// The steps of `red-bufferize`.

#ifndef RED_LIB_TRANSFORMS_BUFFERIZE_STEPS_H
#define RED_LIB_TRANSFORMS_BUFFERIZE_STEPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace mlir::red {

/// Folds, erases dead ops, and applies the few canonicalizations that
/// bufferization needs. Several of the others miscompile valid programs.
class Simplifier {
public:
  explicit Simplifier(MLIRContext *context);
  void onTensors(func::FuncOp function) const;
  /// Also merges equal ops, which on tensors would make them share a buffer.
  void onBuffers(func::FuncOp function) const;

private:
  FrozenRewritePatternSet patterns;
};

/// Rewrites elementwise ops on tensors as linalg ops. This must come before any
/// folding, which makes invalid constants for tensors of dynamic extents.
void convertElementwiseOps(func::FuncOp function);

/// Rewrites each `scf.index_switch` of tensors as `scf.if` ops. Upstream misses
/// that its results alias what it yields, and would overwrite them.
void convertSwitches(func::FuncOp function);

/// Fills each large splat at run time, or it would be written out in the code.
void expandLargeSplats(func::FuncOp function);

/// Upstream takes an output that a linalg op's body never reads for one that is
/// wholly overwritten. This adds a read where some elements may not be.
void keepUnwrittenElements(func::FuncOp function);

/// Upstream works out a linalg op's result extents from its loops, which is
/// wrong for an axis that is indexed by a constant or a sum. This hides such
/// results behind a cast, so that their buffers are asked instead.
void hideResultExtents(func::FuncOp function);

/// Upstream takes each tensor that a trip of a loop is handed for a buffer of
/// its own, which it may overwrite. This copies those that are not: a tensor
/// that is handed on twice, a constant, or one that is in the caller's memory.
void separateLoopTensors(func::FuncOp function);

/// The same values in a buffer of their own.
Value createCopy(OpBuilder &builder, Value tensor);

/// Keeps the sets of tensors that share a buffer small, since the time of
/// upstream's analysis grows with the cube of their size.
void limitBufferSharing(func::FuncOp function);

/// Allocates each temporary just before its first use and frees it after its
/// last, if its uses are plain to see. Upstream would keep it to the end of its
/// block, at a cost that grows with the square of their number.
void shortenLifetimes(func::FuncOp function,
                      function_ref<bool(func::CallOp)> mayReturnArgument);

/// Turns each `bufferization.dealloc` of a few buffers into conditional frees.
void lowerSmallDeallocations(func::FuncOp function);

/// The caller frees each result, so this copies those that share an allocation,
/// now or at run time. `isUsers` marks the memrefs that the user manages.
void separateResults(func::ReturnOp op, ArrayRef<bool> isUsers);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_BUFFERIZE_STEPS_H

// Small questions about the IR, and the marks on it, that several stages share.

#ifndef RED_TRANSFORMS_COMMON_QUERIES_H
#define RED_TRANSFORMS_COMMON_QUERIES_H

#include "mlir/IR/PatternMatch.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// On a `cf.assert` that checks the extents of a public op's operands.
inline constexpr StringLiteral kOperandCheckAttrName = "red.checks_operand";

/// Marks the `memref.alloc` of a tensor, which `red-bufferize` is to free.
inline constexpr StringLiteral kTensorStorageAttrName = "red.tensor_storage";

/// On a comparison that needs data. The plan of a function, which has none,
/// takes it as true.
inline constexpr StringLiteral kTrueInPlanAttrName = "red.true_in_plan";

/// A splat of more elements is filled at run time, not written out in the code.
inline constexpr int64_t kLargestStoredSplat = 1 << 16;

/// The buffer that `value` is a view of.
Value getRoot(Value value);

bool usesTensors(Operation *root);

/// Whether `op` is host code in a function whose symbols are those of `root`,
/// so that a call can take its place.
bool isInHostFunction(Operation *op, Operation *root);

/// Erases the unused ops after `first`, or from the start of the block if that
/// is null, and before `end`.
void eraseUnusedOpsBetween(Operation *first, Operation *end);

/// The ops of a type under `root`, as a list that survives rewriting them.
template <typename Op> SmallVector<Op> collectOps(Operation *root) {
  SmallVector<Op> ops;
  root->walk([&](Op op) { ops.push_back(op); });
  return ops;
}

/// For the back ends that cannot run a staged op.
LogicalResult verifyNoStages(Operation *root);

/// Whether `loop` of `op` counts the windows along an axis.
bool countsWindows(GenericOp op, size_t loop);

/// Whether `map` gives each point of `op` an element of its own.
bool coversSpace(GenericOp op, AffineMap map);

/// On a module whose tensor arguments will be given any strides after fusion.
inline constexpr StringLiteral kAnyStridesAttrName = "red.any_strides";
/// Whether `op` is in such a module.
inline bool takesAnyStrides(Operation *op) {
  auto module = op->getParentOfType<ModuleOp>();
  return module && module->hasAttr(kAnyStridesAttrName);
}

} // namespace mlir::red

#endif // RED_TRANSFORMS_COMMON_QUERIES_H

// The stages from the public ops to the normal form. Each takes the reductions
// under `root`, whatever earlier stage they are at.

#ifndef RED_TRANSFORMS_TRANSFORMS_H
#define RED_TRANSFORMS_TRANSFORMS_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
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
  /// Earlier answers, which keep a long chain of ops from being walked again.
  /// They hold until one of those ops is erased.
  using Memo = DenseMap<std::pair<Value, int64_t>, Extent>;
  /// Of a tensor or a memref.
  Extent(Value tensor, int64_t dim, Memo *memo = nullptr);
  bool operator==(const Extent &other) const;
  /// Its value, asked of the earliest tensor that has it.
  OpFoldResult get(ImplicitLocOpBuilder &builder) const;

private:
  /// A number, or with an axis a tensor.
  OpFoldResult origin;
  int64_t axis = -1;
};

/// For each loop of `op`, the extent of an axis that it alone indexes.
SmallVector<Extent> getLoopExtents(linalg::LinalgOp op,
                                   Extent::Memo *memo = nullptr);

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

/// Rewrites each `memref.subview` that is empty, or that drops some axes of
/// extent 1 and keeps others. This must come before any folding of extents.
void mendSubviews(Operation *root);

/// A splat of more elements is filled at run time, not written out in the code.
inline constexpr int64_t kLargestStoredSplat = 1 << 16;

bool usesTensors(Operation *root);

/// Whether `op` is host code in a function whose symbols are those of `root`,
/// so that a call can take its place.
bool isInHostFunction(Operation *op, Operation *root);

/// Erases the unused ops after `first`, or from the start of the block if that
/// is null, and before `end`.
void eraseUnusedOpsBetween(Operation *first, Operation *end);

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

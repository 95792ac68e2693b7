// Traces the extents of tensors to where they come from.

#ifndef RED_TRANSFORMS_COMMON_EXTENTS_H
#define RED_TRANSFORMS_COMMON_EXTENTS_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::red {

/// The size of one axis. Two that compare equal are sure to have the same value
/// at run time; two that do not may still have.
class Extent {
public:
  explicit Extent(OpFoldResult size);
  /// Earlier answers, which keep a long chain of ops from being walked again.
  /// They hold until one of those ops is erased.
  using Memo = DenseMap<std::pair<Value, int64_t>, Extent>;
  /// Of a tensor or a memref.
  Extent(Value tensor, int64_t dim, Memo *memo = nullptr);
  bool operator==(const Extent &other) const;
  /// Also counts what the `red.check`s before `op` have proved.
  bool equalsAt(const Extent &other, Operation *op) const;
  /// Its value, asked of the earliest tensor that has it.
  OpFoldResult get(ImplicitLocOpBuilder &builder) const;

private:
  /// The values of type `index` that stand for it.
  SmallVector<Value> listValues() const;

  /// A number, or with an axis a tensor.
  OpFoldResult origin;
  int64_t axis = -1;
};

/// For each loop of `op`, the extent of an axis that it alone indexes.
SmallVector<Extent> getLoopExtents(linalg::LinalgOp op,
                                   Extent::Memo *memo = nullptr);

/// Whether no other op needs the elements of `tensor`.
bool isOnlyReader(Operation *reader, Value tensor);
/// Answers each `tensor.dim` of a result of `op` from its operands.
void resolveExtents(RewriterBase &rewriter, Operation *op);
/// Erases the op behind each of `tensors` if at most its extents are used, for
/// which it would still be computed. Then does the same for its operands.
void eraseIfUnread(RewriterBase &rewriter, ValueRange tensors);

/// Replaces `op` by `values`, which may state more extents than it does.
void replaceRefined(RewriterBase &rewriter, Operation *op, ValueRange values);

} // namespace mlir::red

#endif // RED_TRANSFORMS_COMMON_EXTENTS_H

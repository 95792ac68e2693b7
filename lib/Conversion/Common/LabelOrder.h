// The places along an axis in the order of their labels, in which each group is
// a segment. The elements stay where they are. Each device has its own stable
// sort that finds this order.

#ifndef RED_LIB_CONVERSION_COMMON_LABELORDER_H
#define RED_LIB_CONVERSION_COMMON_LABELORDER_H

#include "GroupWork.h"

namespace mlir::red {

/// Places are stored in 32 bits.
inline constexpr int64_t kMostSortedLabels = llvm::maxIntN(32);

class LabelOrder {
public:
  virtual ~LabelOrder() = default;

  /// Emits the kernels that fill the arrays below, and note wrong labels.
  virtual void emit(GroupWork &work) const = 0;

  /// The place along the axis that is number `rank` in the sorted order.
  /// Skipped labels come last.
  Index loadPlace(GroupWork &work, Index rank) const;
  /// The rank at which `segment` begins. The one after the last has one too.
  Index loadStart(GroupWork &work, Index segment) const;

protected:
  /// Each group gets a segment for each of the `blocks`, so there are
  /// `size * blocks` segments. A sort that needs several `copies` of the order
  /// must leave its result in the first.
  LabelOrder(const GroupShape &shape, WorkspacePlan &workspace, Index blocks,
             Index copies = 1);

  static constexpr int64_t kNumberBytes = sizeof(int32_t);
  /// It takes so many counters, or so many starts, to be worth a task of a CPU.
  static constexpr int64_t kNumbersPerTask = 16384;

  static Value viewNumbers(const GroupWork &work, Span bytes);
  /// The *key* of `place` is its label, or if no group takes that, the number
  /// of groups.
  static Index readKey(GroupWork &work, Index place, bool checks = false);
  static Index countKeyBits(const GroupShape &shape);
  /// Emits the kernel that fills the starts, once the order is sorted. It
  /// searches for those of a group among the ranks that `narrowDown` gives.
  void findStarts(GroupWork &work,
                  function_ref<Span(Index group)> narrowDown) const;

  Index keyBits;
  Index blocks;
  /// Pieces of the workspace.
  Span order;
  Span starts;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_LABELORDER_H

// What all the kernels of one op of the form `grouped` share.

#ifndef RED_LIB_CONVERSION_COMMON_GROUPWORK_H
#define RED_LIB_CONVERSION_COMMON_GROUPWORK_H

#include "Operands.h"
#include "WorkspacePlan.h"
#include "red/Schedule/Common/GroupShape.h"

namespace mlir::red {

/// Prefetches run this far ahead, in the order in which elements are read.
inline constexpr int64_t kGroupPrefetchBytes = 2048;

/// The first piece of a workspace for groups is the flag for wrong keys.
struct GroupWorkspace : WorkspacePlan {
  GroupWorkspace() { take(sizeof(int32_t)); }
};

/// The threads of a CPU or of a GPU.
class Workers {
public:
  virtual ~Workers() = default;

  /// Runs `body` on each number below `count`, in any order. It takes `perTask`
  /// numbers to be worth a thread of a CPU. `role` names the function or the
  /// kernel that this makes.
  virtual void forEach(StringRef role, Index count, Index perTask,
                       function_ref<void(Index)> body) = 0;
  /// How many labels a sort should load before it counts any of them.
  virtual int64_t countLabelsAtOnce() const { return 1; }
  /// How many elements a scalar strand should load before it adds any of them.
  virtual int64_t countElementsAtOnce() const { return 1; }
  /// Whether the host may wait to learn that a label or an offset is wrong.
  virtual bool reportsKeys() const { return true; }
  /// A buffer with the contents of `flag` that the host can read.
  virtual Value bringToHost(Value flag) { return flag; }
  /// Tells the caches that the elements of `access` will soon be read. They
  /// need not exist, but the indices of a gather at its first lane must.
  virtual void prefetch(Operands &, const Access &) {}
};

struct GroupWork {
  GroupWork(Emitter &emitter, const Core &core,
            const Instructions &instructions, Workers &workers);

  /// A piece of the workspace, as an array of `element`.
  Value view(Span bytes, Type element) const {
    return viewPiece(emitter, core, bytes, element);
  }

  /// The label at `place` along the axis.
  Index readLabel(Index place);
  /// The offsets at which `group` begins and ends, as they are given.
  std::pair<Index, Index> readOffsets(Index group);
  /// Where the results of `group` go, for the `column` at those offsets.
  Offsets locateResult(const Offsets &column, Index group) const {
    return advance(column, shape.overGroups.strides, group);
  }
  Offsets locateColumn(Index column) const {
    return locate({core.layout.offsets}, shape.across, column).offsets;
  }

  void prefetch(const Access &access) { workers.prefetch(operands, access); }
  /// In elements of the first input.
  int64_t getPrefetchDistance() {
    return kGroupPrefetchBytes * 8 / operands.getBits(0);
  }

  /// Runs `check`, whose kernels call `noteWrongKey`. Unless one has, it then
  /// runs `rest`, so a call that fails writes no result. Gives a RedStatus.
  Index runChecked(function_ref<void()> check, function_ref<void()> rest);
  void noteWrongKey(Condition isWrong) const;

  Emitter &emitter;
  const Core &core;
  GroupShape shape;
  Operands operands;
  Workers &workers;

private:
  Value viewFlag() const {
    return view({0, sizeof(int32_t)}, emitter.getI32Type());
  }
};

/// Merges a power of two of states pairwise, into the first. `merge` takes the
/// numbers of two, and leaves their state in the earlier.
void mergeInPlace(Emitter &emitter, Index count,
                  function_ref<void(Index, Index)> merge);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_GROUPWORK_H

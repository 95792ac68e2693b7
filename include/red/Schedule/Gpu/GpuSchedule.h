// What a GPU schedule means for a layout.

#ifndef RED_SCHEDULE_GPU_GPUSCHEDULE_H
#define RED_SCHEDULE_GPU_GPUSCHEDULE_H

#include "red/Passes.h"
#include "red/Schedule/Common/Schedule.h"
#include "red/Schedule/Common/Tuning.h"
#include "red/Schedule/Gpu/GpuTarget.h"

namespace mlir::red {

/// The rows of a column that a thread loads at once.
inline constexpr int64_t kColumnLoads = 8;
/// The most blocks along the x axis of a grid.
inline constexpr int64_t kMaxGridBlocks = (int64_t{1} << 31) - 1;
/// A thread of a staged kernel holds up to so many elements. If what it keeps
/// of them is no more than so many bytes, it needs only half of the 255
/// registers that a thread may have, and twice as many threads run at once.
inline constexpr int64_t kMostHeldElements = 64;
inline constexpr int64_t kMostHeldBytes = 256;

/// What a thread of `version` holds of the staged `op`.
struct Holding {
  Holding(StridedOp op, const Layout &layout, GpuVersionAttr version);

  /// The bytes of registers that the thread needs in its fullest stage.
  int64_t bytes;
  /// Whether each stage starts again from the loaded elements, because the
  /// values that it could take over from the last would need too many
  /// registers.
  bool keepsOnlyInputs = false;
};

/// Whether all slices have the same elements in `operand`, as they have the
/// weights of a norm. Those stay in the cache, so a thread need not hold them.
bool isSharedBySlices(const Layout &layout, size_t operand);

Family getFamily(GpuStrategy strategy);

/// The elements in a leaf, or for a narrow column in each of its lanes. Where
/// the order is free, a version that loads more of a row has longer leaves.
int64_t getGpuLeaf(GpuStrategy strategy, const Layout &layout);
/// How long those may be, for loads of `width` elements.
int64_t getLongestGpuLeaf(GpuStrategy strategy, const Layout &layout,
                          int64_t width);

/// The widest element of the inputs that `strategy` loads several of at once.
int64_t getLoadedBytes(StridedOp op, const Layout &layout,
                       GpuStrategy strategy);

/// How many states a kernel can keep in a block's shared memory, beside those
/// with which the last block merges the parts.
int64_t countSharedStates(const GpuTarget &target, int64_t stateBytes);

/// The leaves of a slice, numbered so that merging them pairwise follows the
/// order. For that, each segment is padded to a power of two of leaves.
struct LeafCount {
  LeafCount(Index segments, Index perSegment);

  Index perSegment;
  /// From the first leaf of one segment to that of the next.
  Index pitch;
  Index total;
};

/// How one version shares out the leaves of a layout.
struct GpuGrid {
  GpuGrid(const Layout &layout, GpuVersionAttr version);

  /// Whether a strip's `slice` exists, since the last strip may reach beyond
  /// the slices. No comparison is emitted if all strips are known to be full.
  Condition hasSlice(Index slice) const {
    return (slices % stripWidth).is(0) || slice < slices;
  }

  Index slices;
  /// L for a narrow column, or else 1.
  Index lanes;
  Index leafLength;
  LeafCount leaves;
  /// A warp takes so many neighbouring leaves of a slice: a power of two.
  Index leavesPerWarp = 1;
  Index warpsPerSlice;
  /// The blocks that share a slice.
  Index parts;
  /// The neighbouring slices that those blocks take together, and how many such
  /// strips there are.
  Index stripWidth;
  Index strips;
  /// The most loads that a thread makes for one leaf, and the most elements
  /// that it takes in all.
  int64_t loadsOfLeaf;
  int64_t elementsOfThread;
};

/// Whether `version` can run `layout`, which is of its family. `addresses` has
/// that of each input's first element, counted in elements.
Condition fits(GpuVersionAttr version, const Layout &layout,
               const Offsets &addresses);

/// False if `version` is not launched for `layout`, whatever the addresses.
Condition mayRun(GpuVersionAttr version, const Layout &layout);

/// Whether every index of a kernel with this layout, and with buffers of up to
/// so many elements, is known to fit in 32 bits.
bool fitsNarrowIndices(Form form, const Layout &layout, int64_t largestBuffer);
/// The same for `op`.
bool fitsNarrowIndices(StridedOp op);

/// Checks that each number of `schedule` is in its range, whatever the op.
LogicalResult verifyLimits(ErrorFn error, GpuScheduleAttr schedule);

/// Checks that the versions obey the order and the hardware's limits, and if
/// `mustCover` that one of them fits whatever the layout turns out to be.
LogicalResult verifyGpuSchedule(StridedOp op, GpuScheduleAttr schedule,
                                const Layout &layout, bool mustCover = true);

/// The schedule that `tuning` has for `op`, or null. `layout` may have
/// constants for what is dynamic in `op`.
GpuScheduleAttr findTunedGpuSchedule(const Tuning &tuning, StridedOp op,
                                     const Layout &layout);

/// A schedule with more versions than a module could afford to compile. Null
/// unless `op` is a reduction.
GpuScheduleAttr createJitGpuSchedule(StridedOp op);

/// `schedule` with only the versions that can run `layout`, which has constants
/// alone: the one for aligned addresses, and the one for any.
GpuScheduleAttr keepFittingVersions(GpuScheduleAttr schedule,
                                    const Layout &layout);

/// The schedules that the tile pass gives `op` under each of its limits.
SearchSpace getGpuSearchSpace(StridedOp op);

/// Gives a schedule to each reduction under `root` that has none for a GPU.
LogicalResult tileForGpu(Operation *root, const RedTileGpuOptions &options);

} // namespace mlir::red

#endif // RED_SCHEDULE_GPU_GPUSCHEDULE_H

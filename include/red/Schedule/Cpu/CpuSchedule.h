// What a CPU schedule means for a layout: which version runs, how wide its
// vectors are, and how the work is cut into tasks.
//
// A *version* is a strategy with its numbers. A schedule lists several if the
// layout is dynamic, and the first that can run the layout does.

#ifndef RED_SCHEDULE_CPU_CPUSCHEDULE_H
#define RED_SCHEDULE_CPU_CPUSCHEDULE_H

#include "red/Schedule/Cpu/CpuStrategies.h"
#include "red/Schedule/Cpu/CpuTarget.h"

namespace mlir::red {

inline Family getFamily(CpuStrategy strategy) {
  return describe(strategy).family;
}
Condition isInCpuFamily(const Layout &layout, Family family);

/// Whether the extents and strides of `layout` suit `version`. This assumes
/// that the two are of the same family; `canRun` checks that too.
Condition fits(CpuVersionAttr version, const Layout &layout);

/// `layout` as the code of `version` sees it. Unless a version is `strided`, it
/// runs only where dynamic strides along its vectors are 1, so those become 1.
Layout specialize(Layout layout, CpuVersionAttr version);

/// For a layout of two reduced groups: how many slices take turns in memory,
/// with a segment each, or 1. For axes 0 and 2 of a dense 1000 x 3 x 60 it is
/// 3, and the segments of all slices together are 3000 evenly spaced rows.
Index countInterleavedSlices(const Layout &layout);
/// That layout as a version `across_segments` sees it. Each segment of so many
/// `interleaved` slices counts as a slice of its own.
Layout viewSegmentsAsSlices(Layout layout, Index interleaved);

/// Whether `version` is of the family of `layout`, and fits it.
Condition canRun(CpuVersionAttr version, const Layout &layout);

/// The strides of the inputs along which the strategies of `family` load
/// vectors.
ArrayRef<Index> getVectorStrides(const Layout &layout, Family family);

/// Checks that each number of `schedule` is in its range, whatever the op.
LogicalResult verifyLimits(ErrorFn error, CpuScheduleAttr schedule);

/// Checks that some version fits whatever the layout turns out to be.
LogicalResult verifyCpuSchedule(StridedOp op, CpuScheduleAttr schedule,
                                const Layout &layout);

/// Vector sizes, in lanes.
struct VectorSizes {
  VectorSizes(const CombinerTraits &traits, int64_t bits);

  int64_t bits;
  /// The lanes of the narrowest accumulator that fit in one register.
  int64_t native;
  /// The elements that one step along a row takes.
  int64_t row;
  /// The elements in a leaf of a row.
  int64_t rowLeaf;
  /// How many states are merged or finished at once.
  int64_t state;
};

/// The size of one element of each of `buffers` together.
int64_t countElementBytes(ValueRange buffers);

/// The bytes that `op` reads and writes, as a measure of its work. A sort does
/// more for each byte, so it counts as many as could be read in the same time.
Index countBytes(StridedOp op, const Layout &layout);

/// How `count` tiles or segments of a slice are shared among parts. 11 tiles in
/// 3 parts are cut as 4, 4 and 3.
struct Cut {
  Index count;
  /// How many of `count` go to one part: all, or a power of two. Only then is a
  /// part a subtree of the order of addition, so that cutting changes no bit.
  Index perPart;
  Index parts;
};

/// How a reduction is cut into tasks; docs/images/pieces.svg draws it. A
/// *strip* is some neighbouring slices, and a *part* is a range of each. A task
/// reduces one part of one strip, a *tile* at a time. If there are several
/// parts, each task leaves its states in the workspace, to be merged later.
///
/// For example, two threads sum the rows of 8 x 30000 `f32` in 4 tasks: 2
/// strips of 4 rows, times 2 parts of one tile, which has up to 8 leaves.
struct TaskGrid {
  /// For a layout that is not empty.
  TaskGrid(StridedOp op, const Layout &layout, const CombinerSet &combiners,
           Index availableThreads);

  Index getParts() const { return segments.parts * tiles.parts; }

  /// The number of the version that runs.
  Index version;
  Index threads;

  /// A strip takes `width` results along the fastest kept group. If that covers
  /// the group, the strip may repeat it `slabs` times along the next one. So a
  /// strip of a result of 100000 x 3 has a width of 3, and many slabs.
  Index width;
  Index slabs;
  Index strips;
  /// Usually 1. The strips of a staged op are small, so a task takes several.
  /// So does a task that streams its results, since it must wait for those
  /// stores when it ends.
  Index stripsPerTask = 1;

  /// The elements that a tile takes of a segment: a power of two of leaves.
  Index tileLength;
  /// The segments in a tile. The last tile of a part may have fewer.
  Index tileSegments;
  Cut segments;
  Cut tiles;

  /// How many states the workspace holds for one part of one strip, and in all.
  Index workspacePitch;
  Index workspaceStates;

  /// Whether a strip of a staged op is still in a cache for its next step.
  Condition staysInCache = false;
  /// Whether the results are worth writing past the caches.
  Condition streamsResults = false;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUSCHEDULE_H

// What a CPU schedule means for a layout: which version runs, how wide its
// vectors are, and how the work is cut into tasks.

#ifndef RED_SCHEDULE_CPU_CPUSCHEDULE_H
#define RED_SCHEDULE_CPU_CPUSCHEDULE_H

#include "red/Schedule/Cpu/CpuStrategies.h"
#include "red/Schedule/Cpu/CpuTarget.h"

namespace mlir::red {

inline Family getFamily(CpuStrategy strategy) {
  return describe(strategy).family;
}
Condition isInCpuFamily(const Layout &layout, Family family);

/// Whether `version` can run `layout`, which is of its family.
Condition fits(CpuVersionAttr version, const Layout &layout);

/// `layout` with the dynamic strides that `version` requires made static.
Layout specialize(Layout layout, CpuVersionAttr version);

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
  /// One register of the narrowest accumulator.
  int64_t native;
  /// One step along a row.
  int64_t row;
  /// The elements in a leaf of a row.
  int64_t rowLeaf;
  /// For merging and finishing states.
  int64_t state;
};

/// The bytes that `op` reads and writes, or for a sort their worth in time.
Index countBytes(StridedOp op, const Layout &layout);

/// How a range of a slice is cut at nodes of its tree.
struct Cut {
  Index count;
  /// How many of `count` go to one part: a power of two, or all.
  Index perPart;
  Index parts;
};

/// A task reduces one *part* of the slices of one *strip* of results, a *tile*
/// at a time. With several parts, their states meet in the workspace.
struct TaskGrid {
  /// For a layout that is not empty.
  TaskGrid(StridedOp op, const Layout &layout, const CombinerSet &combiners,
           Index availableThreads);

  Index getParts() const { return segments.parts * tiles.parts; }

  /// The number of the version that runs.
  Index version;
  Index threads;

  /// A strip is `width` results along the fastest kept group. If that is all of
  /// it, the strip may have several such *slabs* along the next.
  Index width;
  Index slabs;
  Index strips;
  /// The strips of a staged op are small, so one task takes several. So does a
  /// task that streams, since its end waits for memory.
  Index stripsPerTask = 1;

  /// A tile is this much of a segment: a power of two of leaves.
  Index tileLength;
  /// It has this many segments, or the rest of its part's.
  Index tileSegments;
  Cut segments;
  Cut tiles;

  /// The states of one part of one strip, and of all, in the workspace.
  Index workspacePitch;
  Index workspaceStates;

  /// Whether the results are worth writing past the caches.
  Condition streamsResults = false;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUSCHEDULE_H

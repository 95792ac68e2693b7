// The table of CPU strategies. Schedules, tasks, the tuner and `--red-explain`
// ask it what a strategy needs, and none of them knows one by name.

#ifndef RED_SCHEDULE_CPU_CPUSTRATEGIES_H
#define RED_SCHEDULE_CPU_CPUSTRATEGIES_H

#include "red/Schedule/Common/Schedule.h"

namespace mlir::red {

/// The longest row of `packed_rows`.
inline constexpr int64_t kMostPackedElements = 16;
/// `short_rows` takes a row as one leaf, whatever its lanes.
inline constexpr int64_t kLongestShortRow = 2 * kMaxSteps;
/// A transposed row takes a step for each element.
inline constexpr int64_t kLongestTransposedRow = kMaxSteps;
/// The widest slab that `packed_columns` can be asked to take.
inline constexpr int64_t kWidestPackedSlab = 64;

/// The rows in a leaf of a column.
inline int64_t getColumnSteps(const CombinerTraits &traits) {
  return traits.isExact ? kMaxSteps : kColumnLeaf;
}

/// Exact kinds read a narrow column in wider deals than the order allows, so
/// that neighbouring steps are separate streams to the prefetcher.
inline int64_t getWidestCpuDeal(const Layout &layout) {
  if (!layout.isExact)
    return kWidestDeal;
  return layout.elementBits <= 16 ? 4096 : 2048;
}

/// What the `extent` of a version says about the layouts that it takes.
enum class ExtentMeaning : uint8_t {
  Nothing,
  /// Slices have exactly this length, and follow one another without a gap.
  PackedLength,
  /// Several slabs share a vector. The fastest kept group is exactly this wide,
  /// or if this is above kMostPackedColumns, at most.
  PackedWidth,
  MostLength,
  /// The same, but 0 stands for any length.
  MostLengthOrAny,
  /// Rows are at least this long, or else too few to fill the streams.
  LeastLength,
};

/// What the `streams` of a version read at the same time.
enum class Streams : uint8_t {
  /// It has one, or only turns to another part of its strip now and then.
  One,
  NeighbouringRows,
  DistantRows,
  LeavesOfOneRow,
};

/// What the size of a tile can depend on.
struct TileSizes {
  CpuVersionAttr version;
  const Layout &layout;
  int64_t rowLeaf;
  int64_t columnLeaf;
  /// The elements that one task should read.
  Index perTask;
};

struct StrategyInfo {
  bool hasDistantStreams() const {
    return streams == Streams::DistantRows ||
           streams == Streams::LeavesOfOneRow;
  }
  /// Whether each `extent` needs code of its own.
  bool packs() const {
    return extent == ExtentMeaning::PackedLength ||
           extent == ExtentMeaning::PackedWidth;
  }

  Family family;
  ExtentMeaning extent;
  /// The most elements that it can take of the fastest reduced group, or 0 for
  /// any number.
  int64_t mostLength;
  Streams streams;
  /// How much of a segment one call of its emitter reduces: a power of two of
  /// leaves.
  Index (*getTileLength)(const TileSizes &sizes);
  /// Whether each lane ends with the state of a whole segment, so that results
  /// can be written while it reads on.
  bool (*finishesAtOnce)(const TileSizes &sizes);
  /// Why it suits a layout, as the end of a sentence.
  void (*explain)(raw_ostream &out, CpuVersionAttr version);
  /// What else it needs of a layout, if anything.
  Condition (*takes)(const Layout &layout) = nullptr;
  /// How many segments one call of its emitter reduces: a power of two.
  int64_t segmentsPerTile = 1;
};

StrategyInfo describe(CpuStrategy strategy);
inline StrategyInfo describe(CpuVersionAttr version) {
  return describe(version.getStrategy());
}

SmallVector<CpuStrategy> listCpuStrategies();

/// A version of `rows` with an `extent` takes only rows of one leaf. It has no
/// code to merge leaves, or to stop early.
inline bool takesSingleLeaves(CpuVersionAttr version) {
  return describe(version).extent == ExtentMeaning::MostLengthOrAny &&
         version.getExtent() > 0;
}

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUSTRATEGIES_H

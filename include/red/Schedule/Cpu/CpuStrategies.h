// The table of CPU strategies. A strategy is a way to walk through memory that
// suits some shapes; CpuStrategies.cpp gives an example of each. Schedules,
// tasks, the tuner and `--red-explain` ask this table what a strategy needs,
// and none of them knows one by name.

#ifndef RED_SCHEDULE_CPU_CPUSTRATEGIES_H
#define RED_SCHEDULE_CPU_CPUSTRATEGIES_H

#include "red/Schedule/Common/Schedule.h"

namespace mlir::red {

/// The longest row of `packed_rows`.
inline constexpr int64_t kMostPackedElements = 16;
/// The longest row of `short_rows`, which has no code to merge leaves. A row of
/// this length is a single leaf even in vectors of two lanes.
inline constexpr int64_t kLongestShortRow = 2 * kMaxSteps;
/// The longest row that is transposed. It lies in one lane, so each element is
/// a step of the combiner, which allows only kMaxSteps in a leaf.
inline constexpr int64_t kLongestTransposedRow = kMaxSteps;
/// The widest slab that `packed_columns` can be asked to take.
inline constexpr int64_t kWidestPackedSlab = 64;

/// The rows in a leaf of a column.
inline int64_t getColumnSteps(const CombinerTraits &traits) {
  return traits.isExact ? kMaxSteps : kColumnLeaf;
}

/// The most elements of narrow columns that are loaded as one wide row. Exact
/// kinds need not follow the order of addition, and take more: consecutive wide
/// rows then lie so far apart that the prefetcher sees separate streams.
inline int64_t getWidestCpuDeal(const Layout &layout) {
  if (!layout.isExact)
    return kWidestDeal;
  return layout.elementBits <= 16 ? 4096 : 2048;
}

/// What the `extent` of a version says about the layouts that it takes.
enum class ExtentMeaning : uint8_t {
  /// The strategy ignores its `extent`.
  Nothing,
  /// Slices have exactly this length, and follow one another without a gap.
  PackedLength,
  /// Several slabs share a vector, and each is exactly `extent` columns wide.
  /// An `extent` above kMostPackedColumns also takes narrower slabs.
  PackedWidth,
  /// The fastest reduced group has at most this length.
  MostLength,
  /// As MostLength, but 0 stands for any length.
  MostLengthOrAny,
  /// Rows are at least this long, or else too few to fill the streams.
  LeastLength,
};

/// What the `streams` of a version read at the same time.
enum class Streams : uint8_t {
  /// The strategy reads in one place, or moves within its strip only rarely.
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
  /// Whether the strategy packs several short slices or slabs into a vector.
  /// Its shuffles depend on their size, so each `extent` needs its own code.
  bool packs() const {
    return extent == ExtentMeaning::PackedLength ||
           extent == ExtentMeaning::PackedWidth;
  }

  Family family;
  ExtentMeaning extent;
  /// The longest fastest reduced group that the strategy can take, or 0 if it
  /// takes any length.
  int64_t mostLength;
  Streams streams;
  /// The elements of a segment in one tile, which is what one call of the
  /// strategy's emitter reduces. They make a power of two of leaves.
  Index (*getTileLength)(const TileSizes &sizes);
  /// Whether one tile covers whole segments and leaves each one's state in a
  /// lane. Results can then be written at once, without storing the states.
  bool (*finishesAtOnce)(const TileSizes &sizes);
  /// Prints why the strategy suits a layout. `--red-explain` puts "NAME,
  /// because " before it.
  void (*explain)(raw_ostream &out, CpuVersionAttr version);
  /// Any further condition that a layout must meet. May be null.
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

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

/// The parameters of a CpuVersionAttr, for code that chooses or changes them.
struct CpuVersion {
  /// Both ends count, and a `most` of 0 sets no limit.
  struct Limits {
    int64_t least = 0;
    int64_t most = 0;
  };

  static CpuVersion from(CpuVersionAttr attr);
  CpuVersionAttr toAttr(MLIRContext *context) const;

  CpuStrategy strategy;
  Limits length = {};
  Limits width = {};
  bool strided = false;
  bool acrossSegments = false;
  int64_t strip = 1;
  int64_t streams = 1;
  int64_t prefetch = 0;
};

/// Whether the code of `version` meets only lengths of up to `most`.
bool hasLengthUpTo(CpuVersionAttr version, const Layout &layout, int64_t most);

/// The size that a strategy's shuffles depend on, if it packs several short
/// slices or slabs into a vector. A version must then state that size.
enum class Packs : uint8_t { Nothing, Length, Width };

/// What the `streams` of a version read at the same time.
enum class Streams : uint8_t {
  /// The strategy has no choice, and ignores `streams`.
  Fixed,
  NeighbouringRows,
  DistantRows,
  LeavesOfOneRow,
  /// With more than one, a round takes a row from each quarter of a column's
  /// leaf. With one it takes neighbouring rows, if the kind allows that.
  QuartersOfLeaf,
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
  bool canRunAcrossSegments() const {
    return family == Family::Row && packs == Packs::Nothing &&
           streams != Streams::LeavesOfOneRow;
  }

  Family family;
  Packs packs;
  /// The longest fastest reduced group that the strategy can take, or 0 if it
  /// takes any length. If there is one, a version must have a `max_length`.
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
  /// Whether the strides of a layout suit a version. If this is null, they do
  /// if they are static or 1 along its vectors, or if the version is `strided`.
  Condition (*takes)(CpuVersionAttr version, const Layout &layout) = nullptr;
};

StrategyInfo describe(CpuStrategy strategy);
inline StrategyInfo describe(CpuVersionAttr version) {
  return describe(version.getStrategy());
}

SmallVector<CpuStrategy> listCpuStrategies();

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUSTRATEGIES_H

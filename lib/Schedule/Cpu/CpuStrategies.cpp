#include "red/Schedule/Cpu/CpuStrategies.h"

#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

static Index getRowLeaf(const TileSizes &sizes) { return sizes.rowLeaf; }
static Index getColumnLeaf(const TileSizes &sizes) { return sizes.columnLeaf; }

static bool always(const TileSizes &) { return true; }
static bool never(const TileSizes &) { return false; }
static bool hasOneColumnLeaf(const TileSizes &sizes) {
  return (sizes.layout.reduced.back().extent <= sizes.columnLeaf).isTrue();
}

/// Summing axis 1 of 1000000 x 3 would fill only 3 lanes of each vector. This
/// strategy loads many rows at once, and shuffles them so that each has a lane.
static StrategyInfo describePackedRows() {
  return {
      Family::Row,
      ExtentMeaning::PackedLength,
      kMostPackedElements,
      Streams::One,
      getRowLeaf,
      always,
      [](raw_ostream &out, CpuVersionAttr version) {
        if (version.getExtent() == 1)
          out << "each slice is one element";
        else if (version.getStrided())
          out << "rows of " << version.getExtent()
              << " would fill little of a vector, so each row gets one lane";
        else
          out << "rows of " << version.getExtent()
              << " are short and follow one another in memory, so many are "
                 "loaded at once and reduced side by side";
      }};
}

/// A row of 40 takes three loads, and then four steps to combine its lanes.
/// This strategy takes neighbouring rows together, which share those steps.
static StrategyInfo describeShortRows() {
  return {Family::Row,
          ExtentMeaning::MostLength,
          kLongestShortRow,
          Streams::NeighbouringRows,
          getRowLeaf,
          always,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "rows of up to " << version.getExtent()
                << " take less time to read than to combine across a vector's "
                   "lanes, so "
                << version.getStreams() << " neighbouring rows share that step";
          }};
}

/// Whether the rows that `across` steps through are many, ascend, and have no
/// gaps within them.
static Condition canTransposeRows(const Layout &layout, const Group &across) {
  Condition result = across.extent >= kFewestTransposedRows;
  for (auto [along, next] :
       llvm::zip(layout.reduced.back().strides, across.strides))
    result = result && along == 1 && next >= 0;
  return result;
}

/// For a state of several fields, as in a variance of rows of 20, combining the
/// lanes of each row is costly. This strategy transposes a batch of rows into
/// the L1 cache, so that each row has a lane and no lanes have to be combined.
static StrategyInfo describeTransposedRows() {
  return {
      Family::Row,
      ExtentMeaning::MostLength,
      kLongestTransposedRow,
      Streams::One,
      getRowLeaf,
      always,
      [](raw_ostream &out, CpuVersionAttr version) {
        out << "combining a vector's lanes costs too much for rows of up to "
            << version.getExtent()
            << ", so they are transposed to give each row one lane";
      },
      [](const Layout &layout) {
        return canTransposeRows(layout, layout.kept.back());
      }};
}

/// Whether the lanes of a vector should hold the segments of one slice, and not
/// different slices. They should if slices are few, or lie further apart.
static Condition hasCloseSegments(const Layout &layout) {
  if (layout.reduced.size() != 2)
    return false;
  const Group &segments = layout.reduced.front();
  const Group &slices = layout.kept.back();
  return canTransposeRows(layout, segments) &&
         (slices.extent < kFewestTransposedRows ||
          segments.strides.front() < abs(slices.strides.front()));
}

/// The sum of all of x[:, :5] is one slice of many rows of 5. This strategy
/// transposes those rows so that each has a lane, and then merges their states.
static StrategyInfo describeShortSegments() {
  return {Family::Row,
          ExtentMeaning::MostLength,
          kLongestTransposedRow,
          Streams::One,
          getRowLeaf,
          never,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "each result comes from many rows of up to "
                << version.getExtent()
                << ", so they are transposed to give each row one lane";
          },
          hasCloseSegments,
          kSegmentsPerTile};
}

/// The general strategy for rows, as in axis 1 of 4096 x 768. It reads a few
/// rows that lie far apart at the same time, which keeps memory busy.
static StrategyInfo describeRows() {
  return {Family::Row,
          ExtentMeaning::MostLengthOrAny,
          /*mostLength=*/0,
          Streams::DistantRows,
          [](const TileSizes &sizes) -> Index {
            return sizes.rowLeaf *
                   (takesSingleLeaves(sizes.version) ? 1 : kLeavesPerTile);
          },
          never,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "it is the general strategy for rows";
            if (takesSingleLeaves(version))
              out << " (here of up to " << version.getExtent() << ")";
            out << ": it loads vectors along each row";
            if (version.getStreams() > 1)
              out << ", and reads " << version.getStreams()
                  << " distant rows at once to keep memory busy";
          }};
}

static Index getLongTile(const TileSizes &sizes) {
  int64_t shortest = sizes.rowLeaf * kFewestLeavesPerLongTile;
  Index leaves =
      min(max(sizes.perTask / sizes.rowLeaf, kFewestLeavesPerLongTile),
          kMostLeavesPerLongTile);
  // `perTask` is known only at run time. A row that fits the shortest tile does
  // not use it, so that a static row gets a tile of static length.
  return select(sizes.layout.reduced.back().extent <= shortest, shortest,
                sizes.rowLeaf * floorPowerOfTwo(leaves));
}

/// The sum of a whole vector has no other row to read at the same time. This
/// strategy reads several leaves of one row at once instead.
static StrategyInfo describeLongRows() {
  return {Family::Row,
          ExtentMeaning::LeastLength,
          /*mostLength=*/0,
          Streams::LeavesOfOneRow,
          getLongTile,
          never,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "rows are long (" << version.getExtent()
                << " or more) or few, so it reads one row at a time";
            if (version.getStreams() > 1)
              out << ", in " << version.getStreams()
                  << " places at once to keep memory busy";
          }};
}

/// Summing axis 1 of 100000 x 20 x 3 would fill only 3 lanes of each vector.
/// This strategy puts several of those small matrices, the slabs, side by side
/// in one vector.
static StrategyInfo describePackedColumns() {
  return {Family::Column,
          ExtentMeaning::PackedWidth,
          /*mostLength=*/0,
          Streams::One,
          getColumnLeaf,
          hasOneColumnLeaf,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "the input is many matrices of "
                << (version.getExtent() > kMostPackedColumns ? "up to " : "")
                << version.getExtent()
                << " columns, too narrow to fill a vector, so each vector "
                   "takes several side by side";
          }};
}

/// `packed_columns` for slabs of a few rows, as in 100000 x 5 x 3. A slab is
/// then a single leaf, so its results are written at once.
static StrategyInfo describeTinyColumns() {
  StrategyInfo info = describePackedColumns();
  info.mostLength = kLongestShortColumn;
  info.finishesAtOnce = always;
  return info;
}

/// For a few wide rows, as in axis 0 of 4 x 1000000. This strategy adds each
/// vector of columns from top to bottom in registers, and stores only results.
static StrategyInfo describeShortColumns() {
  return {
      Family::Column,
      ExtentMeaning::MostLength,
      /*mostLength=*/0,
      Streams::One,
      getColumnLeaf,
      [](const TileSizes &sizes) {
        return sizes.version.getExtent() <= sizes.columnLeaf;
      },
      [](raw_ostream &out, CpuVersionAttr version) {
        out << "columns of up to " << version.getExtent()
            << " are short enough to reduce from top to bottom in registers";
      }};
}

/// The general strategy for columns, as in axis 0 of 4096 x 768. It reads along
/// the rows, and adds them into an accumulator for each column, in the cache.
static StrategyInfo describeColumns() {
  return {Family::Column,
          ExtentMeaning::Nothing,
          /*mostLength=*/0,
          Streams::One,
          getColumnLeaf,
          hasOneColumnLeaf,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "it is the general strategy for columns: it reads along the "
                   "rows, into an accumulator for each of up to "
                << version.getStrip() << " columns";
          }};
}

/// Summing axis 0 of 1000000 x 3 would fill only 3 lanes of each vector. This
/// strategy loads many rows as one wide row, and at the end of each leaf merges
/// the lanes that belong to the same column.
static StrategyInfo describeNarrowColumns() {
  return {Family::NarrowColumn,
          ExtentMeaning::Nothing,
          /*mostLength=*/0,
          Streams::One,
          [](const TileSizes &sizes) {
            return sizes.columnLeaf *
                   getColumnLanes(sizes.layout, getWidestCpuDeal(sizes.layout));
          },
          never,
          [](raw_ostream &out, CpuVersionAttr) {
            out << "the rows are short and follow one another in memory, so "
                   "many are loaded as one wide row";
          }};
}

StrategyInfo red::describe(CpuStrategy strategy) {
  switch (strategy) {
  case CpuStrategy::PackedRows:
    return describePackedRows();
  case CpuStrategy::ShortRows:
    return describeShortRows();
  case CpuStrategy::TransposedRows:
    return describeTransposedRows();
  case CpuStrategy::ShortSegments:
    return describeShortSegments();
  case CpuStrategy::Rows:
    return describeRows();
  case CpuStrategy::LongRows:
    return describeLongRows();
  case CpuStrategy::TinyColumns:
    return describeTinyColumns();
  case CpuStrategy::PackedColumns:
    return describePackedColumns();
  case CpuStrategy::ShortColumns:
    return describeShortColumns();
  case CpuStrategy::Columns:
    return describeColumns();
  case CpuStrategy::NarrowColumns:
    return describeNarrowColumns();
  }
  llvm_unreachable("every strategy has a description");
}

SmallVector<CpuStrategy> red::listCpuStrategies() {
  SmallVector<CpuStrategy> strategies;
  for (uint32_t number = 0; number <= getMaxEnumValForCpuStrategy(); ++number)
    if (std::optional<CpuStrategy> strategy = symbolizeCpuStrategy(number))
      strategies.push_back(*strategy);
  return strategies;
}

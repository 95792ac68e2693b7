#include "red/Schedule/Cpu/CpuStrategies.h"

#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

CpuVersion CpuVersion::from(CpuVersionAttr attr) {
  return {attr.getStrategy(),
          {attr.getMinLength(), attr.getMaxLength()},
          {attr.getMinWidth(), attr.getMaxWidth()},
          attr.getStrided(),
          attr.getAcrossSegments(),
          attr.getStrip(),
          attr.getStreams(),
          attr.getPrefetch()};
}

CpuVersionAttr CpuVersion::toAttr(MLIRContext *context) const {
  return CpuVersionAttr::get(context, strategy, strip, streams, length.least,
                             length.most, width.least, width.most, strided,
                             acrossSegments, prefetch);
}

bool red::hasLengthUpTo(CpuVersionAttr version, const Layout &layout,
                        int64_t most) {
  return (version.getMaxLength() != 0 && version.getMaxLength() <= most) ||
         (layout.reduced.back().extent <= most).isTrue();
}

static Index getRowLeaf(const TileSizes &sizes) { return sizes.rowLeaf; }
static Index getColumnLeaf(const TileSizes &sizes) { return sizes.columnLeaf; }

static bool always(const TileSizes &) { return true; }
static bool never(const TileSizes &) { return false; }
static bool hasOneColumnLeaf(const TileSizes &sizes) {
  return hasLengthUpTo(sizes.version, sizes.layout, sizes.columnLeaf);
}

/// Whether the rows follow one another without a gap, unless they are gathered.
static Condition hasPackedRows(CpuVersionAttr version, const Layout &layout) {
  if (version.getStrided())
    return true;
  int64_t length = version.getMaxLength();
  Condition result = true;
  // An input that is sure to be the same in every row, or throughout each,
  // needs no shuffles.
  for (auto [along, across] :
       llvm::zip(layout.reduced.back().strides, layout.kept.back().strides))
    if (!across.is(0) && !along.is(0))
      result = result && across == length && (length == 1 || along == 1);
  return result;
}

/// Summing axis 1 of 1000000 x 3 would fill only 3 lanes of each vector. This
/// strategy loads many rows at once, and shuffles them so that each has a lane.
static StrategyInfo describePackedRows() {
  return {
      Family::Row,
      Packs::Length,
      kMostPackedElements,
      Streams::Fixed,
      getRowLeaf,
      always,
      [](raw_ostream &out, CpuVersionAttr version) {
        if (version.getMaxLength() == 1)
          out << "each slice is one element";
        else if (version.getStrided())
          out << "rows of " << version.getMaxLength()
              << " would fill little of a vector, so each row gets one lane";
        else
          out << "rows of " << version.getMaxLength()
              << " are short and follow one another in memory, so many are "
                 "loaded at once and reduced side by side";
      },
      hasPackedRows};
}

/// A row of 20 takes two loads, and then four steps to combine its lanes.
/// This strategy takes neighbouring rows together, which share those steps.
static StrategyInfo describeShortRows() {
  return {Family::Row,
          Packs::Nothing,
          kLongestShortRow,
          Streams::NeighbouringRows,
          getRowLeaf,
          always,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "rows of up to " << version.getMaxLength()
                << " take less time to read than to combine across a vector's "
                   "lanes, so "
                << version.getStreams() << " neighbouring rows share that step";
          }};
}

/// Whether the rows are many, ascend, and have no gaps within them.
static Condition canTransposeRows(CpuVersionAttr, const Layout &layout) {
  const Group &across = layout.kept.back();
  Condition result = across.extent >= kFewestRowsPerTile;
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
      Packs::Nothing,
      kLongestTransposedRow,
      Streams::Fixed,
      getRowLeaf,
      always,
      [](raw_ostream &out, CpuVersionAttr version) {
        out << "combining a vector's lanes costs too much for rows of up to "
            << version.getMaxLength()
            << ", so they are transposed to give each row one lane";
      },
      canTransposeRows};
}

/// The general strategy for rows, as in axis 1 of 4096 x 768. It reads a few
/// rows that lie far apart at the same time, which keeps memory busy.
static StrategyInfo describeRows() {
  return {Family::Row,
          Packs::Nothing,
          /*mostLength=*/0,
          Streams::DistantRows,
          [](const TileSizes &sizes) -> Index {
            bool isOneLeaf =
                hasLengthUpTo(sizes.version, sizes.layout, sizes.rowLeaf);
            return sizes.rowLeaf * (isOneLeaf ? 1 : kLeavesPerTile);
          },
          never,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "it is the general strategy for rows";
            if (version.getMaxLength() != 0)
              out << " (here of up to " << version.getMaxLength() << ")";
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
          Packs::Nothing,
          /*mostLength=*/0,
          Streams::LeavesOfOneRow,
          getLongTile,
          never,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "rows are long or few, so it reads one row at a time";
            if (version.getStreams() > 1)
              out << ", in " << version.getStreams()
                  << " places at once to keep memory busy";
          }};
}

/// Whether slabs can be packed into vectors. A load may read a few elements
/// past the end of a row, so slabs must lie at ascending addresses.
static Condition hasPackedColumns(CpuVersionAttr, const Layout &layout) {
  if (layout.kept.size() == 1)
    return false;
  const Group &across = layout.kept.back();
  Condition result = true;
  for (size_t input = 0; input < layout.getNumInputs(); ++input)
    result =
        result && across.strides[input] == 1 &&
        layout.kept[layout.kept.size() - 2].strides[input] >= across.extent;
  return result;
}

/// Summing axis 1 of 100000 x 20 x 3 would fill only 3 lanes of each vector.
/// This strategy puts several of those small matrices, the slabs, side by side
/// in one vector.
static StrategyInfo describePackedColumns() {
  return {Family::Column,
          Packs::Width,
          /*mostLength=*/0,
          Streams::Fixed,
          getColumnLeaf,
          hasOneColumnLeaf,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "the input is many matrices of "
                << (version.getMinWidth() < version.getMaxWidth() ? "up to "
                                                                  : "")
                << version.getMaxWidth()
                << " columns, too narrow to fill a vector, so each vector "
                   "takes several side by side";
          },
          hasPackedColumns};
}

/// The general strategy for columns, as in axis 0 of 4096 x 768. It reads along
/// the rows, and adds them into an accumulator for each column, in the cache.
/// With only a few rows, as in axis 0 of 4 x 1000000, it adds each vector of
/// columns from top to bottom in registers.
static StrategyInfo describeColumns() {
  return {Family::Column,
          Packs::Nothing,
          /*mostLength=*/0,
          Streams::QuartersOfLeaf,
          getColumnLeaf,
          hasOneColumnLeaf,
          [](raw_ostream &out, CpuVersionAttr version) {
            out << "it is the general strategy for columns";
            if (version.getMaxLength() != 0)
              out << " (here of up to " << version.getMaxLength() << ")";
            out << ": it reads along the rows, into an accumulator for each of "
                   "up to "
                << version.getStrip() << " columns";
          }};
}

/// Summing axis 0 of 1000000 x 3 would fill only 3 lanes of each vector. This
/// strategy loads many rows as one wide row, and at the end of each leaf merges
/// the lanes that belong to the same column.
static StrategyInfo describeNarrowColumns() {
  return {Family::NarrowColumn,
          Packs::Nothing,
          /*mostLength=*/0,
          Streams::QuartersOfLeaf,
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
  case CpuStrategy::Rows:
    return describeRows();
  case CpuStrategy::LongRows:
    return describeLongRows();
  case CpuStrategy::PackedColumns:
    return describePackedColumns();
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

// Chooses the tiles of a contraction.

#include "red/Schedule/Cpu/CpuTiles.h"

#include "red/Combiner/CombinerSet.h"
#include "red/Order/Order.h"

using namespace mlir;
using namespace mlir::red;

/// An extent that only the run knows is taken to be this large.
static constexpr int64_t kUnknownExtent = 1024;
/// Each row of a tile needs a register for its address.
static constexpr int64_t kMostTileRows = 8;
/// A term of more ops keeps the core busy with few results, and its code would
/// be repeated for each.
static constexpr int64_t kMostOpsInLargeTile = 12;

int64_t red::countTileLanes(StridedOp op, int64_t vectorBits) {
  int64_t bits = 32;
  for (CombinerOpInterface combiner : op.getCombiners())
    for (Type type : combiner.getAccumulatorTypes())
      bits = std::max<int64_t>(bits, type.getIntOrFloatBitWidth());
  return vectorBits / bits;
}

static bool isNearlyDense(Index stride) {
  return (stride >= -1 && stride <= kLongestShuffledStride).isTrue();
}

bool red::isTransposed(const Layout &layout, const ContractionShape &shape,
                       size_t input) {
  std::optional<Index> stride = findSliceStride(layout, input);
  return stride && stride->is(1) &&
         !isNearlyDense(shape.columns.strides[input]);
}

bool red::hasTransposedResults(StridedOp op, const ContractionShape &shape) {
  size_t output = op.getFirstOutput();
  return !shape.columns.strides[output].is(1) && !shape.rows.empty() &&
         shape.rows.back().strides[output].is(1);
}

static int64_t guess(Index extent) {
  return std::max<int64_t>(extent.getConstant().value_or(kUnknownExtent), 1);
}

/// The time for each multiplication, if the columns are those of `shape`. With
/// full vectors and nothing else to do, it is 1.
static double estimateTime(StridedOp op, const Layout &layout,
                           const ContractionShape &shape, int64_t lanes) {
  // These are the instructions for a vector, beside the one that multiplies.
  constexpr int64_t kTransposing = 5;
  constexpr int64_t kMostRowsPerPanel = 256;
  constexpr double kNarrowTileTime = 1.15;
  int64_t length = guess(countPoints(layout.reduced));
  int64_t loading = 0;
  for (size_t input = 0; input < layout.getNumInputs(); ++input)
    if (Index stride = shape.columns.strides[input]; isNearlyDense(stride))
      loading += std::abs(*stride.getConstant());
    else
      loading += isTransposed(layout, shape, input) && length >= lanes
                     ? kTransposing
                     : lanes;
  int64_t storing = 0;
  if (!shape.columns.strides[op.getFirstOutput()].is(1))
    storing = hasTransposedResults(op, shape) ? 2 * kTransposing : 2 * lanes;

  int64_t columns = guess(shape.columns.extent);
  int64_t uses = shape.sharesColumns ? std::min(guess(countPoints(shape.rows)),
                                                kMostRowsPerPanel)
                                     : 1;
  auto divide = [](int64_t a, int64_t b) {
    return static_cast<double>(a) / static_cast<double>(b);
  };
  return divide(llvm::divideCeilSigned(columns, lanes) * lanes, columns) *
         ((columns <= lanes ? kNarrowTileTime : 1) + divide(loading, uses) +
          divide(storing, length));
}

/// Whether `ops` are at most so many, and none stands for a long formula.
static bool isSmall(llvm::iterator_range<Block::iterator> ops, unsigned most) {
  return llvm::hasNItemsOrLess(ops, most) &&
         llvm::none_of(ops, [](Operation &op) {
           return isa<math::MathDialect>(op.getDialect()) &&
                  !isa<math::AbsFOp, math::FPowIOp, math::SqrtOp>(op);
         });
}

/// How many results of `op` fit in the registers, as vectors. A quarter of the
/// registers stay free for the inputs.
static int64_t countTileVectors(StridedOp op, const CpuTarget &target,
                                int64_t lanes, int64_t vectorBits) {
  CombinerTraits traits = CombinerSet(op, {target.instructions}).getTraits();
  auto prologue = llvm::make_range(op.getBody()->begin(),
                                   op.getCombiners().back()->getIterator());
  if (traits.sweeps > 1 || !isSmall(prologue, kMostOpsInLargeTile))
    return 4;
  int64_t registers =
      llvm::divideCeilSigned(lanes * traits.accumulatorBits, vectorBits);
  return std::max<int64_t>(target.vectorRegisters * 3 / 4 / registers, 1);
}

/// Short slices would spend much of their time on storing states and loading
/// them again. But a tile repeats the epilogue for each result, so that must be
/// short.
static bool suitsWritingAtOnce(StridedOp op, const Layout &layout,
                               const ContractionShape &shape) {
  constexpr int64_t kMostEpilogueOps = 6;
  auto isDense = [](Index stride) { return stride.is(0) || stride.is(1); };
  return (countPoints(layout.reduced) <= kContractionRun).isTrue() &&
         llvm::all_of(
             ArrayRef(shape.columns.strides).drop_front(layout.getNumInputs()),
             isDense) &&
         isSmall(llvm::make_range(op.getCombiners().back()->getIterator(),
                                  op.getBody()->end()),
                 kMostEpilogueOps);
}

CpuTilesAttr red::chooseCpuTiles(StridedOp op, const Layout &layout,
                                 const CpuTarget &target, int64_t vectorBits) {
  int64_t lanes = countTileLanes(op, vectorBits);
  auto times =
      llvm::map_to_vector(llvm::seq(layout.kept.size()), [&](size_t i) {
        return estimateTime(op, layout, {layout, i}, lanes);
      });
  // Of equals, the last group wins, along which results are usually dense.
  int64_t along =
      times.rend() - std::min_element(times.rbegin(), times.rend()) - 1;
  ContractionShape shape(layout, along);

  int64_t room = countTileVectors(op, target, lanes, vectorBits);
  int64_t rows = guess(countPoints(shape.rows));
  int64_t wholeVectors =
      llvm::divideCeilSigned(guess(shape.columns.extent), lanes);
  // Tiles about as high as wide load the least. Few rows need a wider one, to
  // have enough sums under way.
  int64_t vectors = (room >= 16 && shape.sharesColumns) || rows < 3 ? 4 : 2;
  while (vectors > std::min(room, wholeVectors))
    vectors /= 2;
  int64_t height = std::min(room / vectors, kMostTileRows);
  if (rows < 4 * height)
    height = llvm::divideCeilSigned(rows, llvm::divideCeilSigned(rows, height));

  // One row of tiles reads each element once anyway. But it would have to
  // transpose them for each of its rows.
  int64_t fewRows = height;
  for (size_t input : shape.columnInputs)
    if (!shape.columns.strides[input].is(1))
      fewRows = 1;
  bool isKnown = countPoints(shape.rows).getConstant().has_value();
  return CpuTilesAttr::get(op.getContext(), along, height, vectors,
                           shape.sharesColumns && rows > fewRows,
                           isKnown || !shape.sharesColumns ? 0 : fewRows,
                           suitsWritingAtOnce(op, layout, shape));
}

LogicalResult red::verifyCpuTiles(StridedOp op, CpuTilesAttr tiles) {
  auto groups = static_cast<int64_t>(op.getKept().size());
  if (tiles && tiles.getAlong() >= 0 && tiles.getAlong() < groups &&
      tiles.getRows() >= 1 && tiles.getRows() <= kMostTileRows &&
      llvm::is_contained({1, 2, 4}, tiles.getVectors()))
    return success();
  return op.emitOpError("expected `tiles` along one of its ")
         << groups << " kept groups, of 1 to " << kMostTileRows
         << " rows and 1, 2 or 4 vectors, found " << op.getScheduleAttr();
}

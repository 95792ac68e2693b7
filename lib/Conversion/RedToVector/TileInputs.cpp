#include "TileInputs.h"

#include "PackedConstants.h"
#include "Prefetcher.h"
#include "Shuffles.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// The copies of a tile's rows may take this much of the stack.
static constexpr int64_t kMostRowCopyBytes = 128 << 10;
/// A little more than a leaf, so that they fall into different sets of L1.
static constexpr int64_t kRowCopyPitch = kContractionLeaf + 16;

int64_t red::countColumnBytes(StridedOp op, const ContractionShape &shape) {
  if (op->hasAttr(kPackedColumnsAttrName))
    return 0;
  return countFactorBytes(findFactors(op, shape.columnInputs));
}

TileInputs::TileInputs(Emitter &emitter, const Core &core,
                       const BlockGrid &grid, Operands &operands,
                       const Contraction &contraction)
    : emitter(emitter), core(core), grid(grid), operands(operands),
      contraction(contraction), ofColumns(grid.shape.columnInputs),
      ofRows(grid.shape.rowInputs),
      isPackedAlready(core.op->hasAttr(kPackedColumnsAttrName)) {
  if (isPackedAlready)
    panels = {getArguments(ofColumns), {operands.getBuffer(ofColumns[0])}};
  else if (!grid.packs.isFalse())
    panels = allocate(ofColumns, grid.panelCapacity);

  for (size_t input = 0; input < operands.getNumInputs(); ++input)
    offsetTables.push_back(findSliceStride(core.layout, input)
                               ? nullptr
                               : emitter.allocateOnStack(emitter.getIndexType(),
                                                         kContractionLeaf));

  // A tile would convert or compute each element of a row in all lanes, and
  // again for each panel. Along a dense row, a vector of them is done at once.
  SmallVector<Value> factors = findFactors(core.op, ofRows);
  int64_t capacity = grid.tiles.getRows() * kRowCopyPitch;
  auto isDense = [&](size_t input) {
    std::optional<Index> stride = findSliceStride(core.layout, input);
    return stride && (stride->is(0) || stride->is(1));
  };
  if (grid.shape.sharesColumns && llvm::all_of(ofRows, isDense) &&
      !llvm::all_of(factors, llvm::IsaPred<BlockArgument>) &&
      capacity * countFactorBytes(factors) <= kMostRowCopyBytes)
    rowCopies = allocate(ofRows, capacity);
}

TileInputs::Copies TileInputs::allocate(ArrayRef<size_t> inputs,
                                        int64_t capacity) {
  Copies copies{findFactors(core.op, inputs), {}};
  for (Value factor : copies.factors)
    copies.buffers.push_back(emitter.allocateOnStack(
        getStoredFactorType(factor.getType()), capacity));
  return copies;
}

SmallVector<Value> TileInputs::getArguments(ArrayRef<size_t> inputs) const {
  return llvm::map_to_vector(inputs, [&](size_t input) -> Value {
    return core.op.getBody()->getArgument(input);
  });
}

/// Computes the factors from what was `loaded` of `inputs`, and stores them.
void TileInputs::store(const Copies &copies, ArrayRef<size_t> inputs,
                       const Fields &loaded, Index at) {
  Fields values = operands.evaluate(copies.factors, getArguments(inputs),
                                    loaded, grid.lanes);
  for (auto [buffer, value] : llvm::zip_equal(copies.buffers, values))
    emitter.store(toStoredFactor(value), buffer, at);
}

bool TileInputs::transposes() const {
  return !(grid.length < grid.lanes).isTrue() &&
         llvm::any_of(ofColumns, [&](size_t input) {
           return isTransposed(core.layout, grid.shape, input);
         });
}

bool TileInputs::jumpsWithEachStep() const {
  constexpr int64_t kLongestSmallStride = 256;
  return llvm::any_of(ofColumns, [&](size_t input) {
    std::optional<Index> stride = findSliceStride(core.layout, input);
    return stride && !(abs(*stride) <= kLongestSmallStride).isTrue();
  });
}

Index TileInputs::locateElement(size_t input, const Offsets &start,
                                Index element) {
  if (Value table = offsetTables[input])
    return start[input] + emitter.index(Value(emitter.load(table, element)));
  return start[input] +
         *findSliceStride(core.layout, input) * (leaf.begin + element);
}

/// Squares read many streams at once, which memory serves at half its speed. So
/// the square at `first` fetches its share of the next vector of columns into
/// L2, where those arrive one after another.
void TileInputs::prefetchNextSquares(size_t input, const Offsets &start,
                                     Index first) {
  Index before = first * grid.lanes;
  Index next =
      start[input] + leaf.begin + before % leaf.size +
      grid.shape.columns.strides[input] * (grid.lanes + before / leaf.size);
  Prefetcher(emitter, operands).fetch(input, next, 1, grid.lanes * grid.lanes);
}

/// A vector of columns of `input` for each of the `steps`.
Fields TileInputs::readInPlace(size_t input, const Offsets &row, Index column,
                               std::optional<Index> valid, Index first,
                               int64_t steps) {
  const Offsets &strides = grid.shape.columns.strides;
  Offsets start = advance(row, strides, block.columns.begin + column);
  Offsets at = start;
  Fields vectors;
  if (steps == grid.lanes && isTransposed(core.layout, grid.shape, input)) {
    Offsets dense(at.size(), 1);
    at[input] = locateElement(input, start, first);
    for (int64_t lane = 0; lane < grid.lanes; ++lane) {
      vectors.push_back(operands.load(input, {at, dense, grid.lanes}));
      // Spare lanes repeat the last column.
      at[input] = at[input] +
                  select(valid ? *valid > lane + 1 : true, strides[input], 0);
    }
    prefetchNextSquares(input, start, first);
    return Fields(ArrayRef(transposeSquare(vectors)));
  }
  for (int64_t step = 0; step < steps; ++step) {
    at[input] = locateElement(input, start, first + step);
    vectors.push_back(operands.load(input, {at, strides, grid.lanes, valid}));
  }
  return vectors;
}

Index TileInputs::locateInPanels(Index column, Index element) const {
  Index within = column % grid.panel;
  if (!isPackedAlready)
    return (column - within) * leaf.size + within + element * grid.panel;
  return block.origin[ofColumns[0]] +
         (block.columns.begin + column - within) * grid.length + within +
         (leaf.begin + element) * grid.panel;
}

void TileInputs::packVector(Index column, std::optional<Index> valid,
                            Index first, int64_t steps) {
  SmallVector<Fields> loaded(steps);
  for (size_t input : ofColumns)
    for (auto [own, vector] :
         llvm::zip_equal(loaded, readInPlace(input, block.origin, column, valid,
                                             first, steps)))
      own.push_back(vector);
  Index at = locateInPanels(column, first);
  for (int64_t step = 0; step < steps; ++step)
    store(panels, ofColumns, loaded[step], at + step * grid.panel);
}

/// The inner loop follows the input's dense axis.
void TileInputs::pack() {
  int64_t lanes = grid.lanes;
  Index count = block.columns.size;
  Index whole =
      (grid.shape.columns.extent % lanes).is(0) ? count : count - count % lanes;
  auto forEachVector =
      [&](function_ref<void(Index, std::optional<Index>)> body) {
        emitter.loop(0, whole, lanes,
                     [&](Index column) { body(column, std::nullopt); });
        emitter.when(whole < count, [&] { body(whole, count - whole); });
      };
  Index inSquares = transposes() ? leaf.size - leaf.size % lanes : 0;
  if (!inSquares.is(0))
    forEachVector([&](Index column, std::optional<Index> valid) {
      emitter.loop(0, inSquares, lanes, [&](Index first) {
        packVector(column, valid, first, lanes);
      });
    });
  emitter.loop(inSquares, leaf.size, 1, [&](Index element) {
    forEachVector([&](Index column, std::optional<Index> valid) {
      packVector(column, valid, element, 1);
    });
  });
}

void TileInputs::startLeaf(const ResultBlock &newBlock, Span newLeaf,
                           Condition isNew) {
  block = newBlock;
  leaf = newLeaf;
  emitter.when(isNew, [&] {
    Offsets zeros(offsetTables.size(), 0);
    for (auto [input, table] : llvm::enumerate(offsetTables))
      if (table)
        emitter.loop(leaf.size, [&, input = input, table = table](Index i) {
          Point point = locate({zeros}, core.layout.reduced, leaf.begin + i);
          emitter.store({emitter, point.offsets[input].get(emitter)}, table, i);
        });
    emitter.when(grid.packs, [&] { pack(); });
  });
}

void TileInputs::startRows(Span rows) {
  if (rowCopies.factors.empty())
    return;
  Offsets strides(block.origin.size(), 0);
  for (size_t input : ofRows)
    strides[input] = *findSliceStride(core.layout, input);
  Index whole = leaf.size - leaf.size % grid.lanes;
  emitter.loop(rows.size, [&](Index row) {
    Point start = locate({block.origin}, grid.shape.rows, rows.begin + row);
    auto copy = [&](Index first, std::optional<Index> valid) {
      Access access{advance(start.offsets, strides, leaf.begin + first),
                    strides, grid.lanes, valid};
      store(rowCopies, ofRows,
            llvm::map_to_vector<4>(
                ofRows,
                [&](size_t input) { return operands.load(input, access); }),
            row * kRowCopyPitch + first);
    };
    emitter.loop(0, whole, grid.lanes,
                 [&](Index first) { copy(first, std::nullopt); });
    emitter.when(whole < leaf.size, [&] { copy(whole, leaf.size - whole); });
  });
}

SmallVector<TileInputs::Source>
TileInputs::listSources(const ResultTile &tile, Index first, int64_t steps) {
  SmallVector<Source> sources;
  auto addInPlace = [&](ArrayRef<size_t> inputs) {
    for (auto [input, argument] : llvm::zip(inputs, getArguments(inputs)))
      sources.push_back(
          {argument, grid.shape.movesDown(input), grid.shape.movesAcross(input),
           [=, input = input, &tile](int64_t row, int64_t vector) {
             return readInPlace(input, tile.rows[row],
                                tile.column + vector * grid.lanes, tile.valid,
                                first, steps);
           }});
  };
  auto addCopies = [&](const Copies &copies, bool areOfRows) {
    for (auto [factor, buffer] : llvm::zip(copies.factors, copies.buffers)) {
      auto load = [=, buffer = buffer, &tile](int64_t row, int64_t vector) {
        return llvm::map_to_vector<4>(llvm::seq(steps), [&](int64_t step) {
          if (areOfRows)
            return emitter.load(buffer, first + step + row * kRowCopyPitch)
                .splat(grid.lanes);
          return emitter.load(buffer,
                              locateInPanels(tile.column, first + step) +
                                  vector * grid.lanes,
                              grid.lanes);
        });
      };
      sources.push_back({factor, areOfRows, !areOfRows, load});
    }
  };
  tile.readsPanels ? addCopies(panels, /*areOfRows=*/false)
                   : addInPlace(ofColumns);
  rowCopies.factors.empty() ? addInPlace(ofRows)
                            : addCopies(rowCopies, /*areOfRows=*/true);
  return sources;
}

State TileInputs::takeSteps(const ResultTile &tile, Index first, int64_t steps,
                            Index number, State accumulators,
                            Contraction::TakeStep takeStep) {
  SmallVector<Source> sources = listSources(tile, first, steps);
  auto known = llvm::map_to_vector(
      sources, [](const Source &source) { return source.value; });
  // Results that share a value load it once.
  DenseMap<std::tuple<Value, int64_t, int64_t>, Fields> loaded;
  for (int64_t step = 0; step < steps; ++step) {
    auto prepare = [&](size_t result) {
      Fields values;
      for (const Source &source : sources) {
        auto at = static_cast<int64_t>(result);
        int64_t row = source.movesDown ? at / tile.vectors : 0;
        int64_t vector = source.movesAcross ? at % tile.vectors : 0;
        Fields &own = loaded[{source.value, row, vector}];
        if (own.empty())
          own = source.load(row, vector);
        values.push_back(own[step]);
      }
      return contraction.prepareStep(known, values, grid.lanes);
    };
    accumulators = takeStep(accumulators, prepare, number + step);
  }
  return accumulators;
}

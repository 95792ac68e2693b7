// A contraction: one task for each part of each block; see CpuTiles.h.

#include "Parallel.h"
#include "Tasks.h"
#include "TileResults.h"

using namespace mlir;
using namespace mlir::red;

/// The steps in a piece of a run: as many streams as memory serves well.
static constexpr int64_t kPieceSteps = 8;

/// A tile's loop over the elements of a run is unrolled at most this far.
static constexpr int64_t kMostUnrolledSteps = 4;

static BlockGrid createGrid(StridedOp op, const Layout &layout,
                            int64_t stateBytes, Index threads) {
  ContractionShape shape(layout, op.getCpuSchedule().getTiles().getAlong());
  return {op, layout, stateBytes, countColumnBytes(op, shape), threads};
}

/// Whether a term takes more than one op, once the factors of its row and its
/// column are known. A product takes one, and the square of a difference two.
static bool hasIntermediates(StridedOp op, const ContractionShape &shape) {
  SmallVector<Value> factors = findFactors(op, shape.columnInputs);
  llvm::append_range(factors, findFactors(op, shape.rowInputs));
  auto isFactor = [&](Value value) {
    return llvm::is_contained(factors, value);
  };
  return llvm::any_of(getTerms(*op.getBody()), [&](Value term) {
    Operation *last = term.getDefiningOp();
    return last && !isFactor(term) &&
           !llvm::all_of(last->getOperands(), isFactor);
  });
}

namespace {
class BlockTask {
public:
  BlockTask(Emitter &emitter, const Core &core, const CpuTarget &target,
            const BlockGrid &grid)
      : emitter(emitter), core(core), grid(grid),
        operands(emitter, core.op, core.operands, target.instructions,
                 target.maskedLoadBits),
        contraction(emitter, core, operands), combiners(contraction.combiners),
        inputs(emitter, core, grid, operands, contraction) {}

  /// Reduces a `part` of the blocks from number `first` on. If there are
  /// several parts, their states go to the workspace, and a later task
  /// `mergesParts`.
  void emit(Index first, Index part, Condition mergesParts) {
    Span leaves = getPiece(ceilDiv(grid.length, kContractionLeaf),
                           grid.leavesPerPart, part);
    Index nodes = select(mergesParts, grid.parts, leaves.size);
    // One more slot leaves the room that `writeResults` needs.
    StateArray stack = StateArray::allocate(
        emitter, combiners.identity(emitter, 1),
        (countPairwiseSlots(1, nodes) + 1) * grid.stateCapacity);
    emitter.loop(grid.blocksPerTask, [&](Index i) {
      reduceBlock(first + i, part, {leaves.begin, nodes}, mergesParts, stack);
    });
  }

private:
  /// `nodes` are the leaves of the part, or as many as there are parts to
  /// merge.
  void reduceBlock(Index number, Index part, Span nodes, Condition mergesParts,
                   const StateArray &stack) {
    ResultBlock whole = locateBlock(number);
    firstColumn = whole.columns.begin;
    tilesWrite = grid.tiles.getWritesAtOnce() && !rescuesSlices(core.op) &&
                 grid.length <= kContractionRun &&
                 ((grid.shape.columns.extent % grid.lanes).is(0) ||
                  whole.columns.size % grid.lanes == 0);
    auto getSlot = [&](Index slot) {
      return stack.from(slot * grid.stateCapacity);
    };

    emitter.loop(0, whole.rows.size, grid.rowsAtOnce, [&](Index row) {
      ResultBlock block = whole;
      block.rows = {whole.rows.begin + row,
                    min(whole.rows.size - row, grid.rowsAtOnce)};
      auto produce = [&](Index, Index node, Index slot) {
        emitter.when(
            mergesParts,
            [&] { copy(block, getStored(number, node), getSlot(slot)); },
            [&] {
              Span leaf =
                  getPiece(grid.length, kContractionLeaf, nodes.begin + node);
              inputs.startLeaf(block, leaf, /*isNew=*/row == 0);
              reduceLeaf(block, leaf, getSlot(slot));
            });
      };
      emitPairwise(emitter, 1, nodes.size, produce, [&](Index slot) {
        forEachVector(block, [&](Index at) {
          State earlier = getSlot(slot).load(at, grid.lanes);
          State later = getSlot(slot + 1).load(at, grid.lanes);
          getSlot(slot).store(combiners.merge(earlier, later), at);
        });
      });
      Condition isPart = grid.parts > 1 && !mergesParts;
      emitter.when(isPart,
                   [&] { copy(block, stack, getStored(number, part)); });
      emitter.when(!isPart && !tilesWrite, [&] {
        writeResults(emitter, core.op, grid, contraction, block, stack);
      });
    });
  }

  /// Neighbouring blocks have the same rows, so a thread keeps to its own.
  ResultBlock locateBlock(Index number) const {
    Index across = grid.countColumnBlocks();
    Index down = grid.countRowBlocks();
    return {
        locate({core.layout.offsets}, grid.shape.batch, number / across / down)
            .offsets,
        getPiece(grid.rows, grid.height, number / across % down),
        getPiece(grid.shape.columns.extent, grid.width, number % across)};
  }

  StateArray getStored(Index number, Index part) {
    return StateArray::view(emitter, combiners.identity(emitter, 1),
                            grid.countWorkspaceStates(), core.workspace)
        .from((number * grid.parts + part) * grid.height * grid.width);
  }

  void forEachVector(const ResultBlock &block, function_ref<void(Index)> body) {
    emitter.loop(block.rows.size, [&](Index row) {
      emitter.loop(0, block.columns.size, grid.lanes,
                   [&](Index column) { body(row * grid.width + column); });
    });
  }

  void copy(const ResultBlock &block, const StateArray &from,
            const StateArray &to) {
    forEachVector(block,
                  [&](Index at) { to.store(from.load(at, grid.lanes), at); });
  }

  /// The heights of the tiles. Lower ones take the rows that are left over.
  SmallVector<int64_t> listHeights() const {
    int64_t highest = grid.tiles.getRows();
    SetVector<int64_t> heights;
    if (!(grid.rows < highest).isTrue())
      heights.insert(highest);
    if (std::optional<int64_t> rows = grid.rows.getConstant())
      heights.insert(*rows % highest);
    else
      heights.insert_range(std::array<int64_t, 2>{highest > 2 ? 2 : 1, 1});
    heights.remove(0);
    return llvm::to_vector(heights);
  }

  /// Leaves the states of one leaf of `block` in `totals`.
  void reduceLeaf(const ResultBlock &block, Span leaf,
                  const StateArray &totals) {
    auto reduceWith = [&](bool readsPanels) {
      bool isSingle = !readsPanels && inputs.transposes();
      Index done = 0;
      for (int64_t height :
           isSingle ? SmallVector<int64_t>{1} : listHeights()) {
        Index begin = done;
        done = block.rows.size - (block.rows.size - begin) % height;
        emitter.loop(begin, done, height, [&](Index row) {
          ResultTile tile{{}, 0, 1, std::nullopt, readsPanels};
          for (int64_t i = 0; i < height; ++i)
            tile.rows.push_back(locate({block.origin}, grid.shape.rows,
                                       block.rows.begin + row + i)
                                    .offsets);
          inputs.startRows({block.rows.begin + row, height});
          reduceRows(tile, block.columns.size, leaf,
                     totals.from(row * grid.width), isSingle);
        });
      }
    };
    emitter.when(
        inputs.hasPanels(), [&] { reduceWith(/*readsPanels=*/true); },
        [&] { reduceWith(/*readsPanels=*/false); });
  }

  /// Runs `body` on each tile of the rows of `tile`, across so many `columns`.
  /// Tiles of single vectors take those that are left over.
  void forEachTile(ResultTile tile, Index columns, int64_t vectors,
                   function_ref<void(const ResultTile &)> body) {
    Index extent = grid.shape.columns.extent;
    // A panel has whole vectors, so those need no masks.
    if (tile.readsPanels) {
      columns = roundUp(columns, grid.lanes);
      extent = roundUp(extent, grid.lanes);
    }
    int64_t width = vectors * grid.lanes;
    Index whole = (extent % width).is(0)      ? columns
                  : (extent < width).isTrue() ? 0
                                              : columns - columns % width;
    emitter.loop(0, whole, width, [&](Index column) {
      body({tile.rows, column, vectors, std::nullopt, tile.readsPanels});
    });
    emitter.loop(whole, columns, grid.lanes, [&](Index column) {
      if (!tile.readsPanels && !(extent % grid.lanes).is(0))
        tile.valid = min(columns - column, grid.lanes);
      body({tile.rows, column, 1, tile.valid, tile.readsPanels});
    });
  }

  /// Takes the rows of `first` through a leaf. Each run goes across all the
  /// columns, while the rows' elements are in L1. But a tile that `isSingle`
  /// transposes its columns, and so follows those to the end of the leaf.
  void reduceRows(const ResultTile &first, Index columns, Span leaf,
                  const StateArray &totals, bool isSingle) {
    auto forEachRun = [&](function_ref<void(Span)> body) {
      emitter.loop(ceilDiv(leaf.size, kContractionRun), [&](Index number) {
        Span run = getPiece(leaf.size, kContractionRun, number);
        if ((grid.length % kContractionRun).is(0))
          run.size = kContractionRun;
        body(run);
      });
    };
    if (isSingle)
      return forEachTile(first, columns, 1, [&](const ResultTile &tile) {
        forEachRun([&](Span run) {
          reduceRun(tile, leaf, run, std::nullopt, grid.lanes, totals);
        });
      });
    // Memory is slow to serve a stream for each step of a run. So the tiles
    // take only a piece of the run in turn, and put their accumulators aside.
    bool takesPieces = !first.readsPanels && inputs.jumpsWithEachStep() &&
                       combiners.getTraits().sweeps == 1;
    forEachRun([&](Span run) {
      emitter.loop(takesPieces ? ceilDiv(run.size, kPieceSteps) : 1,
                   [&](Index i) {
                     std::optional<Span> piece;
                     if (takesPieces)
                       piece = getPiece(run.size, kPieceSteps, i);
                     forEachTile(first, columns, grid.tiles.getVectors(),
                                 [&](const ResultTile &tile) {
                                   reduceRun(tile, leaf, run, piece,
                                             countStepsAtOnce(tile), totals);
                                 });
                   });
    });
  }

  /// How far the loop of `tile` is unrolled. A large tile leaves the core few
  /// issue slots for address arithmetic, so several of its steps share that.
  /// But if those steps have intermediate values, LLVM runs out of registers
  /// and spills the accumulators.
  int64_t countStepsAtOnce(const ResultTile &tile) const {
    constexpr size_t kFewestResults = 8;
    if (!tile.readsPanels || tile.rows.size() * tile.vectors < kFewestResults)
      return 1;
    return hasIntermediates(core.op, grid.shape) ? 1 : kMostUnrolledSteps;
  }

  /// Where result `number` of `tile` is among the states of its rows.
  Index locateResult(const ResultTile &tile, size_t number) const {
    auto result = static_cast<int64_t>(number);
    return result / tile.vectors * grid.width + tile.column +
           result % tile.vectors * grid.lanes;
  }

  /// Runs `take` on the accumulators that the earlier pieces of a run have
  /// left.
  State resume(const ResultTile &tile, Span piece, const State &start,
               function_ref<State(const State &)> take) {
    if (!putAside)
      putAside = StateArray::allocate(emitter, combiners.pick(start, 0),
                                      grid.stateCapacity);
    auto results = llvm::seq(tile.rows.size() * tile.vectors);
    State after = take(emitter.choose(
        piece.begin == 0, [&] { return start; },
        [&] {
          return joinLists(llvm::map_to_vector(results, [&](size_t result) {
            return putAside->load(locateResult(tile, result), grid.lanes);
          }));
        }));
    for (size_t result : results)
      putAside->store(combiners.pick(after, result),
                      locateResult(tile, result));
    return after;
  }

  /// Adds a `run` of the leaf to the totals of `tile`, or takes just a `piece`
  /// of it. The inputs are read for `stepsAtOnce` elements together, as long as
  /// so many are left.
  void reduceRun(const ResultTile &tile, Span leaf, Span run,
                 std::optional<Span> piece, int64_t stepsAtOnce,
                 const StateArray &totals) {
    Span own = piece.value_or(Span{0, run.size});
    Index end = own.begin + own.size;
    auto walk = [&](const State &start, Contraction::TakeStep takeStep) {
      auto takeSteps = [&](Index begin, Index end, int64_t steps,
                           const State &before) {
        return emitter.loop(
            begin, end, steps, before, [&](Index first, const State &own) {
              return inputs.takeSteps(tile, run.begin + first, steps, first,
                                      own, takeStep);
            });
      };
      auto takeAll = [&](const State &before) {
        // The loop over a few coordinates would cost as much as its steps.
        if ((grid.length <= kMostUnrolledSteps).isTrue())
          return takeSteps(0, end, *grid.length.getConstant(), before);
        Index whole = end - own.size % stepsAtOnce;
        return takeSteps(whole, end, 1,
                         takeSteps(own.begin, whole, stepsAtOnce, before));
      };
      return piece ? resume(tile, *piece, start, takeAll) : takeAll(start);
    };
    SmallVector<State> states =
        contraction.reduceRun(tile.rows.size() * tile.vectors, grid.lanes,
                              {leaf.begin + run.begin, run.size}, walk);

    auto storeAll = [&](bool isFirst) {
      for (auto [number, state] : llvm::enumerate(states)) {
        Index at = locateResult(tile, number);
        totals.store(isFirst
                         ? state
                         : combiners.merge(totals.load(at, grid.lanes), state),
                     at);
      }
    };
    emitter.when(end == run.size, [&] {
      emitter.when(
          tilesWrite, [&] { write(tile, states); },
          [&] {
            emitter.when(
                run.begin == 0, [&] { storeAll(/*isFirst=*/true); },
                [&] { storeAll(/*isFirst=*/false); });
          });
    });
  }

  void write(const ResultTile &tile, ArrayRef<State> states) {
    const Offsets &strides = grid.shape.columns.strides;
    for (const Offsets &row : tile.rows) {
      Offsets first = advance(row, strides, firstColumn + tile.column);
      for (int64_t vector = 0; vector < tile.vectors; ++vector)
        contraction.write(
            {advance(first, strides, vector * grid.lanes), strides, grid.lanes},
            states.consume_front());
    }
  }

  Emitter &emitter;
  const Core &core;
  const BlockGrid &grid;
  Operands operands;
  Contraction contraction;
  const CombinerSet &combiners;
  TileInputs inputs;
  std::optional<StateArray> putAside;
  /// Of the block, within its matrix.
  Index firstColumn;
  /// Whether each tile writes its own results, straight from the registers.
  Condition tilesWrite = false;
};
} // namespace

Index red::countContractionBytes(StridedOp op, const Layout &layout,
                                 const CpuTarget &target, Index threads) {
  int64_t stateBytes =
      createContractionCombiners(op, target.instructions).getStateBytes();
  return createGrid(op, layout, stateBytes, threads).countWorkspaceStates() *
         stateBytes;
}

void red::emitContractionTasks(Emitter &emitter, const Core &core,
                               const CpuTarget &target) {
  BlockGrid grid = createGrid(
      core.op, core.layout,
      createContractionCombiners(core.op, target.instructions).getStateBytes(),
      core.threads);
  // One function serves both rounds, so that the epilogue is emitted once.
  emitter.loop(select(grid.parts > 1, 2, 1), [&](Index round) {
    Index parts = select(round == 0, grid.parts, 1);
    runTasks(emitter, core.name + "_task",
             grid.countBlocks() / grid.blocksPerTask * parts, core.threads > 1,
             [&](Index task) {
               BlockTask(emitter, core, target, grid)
                   .emit(task / parts * grid.blocksPerTask, task % parts,
                         round == 1);
             });
  });
}

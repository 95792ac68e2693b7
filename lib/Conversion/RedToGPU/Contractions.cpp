// Contractions on a GPU, in plain arithmetic: tensor cores would round
// differently from a CPU.
//
// A block computes a tile of results. Its threads together load a few steps of
// both sides, compute their factors, and put those into shared memory. Then
// each thread takes these steps for a few rows and columns, whose accumulators
// it keeps in registers. A thread beyond the edge of the results repeats the
// last row or column, so all threads reach each barrier.

#include "ContractionPlan.h"
#include "Conversion/Common/Contraction.h"
#include "Kernels.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::red;

/// The parts whose states one thread merges in one launch.
static constexpr int64_t kPartsPerMerge = 16;

/// The state of part p of result r is number p * results + r.
static StateArray viewParts(Emitter &emitter, const Core &core,
                            const CombinerSet &combiners, Index parts) {
  return StateArray::view(emitter, combiners.identity(emitter, 1),
                          countPoints(core.layout.kept) * parts,
                          core.workspace);
}

namespace {
/// One side of a block's tile.
struct Panel {
  const Side &side;
  /// The number of the tile's first row or column.
  Index first;
  /// Where this thread's rows or columns are in the tile.
  SmallVector<Index> own;
  /// One for each factor, indexed by step, run, and row or column.
  SmallVector<Value> arrays;
};

/// The factors of one element, on their way into shared memory.
struct Staged {
  Condition exists;
  Index at;
  Fields factors;
};

/// The work of one thread of a block.
class TileKernel {
public:
  TileKernel(Emitter &emitter, Launcher &launcher, const Core &core,
             const TilePlan &plan, Index block, Index thread)
      : emitter(emitter), launcher(launcher), core(core), plan(plan),
        operands(emitter, core.op, core.operands,
                 launcher.getTarget().instructions),
        contraction(emitter, core, operands), combiners(contraction.combiners),
        length(countPoints(core.layout.reduced)),
        results(plan.rows.perThread * plan.columns.perThread), thread(thread) {
    auto takeDigit = [](Index &number, Index base) {
      return std::exchange(number, number / base) % base;
    };
    Index column = takeDigit(thread, plan.columns.threads);
    Index row = takeDigit(thread, plan.rows.threads);
    ownRun = thread % plan.runs;
    // A thread's rows are neighbours, so that it can read them at once. Its
    // columns lie apart, so that a warp stores neighbouring results.
    Index columnTile = takeDigit(block, plan.columns.countTiles());
    addPanel(plan.rows, takeDigit(block, plan.rows.countTiles()),
             row * plan.rows.perThread, 1);
    addPanel(plan.columns, columnTile, column, plan.columns.threads);
    part = takeDigit(block, plan.parts);
    origin = locate({core.layout.offsets}, plan.batch, block);
  }

  void emit() {
    Span leaves =
        getPiece(ceilDiv(length, kContractionLeaf), plan.leavesPerPart, part);
    int64_t slots = countFixedSlots(
        plan.leavesPerPart.getConstant().value_or(kMostLeavesPerPart));
    StateArray stack = StateArray::allocate(
        emitter, combiners.identity(emitter, 1), slots * results);
    emitPairwise(
        emitter, 1, leaves.size,
        [&](Index, Index leaf, Index slot) {
          State totals = reduceLeaf(
              getPiece(length, kContractionLeaf, leaves.begin + leaf));
          for (int64_t i = 0; i < results; ++i)
            stack.store(combiners.pick(totals, i), slot * results + i);
        },
        [&](Index slot) {
          StateArray top = stack.from(slot * results);
          for (int64_t i = 0; i < results; ++i) {
            State earlier = top.load(i);
            top.store(combiners.merge(earlier, top.load(results + i)), i);
          }
        });
    emitter.when(
        plan.parts == 1,
        [&] {
          forEachResult([&](int64_t i, const Point &point) {
            contraction.write({point.offsets}, stack.load(i));
          });
        },
        [&] {
          StateArray states = viewParts(emitter, core, combiners, plan.parts)
                                  .from(part * countPoints(core.layout.kept));
          forEachResult([&](int64_t i, const Point &point) {
            states.store(stack.load(i), point.position);
          });
        });
  }

private:
  void addPanel(const Side &side, Index tile, Index own, int64_t apart) {
    Panel panel{side, tile * side.getTileWidth(), {}, {}};
    for (int64_t i = 0; i < side.perThread; ++i)
      panel.own.push_back(own + i * apart);
    for (Value factor : side.factors)
      panel.arrays.push_back(
          launcher.allocateShared(getStoredFactorType(factor.getType()),
                                  plan.depth * plan.getPitch(side)));
    panels.push_back(panel);
  }

  /// Visits those of this thread's results that exist, and are its to store.
  void forEachResult(function_ref<void(int64_t, const Point &)> visit) {
    int64_t number = 0;
    for (Index row : panels[0].own)
      for (Index column : panels[1].own) {
        Point point = origin;
        Condition exists = ownRun == 0;
        for (auto [panel, own] : llvm::zip(panels, std::array{row, column})) {
          point = locate(point, panel.side.groups, panel.first + own);
          exists = exists && panel.first + own < countPoints(panel.side.groups);
        }
        emitter.when(exists, [&] { visit(number, point); });
        ++number;
      }
  }

  /// This thread's share of the factors of `panel`, from element `begin` of the
  /// slices on. Neighbouring threads load neighbours in memory.
  SmallVector<Staged> loadFactors(const Panel &panel, Index begin) {
    const Side &side = panel.side;
    int64_t width = side.getTileWidth();
    int64_t perStep = width * plan.runs;
    int64_t total = side.factors.empty() ? 0 : perStep * plan.depth;
    auto split = [&](Index number) {
      Index lane =
          select(side.liesAcross, number % perStep, number / plan.depth);
      Index step =
          select(side.liesAcross, number / perStep, number % plan.depth);
      return std::array{lane % width, lane / width % plan.runs, step};
    };
    SmallVector<Staged> staged;
    for (int64_t turn = 0; turn < total; turn += plan.countThreads()) {
      // The two numbers have no bit in common. Splitting them one by one lets
      // the turns share most of their arithmetic.
      std::array digits = split(thread % total);
      for (auto [digit, more] : llvm::zip(digits, split(turn)))
        digit = digit + more;
      auto [across, run, step] = digits;
      Point point =
          locate(origin, side.groups,
                 min(panel.first + across, countPoints(side.groups) - 1));
      point = locate(point, core.layout.reduced,
                     min(begin + run * kContractionRun + step, length - 1));
      SmallVector<Value> elements;
      Fields loaded;
      for (size_t input : side.inputs) {
        elements.push_back(core.op.getBody()->getArgument(input));
        loaded.push_back(operands.load(input, {point.offsets}));
      }
      staged.push_back({total >= plan.countThreads() || thread < total,
                        step * plan.getPitch(side) + run * width + across,
                        operands.evaluate(side.factors, elements, loaded, 1)});
    }
    return staged;
  }

  /// Fills shared memory. The loads start while other warps still read it.
  void stage(Index begin) {
    std::array staged{loadFactors(panels[0], begin),
                      loadFactors(panels[1], begin)};
    gpu::BarrierOp::create(emitter);
    for (auto [panel, elements] : llvm::zip(panels, staged))
      for (const Staged &each : elements)
        emitter.when(each.exists, [&, &arrays = panel.arrays] {
          for (auto [array, factor] : llvm::zip(arrays, each.factors))
            emitter.store(toStoredFactor(factor), array, each.at);
        });
    gpu::BarrierOp::create(emitter);
  }

  /// What each of this thread's results needs of one staged step.
  SmallVector<Fields> prepareStep(Index step) {
    auto read = [&](const Panel &panel) {
      Index start =
          step * plan.getPitch(panel.side) + ownRun * panel.side.getTileWidth();
      return llvm::map_to_vector(panel.own, [&](Index own) {
        return llvm::map_to_vector<4>(panel.arrays, [&](Value array) {
          return emitter.load(array, start + own);
        });
      });
    };
    SmallVector<Value> known(plan.rows.factors);
    known.append(plan.columns.factors);
    SmallVector<Fields> columns = read(panels[1]);
    SmallVector<Fields> elements;
    for (const Fields &row : read(panels[0]))
      for (const Fields &column : columns) {
        Fields both = row;
        both.append(column);
        elements.push_back(contraction.prepareStep(known, both));
      }
    return elements;
  }

  /// The states of this thread's run, out of those that make up `runs`.
  SmallVector<State> reduceOwnRun(Span runs) {
    Span own = getPiece(runs.size, kContractionRun, ownRun);
    // A run beyond the end is never merged, but no combiner expects it empty.
    own.size = max(own.size, 1);
    auto walk = [&](const State &start, Contraction::TakeStep takeStep) {
      Index longest = min(runs.size, kContractionRun);
      return emitter.loop(
          0, ceilDiv(longest, plan.depth), 1, start,
          [&](Index turn, const State &earlier) {
            Span steps = getPiece(own.size, plan.depth, turn);
            stage(runs.begin + turn * plan.depth);
            return emitter.loop(
                0, steps.size, 1, earlier, [&](Index step, const State &last) {
                  SmallVector<Fields> elements = prepareStep(step);
                  return takeStep(
                      last, [&](size_t result) { return elements[result]; },
                      steps.begin + step);
                });
          });
    };
    return contraction.reduceRun(results, 1, {runs.begin + own.begin, own.size},
                                 walk);
  }

  /// The states of `leaf` for all of this thread's results, as one list.
  State reduceLeaf(Span leaf) {
    int64_t atOnce = plan.runs * kContractionRun;
    int64_t perRun = plan.countThreads() / plan.runs;
    auto mergeEach = [&](const State &totals, auto getNext) {
      State merged;
      for (int64_t i = 0; i < results; ++i)
        merged.append(combiners.merge(combiners.pick(totals, i), getNext(i)));
      return merged;
    };
    auto takeRuns = [&](Index number, const State &totals) {
      Span runs = getPiece(leaf.size, atOnce, number);
      SmallVector<State> states =
          reduceOwnRun({leaf.begin + runs.begin, runs.size});
      if (plan.runs == 1)
        return mergeEach(totals, [&](int64_t i) { return states[i]; });
      // The barriers of the next `stage` keep these until all have read them.
      StateArray shared =
          StateArray::allocate(emitter, states.front(), [&](Type field) {
            return launcher.allocateShared(field,
                                           plan.countThreads() * results);
          });
      for (int64_t i = 0; i < results; ++i)
        shared.store(states[i], i * plan.countThreads() + thread);
      gpu::BarrierOp::create(emitter);
      return emitter.loop(0, ceilDiv(runs.size, kContractionRun), 1, totals,
                          [&](Index run, const State &earlier) {
                            StateArray next =
                                shared.from(run * perRun + thread % perRun);
                            return mergeEach(earlier, [&](int64_t i) {
                              return next.load(i * plan.countThreads());
                            });
                          });
    };
    return emitter.loop(
        0, ceilDiv(leaf.size, atOnce), 1,
        joinLists(SmallVector<State>(results, combiners.identity(emitter, 1))),
        takeRuns);
  }

  Emitter &emitter;
  Launcher &launcher;
  const Core &core;
  const TilePlan &plan;
  Operands operands;
  Contraction contraction;
  const CombinerSet &combiners;
  Index length;
  /// The results of one thread.
  int64_t results;
  Index thread;
  Index ownRun;
  Index part;
  /// The first result of the tile's matrix in the batch.
  Point origin;
  /// The rows, and the columns.
  SmallVector<Panel, 2> panels;
};
} // namespace

/// Merges the parts of each slice pairwise, a few levels of the tree in each
/// launch. The state of a node takes the place of that of its first part.
static void mergeParts(Emitter &emitter, Launcher &launcher, const Core &core,
                       const ContractionPlan &plan) {
  Operands operands(emitter, core.op, core.operands,
                    launcher.getTarget().instructions);
  Contraction contraction(emitter, core, operands);
  const CombinerSet &combiners = contraction.combiners;
  Index results = countPoints(plan.kept);
  int64_t children = std::min(
      kPartsPerMerge, plan.parts.getConstant().value_or(kPartsPerMerge));
  Index bits = bitWidth(kPartsPerMerge - 1);
  emitter.loop(ceilDiv(bitWidth(plan.parts - 1), bits), [&](Index level) {
    Index apart = powerOfTwo(level * bits);
    Index nodes = ceilDiv(plan.parts, apart * kPartsPerMerge);
    launcher.launchForEach("merge", nodes * results, [&](Index number) {
      Index result = number % results;
      Index first = nodes.is(1) ? 0 : number / results * apart * kPartsPerMerge;
      StateArray own =
          viewParts(emitter, core, combiners, plan.parts).from(result);
      auto states = llvm::map_to_vector(llvm::seq(children), [&](int64_t i) {
        Index part = first + apart * i;
        return emitter.choose(
            part < plan.parts, [&] { return own.load(part * results); },
            [&] { return combiners.identity(emitter, 1); });
      });
      State merged = combiners.mergePairwise(states);
      emitter.when(
          nodes == 1,
          [&] {
            contraction.write(
                {locate({core.layout.offsets}, plan.kept, result).offsets},
                merged);
          },
          [&] { own.store(merged, first * results); });
    });
  });
}

Index red::countContractionBytes(StridedOp op, const Layout &layout) {
  Index parts = ContractionPlan(op, layout).parts;
  int64_t stateBytes =
      createContractionCombiners(op, GpuTarget::of(op).instructions)
          .getStateBytes();
  return select(parts == 1, 0, countPoints(layout.kept) * parts * stateBytes);
}

void red::launchContraction(Emitter &emitter, Launcher &launcher,
                            const Core &core) {
  ContractionPlan plan(core.op, core.layout);
  for (const TilePlan &each : plan.tiled)
    emitter.when(each.applies, [&] {
      launcher.launch(
          llvm::formatv("tiles_{0}x{1}x{2}", each.rows.getTileWidth(),
                        each.columns.getTileWidth(), each.runs)
              .str(),
          each.countTiles() * each.parts, each.countThreads(),
          [&](Index block, Index thread) {
            TileKernel(emitter, launcher, core, each, block, thread).emit();
          });
    });
  mergeParts(emitter, launcher, core, plan);
  emitter.when(plan.isDirect, [&] {
    launcher.launchForEach("slices", countPoints(plan.kept), [&](Index slice) {
      contractSlice(emitter, core, launcher.getTarget().instructions,
                    locate({core.layout.offsets}, plan.kept, slice).offsets);
    });
  });
}

// A row's leaf in the order of addition. With loads of V elements, a *team* of
// 16 / V threads takes a run, and each thread holds V of its lanes. The G teams
// of a leaf take runs 0 to G - 1 in the first pass, and so on.

#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

static int64_t getTeamSize(int64_t width, int64_t lanes) {
  return std::min(kRowLanes / width, lanes);
}

Index red::numberLoadInRuns(int64_t k, int64_t width, int64_t lanes,
                            Index lane) {
  int64_t team = getTeamSize(width, lanes);
  Index ownRun = lanes == team ? 0 : lane / team;
  return ownRun * kRowRun + lane % team * width + k * kRowLanes;
}

namespace {
/// The partials of one lane of the order, in consecutive runs.
using Runs = SmallVector<State>;

class RunJoiner {
public:
  RunJoiner(const GpuReduction &reduction, const RowRuns &runs, Sweep sweep,
            const State &context)
      : emitter(reduction.emitter), combiners(reduction.combiners), runs(runs),
        width(runs.width), lanes(runs.lanes), team(getTeamSize(width, lanes)),
        sweep(sweep), context(context) {}

  /// Every thread of the leaf gets the result.
  State join() {
    if (combiners.isExactIn(sweep))
      return joinInAnyOrder();
    if (combiners.getTraits().takesSample(sweep)) {
      SmallVector<Load> loads = runs.loadPass(0);
      return takeFromFirstTeam(joinLanes(
          addSteps(ArrayRef(loads).take_front(kRowSample / kRowLanes))));
    }
    int64_t held = std::max<int64_t>(width * team / lanes, 1);
    return joinLanes(addPasses(held, [&](ArrayRef<Load> loads) {
      return gatherRuns(addSteps(loads));
    }));
  }

private:
  /// Adds up, in turn, the partials that each pass gives for each of `count`
  /// lanes.
  SmallVector<State>
  addPasses(int64_t count,
            function_ref<SmallVector<Runs>(ArrayRef<Load>)> getPartials) {
    State nothing = combiners.settle(sweep, combiners.start(emitter, sweep));
    auto addPass = [&](Index pass, const State &before) {
      State after;
      for (auto [v, partials] :
           llvm::enumerate(getPartials(runs.loadPass(pass)))) {
        State total = pass.is(0) ? partials.front() : combiners.pick(before, v);
        for (const State &next : llvm::drop_begin(partials, pass.is(0) ? 1 : 0))
          total = combiners.join(sweep, total, next);
        llvm::append_range(after, total);
      }
      return after;
    };
    State totals = joinLists(SmallVector<State>(count, nothing));
    if (runs.isUnrolled)
      for (int64_t pass = 0; (pass < runs.passes).isTrue(); ++pass)
        totals = addPass(pass, totals);
    else
      totals = emitter.loop(0, runs.passes, 1, totals, addPass);
    return llvm::map_to_vector(
        llvm::seq(count), [&](int64_t v) { return combiners.pick(totals, v); });
  }

  Condition isUpper(int64_t mask) const { return runs.lane / mask % 2 == 1; }

  State joinAcross(const State &own, const State &sent, int64_t mask) {
    State other = shuffleXor(emitter, sent, mask);
    if (combiners.getTraits().isSymmetric)
      return combiners.join(sweep, own, other);
    // The lanes of the lower thread come first in the order of addition.
    Condition upper = isUpper(mask);
    State earlier = selectState(upper, other, own);
    return combiners.join(sweep, earlier, selectState(upper, own, other));
  }

  /// The partial of each of this thread's lanes.
  SmallVector<State> addSteps(ArrayRef<Load> steps) {
    return llvm::map_to_vector(llvm::seq(width), [&](int64_t v) {
      State accumulator = combiners.start(emitter, sweep);
      for (const Load &load : steps)
        accumulator =
            selectState(load.exists,
                        combiners.step(sweep, accumulator, load.terms[v],
                                       load.number + v, context),
                        accumulator);
      return combiners.settle(sweep, accumulator);
    });
  }

  State joinInAnyOrder() {
    State partial = addPasses(1, [&](ArrayRef<Load> loads) {
                      return SmallVector<Runs>{
                          {combiners.joinByHalves(sweep, addSteps(loads))}};
                    }).front();
    for (int64_t mask = lanes / 2; mask > 0; mask /= 2)
      partial = joinAcross(partial, partial, mask);
    return partial;
  }

  State takeFromFirstTeam(State partial) {
    for (int64_t mask = team; mask < lanes; mask *= 2)
      partial = selectState(isUpper(mask), shuffleXor(emitter, partial, mask),
                            partial);
    return partial;
  }

  /// Trades lanes for runs with the other teams, until this thread has a few
  /// lanes of all their runs, and so can add those in order.
  SmallVector<Runs> gatherRuns(ArrayRef<State> partials) {
    auto held = llvm::map_to_vector(
        partials, [](const State &partial) { return Runs{partial}; });
    // Every pass splits the lanes alike.
    splits.clear();
    for (int64_t mask = team; mask < lanes; mask *= 2) {
      // With one lane left, both threads keep it.
      size_t half = held.size() / 2;
      if (half > 0)
        splits.push_back(mask);
      Condition upper = isUpper(mask);
      SmallVector<Runs> next(std::max<size_t>(half, 1));
      for (auto [v, earlier] : llvm::enumerate(next)) {
        Runs later;
        for (auto [low, high] : llvm::zip_equal(held[v], held[v + half])) {
          State received = shuffleXor(
              emitter, half == 0 ? low : selectState(upper, low, high), mask);
          earlier.push_back(selectState(upper, received, low));
          later.push_back(selectState(upper, high, received));
        }
        earlier.append(later);
      }
      held = next;
    }
    return held;
  }

  /// Joins the lanes by halves: across the team, across the threads among which
  /// they were split, and then within this thread. Threads that meet split
  /// their lanes further, which saves shuffles.
  State joinLanes(SmallVector<State> partials) {
    for (int64_t mask = team / 2; mask > 0; mask /= 2) {
      size_t half = partials.size() / 2;
      if (half == 0) {
        partials[0] = joinAcross(partials[0], partials[0], mask);
        continue;
      }
      Condition upper = isUpper(mask);
      for (size_t v = 0; v < half; ++v) {
        State own = selectState(upper, partials[v + half], partials[v]);
        partials[v] = joinAcross(
            own, selectState(upper, partials[v], partials[v + half]), mask);
      }
      partials.truncate(half);
      splits.push_back(mask);
    }
    for (int64_t mask : splits)
      for (State &partial : partials)
        partial = joinAcross(partial, partial, mask);
    return combiners.joinByHalves(sweep, partials);
  }

  Emitter &emitter;
  const CombinerSet &combiners;
  const RowRuns &runs;
  int64_t width;
  int64_t lanes;
  int64_t team;
  Sweep sweep;
  const State &context;
  /// The masks across which this thread has given half of its lanes away.
  SmallVector<int64_t> splits;
};
} // namespace

State red::sweepRuns(const GpuReduction &reduction, const RowRuns &runs,
                     const Leaf &leaf) {
  return sweepLeaf(reduction.combiners, {0, 1, false, /*isShort=*/true},
                   [&](Sweep sweep, const State &context) {
                     Leaf seen = leaf;
                     if (reduction.combiners.getTraits().takesSample(sweep))
                       seen.elements = min(leaf.elements, kRowSample);
                     return std::pair(
                         RunJoiner(reduction, runs, sweep, context).join(),
                         seen);
                   });
}

#include "SortMerges.h"

using namespace mlir;
using namespace mlir::red;

/// So many places are filled at a time. In data that is nearly sorted, one
/// comparison mostly shows that they all come from one run.
static constexpr int64_t kStretch = 32;

namespace {
/// Its state is how many pairs of `a` it has taken. The place tells the rest.
struct Merger {
  Condition comesFirst(Index inA, Index inB) const {
    Lanes key = getKey(a.load(inA, 1));
    return {emitter, key <= getKey(b.load(inB, 1))};
  }

  /// How many pairs of `a` come before `place`, by a binary search.
  Index findStart(Index place) const {
    return emitter.findFirst(
        max(place - b.size, 0), min(place, a.size),
        [&](Index inA) { return !comesFirst(inA, place - 1 - inA); });
  }

  void copyStretch(const SortedRun &run, Index first, Index place) const {
    int64_t lanes = std::min(destination.lanes, kStretch);
    emitter.loop(0, kStretch, lanes, [&](Index i) {
      destination.store(run.load(first + i, lanes), place + i);
    });
  }

  void storeEither(Condition takesA, const State &own, const State &other,
                   Index place) const {
    destination.store(
        zipFields(own, other,
                  [&](Lanes x, Lanes y) { return select(takesA, x, y); }),
        place);
  }

  /// One pair at a time, with no branch to mispredict. Each run has more pairs
  /// than there are places. Keys are loaded a step early, so that a comparison
  /// need not wait for the one before it and then for a load.
  Index interleave(Span places, Index start) const {
    auto wrap = [&](Index inA, Lanes own, Lanes other) {
      return State{{own, other, Lanes(emitter, inA.get(emitter))}};
    };
    State first = wrap(start, getKey(a.load(start, 1)),
                       getKey(b.load(places.begin - start, 1)));
    State last = emitter.loop(
        places.begin, places.begin + places.size, 1, first,
        [&](Index place, const State &state) {
          Index inA = emitter.index(Value(state[0][2]));
          Index inB = place - inA;
          Lanes own = state[0][0];
          Lanes other = state[0][1];
          Condition takesA(emitter, own <= other);
          storeEither(takesA, {{own, getPosition(a.load(inA, 1))}},
                      {{other, getPosition(b.load(inB, 1))}}, place);
          return wrap(inA + select(takesA, 1, 0),
                      select(takesA, getKey(a.load(inA + 1, 1)), own),
                      select(takesA, other, getKey(b.load(inB + 1, 1))));
        });
    return emitter.index(Value(last[0][2]));
  }

  /// The same where a run may end.
  Index interleaveLast(Span places, Index start) const {
    return emitter.loopIndex(
        places.begin, places.begin + places.size, 1, start,
        [&](Index place, Index inA) {
          Index inB = place - inA;
          State own = a.load(min(inA, a.size - 1), 1);
          State other = b.load(min(inB, b.size - 1), 1);
          Condition takesA = inB >= b.size ||
                             (inA < a.size &&
                              Condition(emitter, getKey(own) <= getKey(other)));
          storeEither(takesA, own, other, place);
          return inA + select(takesA, 1, 0);
        });
  }

  Index fill(Span places, Index inA) const {
    Index inB = places.begin - inA;
    Condition hasA = places.size == kStretch && inA + kStretch <= a.size;
    Condition hasB = places.size == kStretch && inB + kStretch <= b.size;
    auto comesFirstIfAny = [&](Index own, Index other) {
      return comesFirst(min(own, a.size - 1), min(other, b.size - 1));
    };
    auto fromA = [&] {
      copyStretch(a, inA, places.begin);
      return inA + kStretch;
    };
    auto fromB = [&] {
      copyStretch(b, inB, places.begin);
      return inA;
    };
    auto fromBoth = [&] {
      return emitter.chooseIndex(
          inA + kStretch < a.size && inB + kStretch < b.size,
          [&] { return interleave(places, inA); },
          [&] { return interleaveLast(places, inA); });
    };
    return emitter.chooseIndex(
        hasA && (inB >= b.size || comesFirstIfAny(inA + kStretch - 1, inB)),
        fromA, [&] {
          return emitter.chooseIndex(
              hasB &&
                  (inA >= a.size || !comesFirstIfAny(inA, inB + kStretch - 1)),
              fromB, fromBoth);
        });
  }

  Emitter &emitter;
  const SortedRun &a;
  const SortedRun &b;
  const Destination &destination;
};
} // namespace

void red::emitMerge(Sorter &sorter, const SortedRun &a, const SortedRun &b,
                    Span places, const Destination &destination) {
  Merger merger{sorter.emitter, a, b, destination};
  Index end = places.begin + places.size;
  sorter.emitter.loopIndex(
      places.begin, end, kStretch, merger.findStart(places.begin),
      [&](Index place, Index inA) {
        return merger.fill({place, min(end - place, kStretch)}, inA);
      });
}

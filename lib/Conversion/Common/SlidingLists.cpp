#include "SlidingLists.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// A ring of *nodes*, which are numbered by their rank in one run. One more
/// node, the `end`, closes the ring.
class SortedList {
public:
  static int64_t countLinks(int64_t length) { return 3 * (length + 1); }

  /// At first the list has all nodes.
  SortedList(Emitter &emitter, int64_t length, const SortedRuns &run,
             Value links, Index firstLink)
      : end(length), emitter(emitter), run(run), links(links), nexts(firstLink),
        previouses(nexts + (end + 1)), nodes(previouses + (end + 1)) {
    emitter.loop(end, [&](Index node) {
      join(node, node + 1);
      Index place = emitter.loadIndex(run.positions, run.first + node);
      emitter.storeIndex(node, links, nodes + place);
    });
    join(end, 0);
  }

  /// The `end` has a key that means nothing.
  Lanes getKey(Index node) const {
    return emitter.load(run.keys, run.first + node);
  }
  Index findNode(Index place) const { return get(nodes + place); }
  Index getNext(Index node) const { return get(nexts + node); }
  Index getPrevious(Index node) const { return get(previouses + node); }

  /// A node keeps its links, so nodes can come back in the reverse order.
  void remove(Index node) const {
    Index previous = getPrevious(node);
    join(previous, getNext(node));
  }
  void putBack(Index node) const {
    Index previous = getPrevious(node);
    emitter.storeIndex(node, links, previouses + getNext(node));
    emitter.storeIndex(node, links, nexts + previous);
  }

  int64_t end;

private:
  Index get(Index at) const { return emitter.loadIndex(links, at); }
  void join(Index earlier, Index later) const {
    emitter.storeIndex(later, links, nexts + earlier);
    emitter.storeIndex(earlier, links, previouses + later);
  }

  Emitter &emitter;
  SortedRuns run;
  Value links;
  /// Where in `links` the three tables start.
  Index nexts;
  Index previouses;
  Index nodes;
};

/// What changes from one window to the next.
struct Cursors {
  Index inEarlier;
  Index inLater;
  /// How many nodes are before the two together.
  Index rank;
  /// How many keys of the window are not the last key.
  Index numbers;
};

class SlidingWindow {
public:
  SlidingWindow(Selector &selector, const SortedRuns &runs, Value links,
                Index firstLink)
      : selector(selector), emitter(selector.emitter),
        end(selector.shape.window.countPlaces()),
        earlier(emitter, end, runs, links, firstLink),
        later(emitter, end, {runs.keys, runs.positions, runs.first + end},
              links, firstLink + SortedList::countLinks(end)) {
    emitter.loop(end,
                 [&](Index i) { later.remove(later.findNode(end - 1 - i)); });
  }

  void writeResults(const Selector::Slice &first, size_t group, Index count) {
    Index numbers = emitter.findFirst(
        0, end, [&](Index node) { return isLastKey(earlier.getKey(node)); });
    emitter.loop(
        0, count, 1, wrap({0, end, 0, numbers}),
        [&](Index i, const State &state) {
          Cursors at = unwrap(state);
          Selector::Slice slice = selector.move(first, group, i);
          selector.writeOne(
              slice, 0,
              selector.getCounts(at.numbers, selector.countElements(slice)),
              [&](Index rank) {
                at = seek(at, rank);
                return getKey(at);
              });
          return wrap(enter(leave(at, earlier.findNode(i)), later.findNode(i)));
        });
  }

private:
  State wrap(const Cursors &at) {
    Fields fields;
    for (Index each : {at.inEarlier, at.inLater, at.rank, at.numbers})
      fields.emplace_back(emitter, each.get(emitter));
    return {fields};
  }
  Cursors unwrap(const State &state) {
    auto get = [&](size_t field) {
      return emitter.index(Value(state[0][field]));
    };
    return {get(0), get(1), get(2), get(3)};
  }

  Condition isLastKey(Lanes key) {
    return {emitter, key == selector.getLastKey()};
  }
  /// Of equal keys, that of the earlier list counts as the smaller.
  Condition isEarlierSmaller(Index ofEarlier, Index ofLater) {
    Lanes key = earlier.getKey(ofEarlier);
    return {emitter, key <= later.getKey(ofLater)};
  }
  /// The same, where an `end` is above all keys.
  Condition comesFirst(Index ofEarlier, Index ofLater) {
    Condition isSmaller = isEarlierSmaller(ofEarlier, ofLater);
    return ofEarlier != end && (ofLater == end || isSmaller);
  }

  /// The key whose rank in the window is `at.rank`.
  Lanes getKey(const Cursors &at) {
    Condition isEarlier = comesFirst(at.inEarlier, at.inLater);
    Lanes key = earlier.getKey(at.inEarlier);
    return select(isEarlier, key, later.getKey(at.inLater));
  }

  Cursors seek(const Cursors &from, Index rank) {
    State state = emitter.loop(
        from.rank, rank, 1, wrap(from), [&](Index, const State &before) {
          Cursors at = unwrap(before);
          Condition isEarlier = comesFirst(at.inEarlier, at.inLater);
          at.inEarlier =
              select(isEarlier, earlier.getNext(at.inEarlier), at.inEarlier);
          at.inLater = select(isEarlier, at.inLater, later.getNext(at.inLater));
          return wrap(at);
        });
    state = emitter.loop(
        rank, from.rank, 1, state, [&](Index, const State &before) {
          Cursors at = unwrap(before);
          Index a = earlier.getPrevious(at.inEarlier);
          Index b = later.getPrevious(at.inLater);
          // Here an `end` stands before the first node.
          Condition isSmaller = isEarlierSmaller(a, b);
          Condition isLater = b != end && (a == end || isSmaller);
          at.inEarlier = select(isLater, at.inEarlier, a);
          at.inLater = select(isLater, b, at.inLater);
          return wrap(at);
        });
    Cursors at = unwrap(state);
    at.rank = rank;
    return at;
  }

  Cursors leave(Cursors at, Index node) {
    earlier.remove(node);
    at.numbers = at.numbers - select(isLastKey(earlier.getKey(node)), 0, 1);
    at.rank = at.rank - select(node < at.inEarlier, 1, 0);
    at.inEarlier =
        select(node == at.inEarlier, earlier.getNext(node), at.inEarlier);
    return at;
  }

  /// A node that enters before its list's cursor counts as one of the smallest
  /// only if it is below the other cursor too. Otherwise it becomes the cursor.
  Cursors enter(Cursors at, Index node) {
    later.putBack(node);
    at.numbers = at.numbers + select(isLastKey(later.getKey(node)), 0, 1);
    Condition isBefore = node < at.inLater;
    Condition isAboveOther = comesFirst(at.inEarlier, node);
    at.rank = at.rank + select(isBefore && !isAboveOther, 1, 0);
    at.inLater = select(isBefore && isAboveOther, node, at.inLater);
    return at;
  }

  Selector &selector;
  Emitter &emitter;
  int64_t end;
  SortedList earlier;
  SortedList later;
};
} // namespace

int64_t red::countLinks(const SelectShape &shape) {
  return 2 * SortedList::countLinks(shape.window.countPlaces());
}

void red::slideThroughRuns(Selector &selector, const Selector::Slice &slice,
                           const SortedRuns &runs, Value links,
                           Index firstLink) {
  size_t group = selector.getGroupOfWindows(0);
  Index count = min(selector.shape.batch[group].extent - slice.numbers[group],
                    selector.shape.length);
  selector.emitter.when(count > 0, [&] {
    SlidingWindow(selector, runs, links, firstLink)
        .writeResults(slice, group, count);
  });
}

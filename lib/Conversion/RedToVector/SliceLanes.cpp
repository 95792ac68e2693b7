#include "SliceLanes.h"

#include "CopiedKeys.h"

using namespace mlir;
using namespace mlir::red;

SliceLanes::SliceLanes(Selector &selector, Selector::Slice first, size_t group,
                       Index gap, Index valid)
    : selector(selector), emitter(selector.emitter), shape(selector.shape),
      lanes(countKeyLanes(selector)), first(std::move(first)), group(group),
      gap(gap), valid(valid), strides(shape.batch[group].strides) {
  // From one window to the next, the inputs move along a reduced group.
  if (shape.window)
    for (auto [axis, window] : llvm::enumerate(shape.window.getAxes()))
      if (selector.getGroupOfWindows(axis) == group)
        strides = advance(strides, selector.core.layout.reduced[axis].strides,
                          window.stride);
  for (Index &stride : strides)
    stride = stride * gap;
}

Access SliceLanes::locateRow(Index place) const {
  Access access{selector.locatePlace(first, place).offsets, strides, lanes};
  access.testsStrides = true;
  return access;
}

Lanes SliceLanes::readRow(Index place) const {
  auto locate = [&](Index lane) {
    return selector.locatePlace(getSlice(lane), place);
  };
  auto readEach = [&] {
    Value row = emitter.allocateOnStack(shape.keyType, lanes);
    emitter.store(selector.getLastKey(lanes), row, 0);
    emitter.loop(valid, [&](Index lane) {
      emitter.store(selector.readKey(locate(lane)), row, lane);
    });
    return State{{emitter.load(row, 0, lanes)}};
  };
  Condition isFirstInside = locate(0).holdsElement;
  return emitter.choose(
      valid == lanes && isFirstInside && locate(lanes - 1).holdsElement,
      [&] { return State{{selector.readKeys(locateRow(place))}}; },
      readEach)[0][0];
}

Lanes SliceLanes::countElements() const {
  auto countOf = [&](Index lane) {
    return selector.countElements(getSlice(lane));
  };
  Condition isFirstFull = countOf(0) == shape.length;
  return emitter.choose(
      !shape.window || (isFirstFull && countOf(lanes - 1) == shape.length),
      [&] {
        return State{
            {Lanes::index(emitter, shape.keyType, lanes, shape.length)}};
      },
      [&] {
        Value each = emitter.allocateOnStack(shape.keyType, lanes);
        emitter.loop(lanes, [&](Index lane) {
          emitter.storeIndex(countOf(lane), each, lane);
        });
        return State{{emitter.load(each, 0, lanes)}};
      })[0][0];
}

/// The key that each lane has in the row that `ranks` names for it.
Lanes SliceLanes::pick(Value keys, Index at, Lanes ranks) const {
  ranks = ranks.cast<arith::TruncIOp>(shape.keyType);
  auto locate = [&](int64_t lane) {
    return at + emitter.toIndex(ranks.extract(lane)) * lanes + lane;
  };
  return emitter.choose(
      holdsInEachLane(ranks == ranks.extract(0).splat(lanes)),
      [&] { return State{{emitter.load(keys, locate(0), lanes)}}; },
      [&] {
        auto each =
            llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) -> Value {
              return emitter.load(keys, locate(lane));
            });
        return State{{fromScalars(emitter, each)}};
      })[0][0];
}

void SliceLanes::write(Value keys, Index at, Lanes numbers) const {
  Lanes elements = countElements();
  Selector::Counts counts{selector.hasNans() ? numbers : elements, elements};
  emitter.loop(shape.places.extent, [&](Index place) {
    Access access{advance(first.offsets, shape.places.strides, place), strides,
                  lanes, valid};
    Fields picked;
    if (shape.isSort)
      picked.push_back(emitter.load(
          keys, at + selector.findSortedRank(place) * lanes, lanes));
    else
      for (Lanes ranks : selector.findRanks(access, counts))
        picked.push_back(pick(keys, at, ranks));
    selector.write(access, counts, picked);
  });
}

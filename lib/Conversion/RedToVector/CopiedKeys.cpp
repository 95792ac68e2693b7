#include "CopiedKeys.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::red;

int64_t red::countKeyLanes(const Selector &selector) {
  return selector.core.op.getCpuSchedule().getVectorBits() /
         selector.shape.keyType.getWidth();
}

void red::copyKeys(Selector &selector, const Selector::Slice &slice, Span span,
                   Value keys, Index at) {
  Emitter &emitter = selector.emitter;
  const Layout &layout = selector.core.layout;
  const Group &along = layout.reduced.back();
  int64_t lanes = countKeyLanes(selector);
  auto copyWithinSegment = [&](Index first, Index count) {
    Offsets start = selector.locatePlace(slice, first).offsets;
    auto copy = [&](Index i, std::optional<Index> valid) {
      Access access{advance(start, along.strides, i), along.strides, lanes,
                    valid};
      access.testsStrides = true;
      emitter.store(selector.readKeys(access), keys,
                    at + (first - span.begin) + i);
    };
    Index rest = count % lanes;
    emitter.loop(0, count - rest, lanes,
                 [&](Index i) { copy(i, std::nullopt); });
    emitter.when(rest != 0, [&] { copy(count - rest, rest); });
  };
  if (layout.reduced.size() == 1) {
    copyWithinSegment(span.begin, span.size);
  } else {
    Index end = span.begin + span.size;
    emitter.loop(span.begin - span.begin % along.extent, end, along.extent,
                 [&](Index segment) {
                   Index first = max(segment, span.begin);
                   copyWithinSegment(first,
                                     min(segment + along.extent, end) - first);
                 });
  }
  emitter.store(selector.getLastKey(lanes), keys, at + span.size);
}

Index red::sumLanes(Selector &selector, Lanes counts) {
  Emitter &emitter = selector.emitter;
  if (counts.size() == 1)
    return emitter.toIndex(counts);
  return emitter.toIndex(
      vector::ReductionOp::create(emitter, vector::CombiningKind::ADD, counts));
}

Index red::countNumbers(Selector &selector, Value keys, Span span) {
  if (!selector.hasNans() || selector.shape.order.getNumbers().use_empty())
    return span.size;
  Emitter &emitter = selector.emitter;
  int64_t lanes = countKeyLanes(selector);
  Lanes last = selector.getLastKey(lanes);
  State counts = emitter.loop(
      0, span.size, lanes, {{last.like(0)}}, [&](Index i, const State &before) {
        Lanes isLast = emitter.load(keys, span.begin + i, lanes) == last;
        return State{{before[0][0] -
                      isLast.cast<arith::ExtSIOp>(last.getElementType())}};
      });
  return roundUp(span.size, lanes) - sumLanes(selector, counts[0][0]);
}

Index red::countListedRanks(const SelectShape &shape) {
  return shape.places.extent *
         (shape.isSort ? 0 : static_cast<int64_t>(shape.picks.size()));
}

void red::listRanks(Selector &selector, const Selector::Slice &slice,
                    const Selector::Counts &counts, Value ranks, Index at) {
  const SelectShape &shape = selector.shape;
  if (shape.isSort)
    return;
  selector.emitter.loop(shape.places.extent, [&](Index place) {
    Index next = at + place * static_cast<int64_t>(shape.picks.size());
    for (Lanes rank : selector.findRanks(
             {advance(slice.offsets, shape.places.strides, place)}, counts))
      selector.emitter.store(rank, ranks, std::exchange(next, next + 1));
  });
}

void red::writePlaces(Selector &selector, const Selector::Slice &slice,
                      Span places, Index numbers, const Quickselect::Job &job) {
  Emitter &emitter = selector.emitter;
  const SelectShape &shape = selector.shape;
  int64_t lanes = countKeyLanes(selector);
  Index end = places.begin + places.size;
  // Only a sort has its keys side by side, so that vectors can take them.
  Index endOfVectors = shape.isSort ? end - places.size % lanes : places.begin;
  if (shape.isSort)
    emitter.loop(places.begin, endOfVectors, lanes, [&](Index place) {
      bool descends = PickOp(shape.picks.front()).getDescending();
      Index lowest =
          selector.findSortedRank(place + (descends ? lanes - 1 : 0));
      Lanes keys = emitter.load(job.keys, job.home + lowest, lanes);
      selector.write({advance(slice.offsets, shape.places.strides, place),
                      shape.places.strides, lanes},
                     selector.getCounts(numbers, shape.length, lanes),
                     {descends ? reverseLanes(keys) : keys});
    });
  emitter.loop(endOfVectors, end, 1, [&](Index place) {
    selector.writeOne(
        slice, place, selector.getCounts(numbers, shape.length),
        [&](Index rank) { return emitter.load(job.keys, job.home + rank); });
  });
}

// An element's place in a merged run is its place in its own, plus how many of
// the other run come before it, which a binary search tells. No run keeps more
// than k elements.

#include "MergeSort.h"

#include "Sort.h"

using namespace mlir;
using namespace mlir::red;

Index red::countMergeSortBytes(StridedOp op, const Layout &layout) {
  SortShape shape(op, layout);
  return shape.slices * shape.length * (2 * shape.getPairBytes());
}

/// How many of the `size` ascending keys of `run` are below `key`, or if
/// `winsTies` not above it.
static Index countBefore(Sorter &sorter, const StateArray &run, Index size,
                         Lanes key, Condition winsTies) {
  Emitter &emitter = sorter.emitter;
  Index bits = bitWidth(size);
  return emitter.loopIndex(0, bits, 1, 0, [&](Index step, Index count) {
    Index more = min(count + powerOfTwo(bits - 1 - step), size);
    Lanes other = getKey(run.load(more - 1));
    Condition isBefore(emitter, select(winsTies, other <= key, other < key));
    return select(isBefore, more, count);
  });
}

void red::emitMergeSort(Emitter &emitter, const Core &core, Backend &backend) {
  Sorter sorter(emitter, core, backend.getInstructions());
  Index length = sorter.shape.length;
  Index k = sorter.shape.k;
  Index slices = sorter.shape.slices;
  Index total = slices * length;
  // Rounds take turns between the halves of the workspace.
  auto getPairs = [&](Index round, Index slice) {
    return sorter.viewPairs(core.workspace, total * 2)
        .from(round % 2 * total + slice * length);
  };

  backend.emitForEach(emitter, core, "keys", total, [&](Index number) {
    Index slice = number / length;
    Index position = number % length;
    Lanes key = sorter.readKeys({advance(
        sorter.locateSlice(slice), sorter.shape.along.strides, position)});
    getPairs(0, slice).store({{key, sorter.getPositions(position, 1)}},
                             position);
  });

  Index rounds = bitWidth(length - 1);
  emitter.loop(rounds, [&](Index round) {
    Index width = powerOfTwo(round);
    Index kept = min(width, k);
    Index runs = ceilDiv(length, width);
    backend.emitForEach(
        emitter, core, "merge", slices * runs * kept, [&](Index number) {
          Index own = number % kept;
          Index run = number / kept % runs;
          Index slice = number / kept / runs;
          emitter.when(run * width + own < length, [&] {
            StateArray pairs = getPairs(round, slice);
            State pair = pairs.load(run * width + own);
            Condition isSecond = run % 2 == 1;
            Index other = select(isSecond, run - 1, run + 1) * width;
            Index size = min(max(length - other, 0), kept);
            Index place = own + countBefore(sorter, pairs.from(other), size,
                                            getKey(pair), isSecond);
            emitter.when(place < k, [&] {
              getPairs(round + 1, slice)
                  .store(pair, run / 2 * 2 * width + place);
            });
          });
        });
  });

  backend.emitForEach(emitter, core, "write", slices * k, [&](Index number) {
    Index slice = number / k;
    Index place = number % k;
    sorter.write(sorter.locateSlice(slice), place,
                 getPosition(getPairs(rounds, slice).load(place)));
  });
}

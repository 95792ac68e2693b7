// An element's place in a merged run is its place in its own, plus how many of
// the other run come before it, which a binary search tells. No run keeps more
// than k elements.

#include "MergeSort.h"

using namespace mlir;
using namespace mlir::red;

Index red::countPairsOfRuns(const SortShape &shape, Index width) {
  return ceilDiv(shape.length, width) * min(width, shape.k);
}

Index red::countMergeBytes(const SortShape &shape, Index width) {
  return shape.slices * countPairsOfRuns(shape, width) *
         (2 * shape.getPairBytes());
}

StateArray red::viewFirstRuns(Sorter &sorter, Index width) {
  return sorter.viewPairs(sorter.core.workspace,
                          sorter.shape.slices *
                              countPairsOfRuns(sorter.shape, width) * 2);
}

/// How many of the `size` ascending keys of `run` are below `key`, or if
/// `winsTies` not above it.
static Index countBefore(Sorter &sorter, const StateArray &run, Index size,
                         Lanes key, Condition winsTies) {
  Emitter &emitter = sorter.emitter;
  return emitter.findFirst(0, size, [&](Index place) {
    Lanes other = getKey(run.load(place));
    return !Condition(emitter, select(winsTies, other <= key, other < key));
  });
}

void red::emitMerges(Sorter &sorter, Backend &backend, Index firstWidth) {
  Emitter &emitter = sorter.emitter;
  const Core &core = sorter.core;
  Index length = sorter.shape.length;
  Index k = sorter.shape.k;
  Index slices = sorter.shape.slices;
  Index pitch = countPairsOfRuns(sorter.shape, firstWidth);
  // Rounds take turns between the halves of the workspace.
  auto getPairs = [&](Index round, Index slice) {
    return viewFirstRuns(sorter, firstWidth)
        .from((round % 2 * slices + slice) * pitch);
  };

  Index rounds = bitWidth(ceilDiv(length, firstWidth) - 1);
  emitter.loop(rounds, [&](Index round) {
    Index width = firstWidth * powerOfTwo(round);
    Index kept = min(width, k);
    Index runs = ceilDiv(length, width);
    backend.emitForEach(
        emitter, core, "merge", slices * runs * kept, [&](Index number) {
          Index own = number % kept;
          Index run = number / kept % runs;
          Index slice = number / kept / runs;
          emitter.when(run * width + own < length, [&] {
            StateArray pairs = getPairs(round, slice);
            State pair = pairs.load(run * kept + own);
            Condition isSecond = run % 2 == 1;
            Index other = select(isSecond, run - 1, run + 1);
            Index size = min(max(length - other * width, 0), kept);
            Index place = own + countBefore(sorter, pairs.from(other * kept),
                                            size, getKey(pair), isSecond);
            emitter.when(place < k, [&] {
              getPairs(round + 1, slice)
                  .store(pair, run / 2 * min(2 * width, k) + place);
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

void red::emitMergeSort(Emitter &emitter, const Core &core, Backend &backend) {
  Sorter sorter(emitter, core, backend.getInstructions());
  Index length = sorter.shape.length;
  backend.emitForEach(
      emitter, core, "keys", sorter.shape.slices * length, [&](Index number) {
        Index position = number % length;
        Lanes key =
            sorter.readKeys({advance(sorter.locateSlice(number / length),
                                     sorter.shape.along.strides, position)});
        viewFirstRuns(sorter, 1).store(
            {{key, sorter.getPositions(position, 1)}}, number);
      });
  emitMerges(sorter, backend, 1);
}

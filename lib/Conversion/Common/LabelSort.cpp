#include "LabelSort.h"

using namespace mlir;
using namespace mlir::red;

/// Several passes take turns at two copies of the order.
LabelSort::LabelSort(const GroupShape &shape, WorkspacePlan &workspace,
                     Index chunks, Index digitBits, Index blocks)
    : LabelOrder(shape, workspace, blocks,
                 select(digitBits < countKeyBits(shape), 2, 1)),
      chunkBits(bitWidth(chunks - 1)), digitBits(min(digitBits, keyBits)),
      passes(ceilDiv(keyBits, this->digitBits)) {
  Index numCounters = chunks * min(powerOfTwo(this->digitBits), shape.size + 1);
  // About as many pieces as each is long keep the serial part short.
  pieceLength = powerOfTwo(bitWidth(numCounters) / 2);
  counters = workspace.take(numCounters * kNumberBytes);
  sums = workspace.take(ceilDiv(numCounters, pieceLength) * kNumberBytes);
}

/// The last pass takes the highest bits, and the first may overlap the second.
LabelSort::Pass LabelSort::getPass(const GroupWork &work, Index number) const {
  Index shift = max(keyBits - digitBits * (passes - number), 0);
  return {number, shift,
          min(powerOfTwo(digitBits), work.shape.size / powerOfTwo(shift) + 1)};
}

void LabelSort::walkChunk(GroupWork &work, const Pass &pass, Index chunk,
                          std::optional<Index> target) const {
  Emitter &emitter = work.emitter;
  Index length = work.shape.length;
  Index source = (passes - pass.number) % 2 * length;
  Value array = viewNumbers(work, counters);
  auto take = [&](Index first, int64_t count) {
    SmallVector<Index> places;
    SmallVector<Index> numbers;
    for (int64_t i = 0; i < count; ++i) {
      places.push_back(emitter.chooseIndex(
          pass.number == 0, [&] { return first + i; },
          [&] { return loadPlace(work, source + first + i); }));
      Index key = readKey(work, places.back(), /*checks=*/!target);
      numbers.push_back(chunk * pass.buckets +
                        key / powerOfTwo(pass.shift) % powerOfTwo(digitBits));
    }
    // Each number of a counter now becomes that counter's old value.
    for (Index &number : numbers) {
      Index old = emitter.loadIndex(array, number);
      emitter.storeIndex(old + 1, array, std::exchange(number, old));
    }
    for (auto [place, rank] : llvm::zip_equal(places, numbers))
      if (target)
        emitter.storeIndex(place, viewNumbers(work, order), *target + rank);
  };
  Index each = ceilDiv(length, powerOfTwo(chunkBits));
  Index begin = min(chunk * each, length);
  Index end = min(begin + each, length);
  int64_t atOnce = work.workers.countLabelsAtOnce();
  Index rest = end - (end - begin) % atOnce;
  emitter.loop(begin, rest, atOnce, [&](Index first) { take(first, atOnce); });
  if (atOnce > 1)
    emitter.loop(rest, end, 1, [&](Index first) { take(first, 1); });
}

/// Replaces each counter by the sum of those with a lower digit, or with the
/// same digit and an earlier chunk.
void LabelSort::sumCounters(GroupWork &work, const Pass &pass) const {
  Emitter &emitter = work.emitter;
  Index total = pass.buckets * powerOfTwo(chunkBits);
  Index pieces = ceilDiv(total, pieceLength);
  auto addUp = [&](Index piece, Index start, bool leavesSums) {
    Value array = viewNumbers(work, counters);
    Index chunks = powerOfTwo(chunkBits);
    Span own = getPiece(total, pieceLength, piece);
    return emitter.loopIndex(
        own.begin, own.begin + own.size, 1, start, [&](Index i, Index sum) {
          Index at = i % chunks * pass.buckets + i / chunks;
          Index count = emitter.loadIndex(array, at);
          if (leavesSums)
            emitter.storeIndex(sum, array, at);
          return sum + count;
        });
  };
  Index perTask = ceilDiv(kNumbersPerTask, pieceLength);
  work.workers.forEach("sums", pieces, perTask, [&](Index piece) {
    Index sum = addUp(piece, 0, /*leavesSums=*/false);
    emitter.storeIndex(sum, viewNumbers(work, sums), piece);
  });
  work.workers.forEach("carries", 1, 1, [&](Index) {
    Value array = viewNumbers(work, sums);
    emitter.loopIndex(0, pieces, 1, 0, [&](Index piece, Index sum) {
      Index own = emitter.loadIndex(array, piece);
      emitter.storeIndex(sum, array, piece);
      return sum + own;
    });
  });
  work.workers.forEach("ranks", pieces, perTask, [&](Index piece) {
    addUp(piece, emitter.loadIndex(viewNumbers(work, sums), piece),
          /*leavesSums=*/true);
  });
}

void LabelSort::emitPass(GroupWork &work, const Pass &pass) const {
  Emitter &emitter = work.emitter;
  Index chunks = powerOfTwo(chunkBits);
  work.workers.forEach("count", chunks, 1, [&](Index chunk) {
    emitter.loop(pass.buckets, [&](Index digit) {
      emitter.storeIndex(0, viewNumbers(work, counters),
                         chunk * pass.buckets + digit);
    });
    walkChunk(work, pass, chunk, std::nullopt);
  });
  sumCounters(work, pass);
  // The passes take turns at the two orders, and the last writes the first.
  Index target = (passes - 1 - pass.number) % 2 * work.shape.length;
  work.workers.forEach("place", chunks, 1, [&](Index chunk) {
    walkChunk(work, pass, chunk, target);
  });
}

/// After the last pass, the counters of the last chunk say where each bucket
/// ends. A search is needed only if a bucket has several segments.
Span LabelSort::findBucket(GroupWork &work, Index group) const {
  Pass last = getPass(work, passes - 1);
  auto loadEnd = [&](Index bucket) {
    return work.emitter.loadIndex(viewNumbers(work, counters),
                                  (powerOfTwo(chunkBits) - 1) * last.buckets +
                                      bucket);
  };
  Index bucket = group / powerOfTwo(last.shift);
  Index begin = select(bucket == 0, 0, loadEnd(max(bucket - 1, 0)));
  return {begin,
          select(last.shift == 0 && blocks == 1, 0, loadEnd(bucket) - begin)};
}

void LabelSort::emit(GroupWork &work) const {
  work.emitter.loop(
      passes, [&](Index number) { emitPass(work, getPass(work, number)); });
  findStarts(work, [&](Index group) { return findBucket(work, group); });
}

#include "Shuffles.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// A shuffle moves whole *pieces* of `piece` lanes, each within its *span* of
/// `span` lanes. x86 has quick instructions for two such cuts: elements within
/// blocks, and blocks within vectors.
struct LaneCut {
  int64_t piece;
  int64_t span;
};
} // namespace

/// Span s of `vectors`, one after another, is a sequence. Gives the vector
/// whose span s has every `vectors.size()`th piece of it, from `first` on.
static Lanes pickEvery(ArrayRef<Lanes> vectors, int64_t first, LaneCut cut) {
  Lanes picked = vectors.front();
  int64_t lanes = picked.size();
  auto count = static_cast<int64_t>(vectors.size());
  for (int64_t next = 1; next < count; ++next)
    picked = picked.shuffle(vectors[next], lanes, [&](int64_t lane) {
      int64_t wanted =
          (first + lane % cut.span / cut.piece * count) * cut.piece +
          lane % cut.piece;
      int64_t source = lane - lane % cut.span + wanted % cut.span;
      if (wanted / cut.span == next)
        return lanes + source;
      return next == 1 ? source : lane;
    });
  return picked;
}

/// `pickEvery` from each first piece on. Factors of two share their shuffles.
static SmallVector<Lanes> pickEach(ArrayRef<Lanes> vectors, LaneCut cut) {
  auto count = static_cast<int64_t>(vectors.size());
  SmallVector<Lanes> result(count);
  if (count % 2 == 1) {
    for (int64_t first = 0; first < count; ++first)
      result[first] = pickEvery(vectors, first, cut);
    return result;
  }
  for (int64_t parity : {0, 1}) {
    SmallVector<Lanes> half;
    for (int64_t i = 0; i < count; i += 2)
      half.push_back(pickEvery(vectors.slice(i, 2), parity, cut));
    for (auto [i, vector] : llvm::enumerate(pickEach(half, cut)))
      result[2 * i + parity] = vector;
  }
  return result;
}

SmallVector<Lanes> red::deinterleave(ArrayRef<Lanes> vectors) {
  return pickEach(vectors, {1, kBlockBits / vectors.front().getBits()});
}

SmallVector<Lanes> red::transposeSquare(ArrayRef<Lanes> rows) {
  // First the elements move within blocks, and then whole blocks move.
  auto size = static_cast<int64_t>(rows.size());
  int64_t block = std::min(size, kBlockBits / rows.front().getBits());
  SmallVector<SmallVector<Lanes>> byPlaceInBlock(block);
  for (int64_t first = 0; first < size; first += block)
    for (auto [same, vector] : llvm::zip_equal(
             byPlaceInBlock, pickEach(rows.slice(first, block), {1, block})))
      same.push_back(vector);
  SmallVector<Lanes> columns(size);
  for (auto [place, same] : llvm::enumerate(byPlaceInBlock))
    for (auto [number, vector] : llvm::enumerate(pickEach(same, {block, size})))
      columns[number * block + place] = vector;
  return columns;
}

State red::mergeLanesOfEach(
    SmallVector<State> vectors,
    function_ref<State(const State &, const State &)> merge) {
  // Merges neighbouring pieces within each span of two vectors.
  auto halve = [&](const State &first, const State &second, LaneCut cut) {
    auto pick = [&](int64_t parity) {
      return zipFields(first, second, [&](Lanes a, Lanes b) {
        return pickEvery({a, b}, parity, cut);
      });
    };
    State earlier = pick(0);
    return merge(earlier, pick(1));
  };
  Lanes model = vectors[0][0][0];
  auto count = static_cast<int64_t>(vectors.size());
  int64_t lanes = model.size();
  // First the lanes of each block merge, which takes the quickest shuffles.
  // Lane i of a block then stands for that block of the ith of a few vectors.
  int64_t block = std::min({kBlockBits / model.getBits(), count, lanes});
  for (int64_t left = count / 2; left >= count / block; left /= 2) {
    for (int64_t i = 0; i < left; ++i)
      vectors[i] = halve(vectors[2 * i], vectors[2 * i + 1], {1, block});
    vectors.truncate(left);
  }
  for (State &vector : vectors)
    for (int64_t left = lanes / 2; left >= block; left /= 2) {
      auto pick = [&](int64_t parity) {
        return mapFields(vector, [&](Lanes field) {
          return field.shuffle(field, left, [&](int64_t lane) {
            return (lane / block * 2 + parity) * block + lane % block;
          });
        });
      };
      State earlier = pick(0);
      vector = merge(earlier, pick(1));
    }
  return concatenate(vectors);
}

State red::concatenate(ArrayRef<State> parts) {
  SmallVector<Value> fields = flatten(parts.front());
  for (auto [number, field] : llvm::enumerate(fields))
    field = concatenate(
        llvm::map_to_vector(parts, [&, number = number](const State &part) {
          return Lanes(part[0][0].getBuilder(), flatten(part)[number]);
        }));
  return unflatten(parts.front(), fields);
}

#include "Squares.h"

using namespace mlir;
using namespace mlir::red;

/// Transposes n vectors in pieces of `unit` lanes, separately within each n
/// such pieces. Each round takes the even pieces of two vectors into one, and
/// the odd pieces into another. x86 has an instruction for each such shuffle.
static SmallVector<Lanes> transposePieces(SmallVector<Lanes> vectors,
                                          int64_t unit) {
  auto count = static_cast<int64_t>(vectors.size());
  int64_t lanes = vectors.front().size();
  int64_t span = count * unit;
  for (int64_t done = 1; done < count; done *= 2) {
    SmallVector<Lanes> next;
    for (int64_t parity : {0, 1})
      for (int64_t i = 0; i < count; i += 2)
        next.push_back(
            vectors[i].shuffle(vectors[i + 1], lanes, [&](int64_t lane) {
              int64_t piece = 2 * (lane % span / unit) + parity;
              return piece / count * lanes + lane / span * span +
                     piece % count * unit + lane % unit;
            }));
    vectors = next;
  }
  return vectors;
}

SmallVector<Lanes> red::transposeSquare(ArrayRef<Lanes> rows) {
  // First the elements move within blocks, and then whole blocks move.
  auto size = static_cast<int64_t>(rows.size());
  int64_t block = std::min(size, kBlockBits / rows.front().getBits());
  SmallVector<SmallVector<Lanes>> byPlaceInBlock(block);
  for (int64_t first = 0; first < size; first += block)
    for (auto [same, vector] : llvm::zip_equal(
             byPlaceInBlock,
             transposePieces(llvm::to_vector(rows.slice(first, block)), 1)))
      same.push_back(vector);
  SmallVector<Lanes> columns(size);
  for (auto [place, same] : llvm::enumerate(byPlaceInBlock))
    for (auto [number, vector] : llvm::enumerate(transposePieces(same, block)))
      columns[number * block + place] = vector;
  return columns;
}

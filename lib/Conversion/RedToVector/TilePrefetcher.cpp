#include "TilePrefetcher.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

/// The notes of all inputs together. A tile with more loads than this would not
/// stay in the cache anyway.
static constexpr int64_t kMostNotes = 1 << 14;
static constexpr int64_t kFractions = 256;

TilePrefetcher::TilePrefetcher(Emitter &emitter, Operands &operands,
                               ArrayRef<Index> strides, int64_t lanes,
                               double turns, Offsets toNextTile)
    : emitter(emitter), prefetcher(emitter, operands), strides(strides),
      lanes(lanes), rate(static_cast<int64_t>(std::ceil(kFractions / turns))),
      toNextTile(std::move(toNextTile)),
      latest(emitter.allocateOnStack(emitter.getI64Type(), 1)),
      cursor(emitter.allocateOnStack(emitter.getI64Type(), 1)) {
  auto inputs = static_cast<int64_t>(operands.getNumInputs());
  for (int64_t input = 0; input < inputs; ++input) {
    notes.push_back(
        emitter.allocateOnStack(emitter.getI64Type(), kMostNotes / inputs));
    // A tile of padding alone loads nothing, and prefetches at this note.
    emitter.storeIndex(0, notes.back(), 0);
  }
  emitter.storeIndex(0, latest, 0);
  emitter.storeIndex(0, cursor, 0);
}

void TilePrefetcher::noteLoad(const Offsets &offsets) const {
  Index number = min(emitter.loadIndex(latest, 0) + 1,
                     kMostNotes / static_cast<int64_t>(notes.size()) - 1);
  emitter.storeIndex(number, latest, 0);
  for (auto [input, own] : llvm::enumerate(notes))
    emitter.storeIndex(offsets[input] + toNextTile[input], own, number);
}

void TilePrefetcher::takeTurn() const {
  Index next = emitter.loadIndex(cursor, 0) + rate;
  emitter.storeIndex(next, cursor, 0);
  Index number = min(next / kFractions, emitter.loadIndex(latest, 0));
  for (auto [input, own] : llvm::enumerate(notes))
    prefetcher.fetch(input, emitter.loadIndex(own, number), strides[input],
                     lanes);
}

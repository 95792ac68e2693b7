#include "EarlyExit.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

/// Slices are cut into parts only if they are few.
static constexpr int64_t kWords = 64;

Condition red::areDecided(Emitter &emitter, const CombinerSet &combiners,
                          const StateArray &states, Index count,
                          int64_t lanes) {
  Type i32 = emitter.getI32Type();
  Index open = emitter.loopIndex(0, count, lanes, 0, [&](Index i, Index seen) {
    Lanes exists = Lanes::tailMask(emitter, i32, lanes, count - i);
    Lanes isOpen = exists & ~combiners.isDecided(states.load(i, lanes));
    return select(holdsInAnyLane(isOpen), 1, seen);
  });
  return open == 0;
}

DecidedParts::DecidedParts(Emitter &emitter, Index parts)
    : emitter(emitter), parts(parts),
      words(emitter.allocateOnStack(emitter.getI64Type(), kWords)) {
  emitter.when(parts > 1, [&] {
    emitter.store(Lanes::number(emitter, emitter.getI64Type(), kWords, -1),
                  words, 0);
  });
}

void DecidedParts::announce(Index strip, Index part) const {
  memref::AtomicRMWOp::create(
      emitter, arith::AtomicRMWKind::assign,
      Lanes::index(emitter, emitter.getI64Type(), 1, strip * parts + part),
      words, (strip % kWords).get(emitter));
}

Condition DecidedParts::hasEarlier(Index strip, Index part) const {
  Index task = emitter.chooseIndex(
      part == 0, [] { return Index(-1); },
      [&] {
        // `memref` has no atomic load.
        Lanes word(emitter,
                   memref::AtomicRMWOp::create(
                       emitter, arith::AtomicRMWKind::ori,
                       Lanes::number(emitter, emitter.getI64Type(), 1, 0),
                       words, (strip % kWords).get(emitter)));
        return emitter.toIndex(word);
      });
  return task >= strip * parts && task < strip * parts + part;
}

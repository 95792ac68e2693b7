#include "Prefetcher.h"

#include "red/Schedule/Cpu/CpuThresholds.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

/// Lines come only as far as L2. On Zen 4, a prefetch into L1 slows a read of
/// memory by up to 40%, which outweighs the 5% that it gains on Zen 5.
static constexpr uint32_t kIntoL2 = 2;

static void fetchLines(Emitter &emitter, Value buffer, Index offset,
                       Index stride, int64_t count) {
  if (stride.is(0))
    return;
  for (int64_t i = 0; i < count; i += countPerLine(8 * getElementBytes(buffer)))
    memref::PrefetchOp::create(emitter, buffer,
                               (offset + stride * i).get(emitter),
                               /*isWrite=*/false, kIntoL2,
                               /*isDataCache=*/true);
}

Prefetcher::Prefetcher(Emitter &emitter, Operands &operands, int64_t bytes,
                       Offsets toNextStrip)
    : emitter(emitter), operands(operands),
      distance(bytes * 8 / operands.getBits(0)),
      toNextStrip(std::move(toNextStrip)) {}

void Prefetcher::fetch(size_t operand, Index offset, Index stride,
                       int64_t count) const {
  if (operands.isLoaded(operand))
    fetchLines(emitter, operands.getBuffer(operand), offset, stride, count);
}

void Prefetcher::fetchGathered(Access access) const {
  auto fetchRow = [&](size_t table, const Access &row) {
    fetchLines(emitter, operands.getBuffer(table), row.offsets[table],
               row.strides[table], row.lanes);
  };
  access.onGatheredRow = fetchRow;
  // The terms are unused, so only the loads of the indices remain.
  operands.read(access);
}

void Prefetcher::fetch(const Access &access) const {
  if (!isOn())
    return;
  for (size_t input = 0; input < operands.getNumInputs(); ++input)
    fetch(input, access.offsets[input], access.strides[input], access.lanes);
}

void Prefetcher::fetchAhead(const Access &access) const {
  if (isOn())
    fetch({advance(access.offsets, access.strides, distance), access.strides,
           access.lanes});
}

void Prefetcher::fetchNextStrip(const Access &access) const {
  for (auto [input, later] : llvm::enumerate(toNextStrip))
    if (!later.is(0))
      fetch(input, access.offsets[input] + later, 1, access.lanes);
}

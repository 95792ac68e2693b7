#include "Strategies.h"

#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

int64_t CpuReduction::getColumnLanes() const {
  // Two registers take a whole cache line of 32-bit elements with AVX2. But
  // there LLVM would pack the masks of two comparisons into one, and back.
  bool compares = combiners.getTraits().needsAscendingSteps && sizes.bits < 512;
  return std::min((compares ? 1 : 2) * sizes.native, kMaxLanes);
}

void CpuReduction::prefetch(const Offsets &first, ArrayRef<Index> strides,
                            int64_t count) const {
  for (size_t input = 0; input < operands.getNumInputs(); ++input) {
    if (strides[input].is(0))
      continue;
    int64_t perLine = countPerLine(operands.getBits(input));
    for (int64_t element = 0; element < count; element += perLine)
      operands.prefetch(input, first[input] + strides[input] * element);
  }
}

Offsets CpuReduction::getPrefetchOffsets(const Group &along,
                                         const Group &next) const {
  int64_t distance = getPrefetchDistance();
  Offsets ahead(operands.getNumInputs());
  if (distance == 0)
    return ahead;
  Condition hasGaps =
      along.extent < 2 * distance && next.strides.front() > 2 * along.extent;
  ahead = advance(ahead, along.strides, select(hasGaps, 0, distance));
  return advance(ahead, next.strides,
                 select(hasGaps, ceilDiv(distance, max(along.extent, 1)), 0));
}

void CpuReduction::prefetchRun(const Offsets &first, Index count) const {
  int64_t distance = getPrefetchDistance();
  if (distance == 0)
    return;
  Offsets unit(first.size(), 1);
  emitter.loop(0, count, countPerLine(operands.getBits(0)), [&](Index element) {
    prefetch(advance(first, unit, element + distance), unit, 1);
  });
}

Tile CpuReduction::skipSlabs(const Tile &tile, Index slabs) const {
  Tile later = tile;
  if (layout.kept.size() > 1)
    later.first = locate(tile.first, getSlabs(), slabs);
  if (tile.results)
    later.results = tile.results->from(slabs * tile.width);
  if (!tile.room.is(0))
    later.room = tile.room - slabs * tile.width;
  return later;
}

void CpuReduction::deliver(const Tile &tile, const State &state, Index at,
                           std::optional<Index> valid) const {
  State placed = combiners.advance(state, tile.first.position);
  if (!tile.atOnce)
    return tile.results->store(placed, at);
  ArrayRef<Index> strides = getKept().strides;
  int64_t lanes = placed.front().front().size();
  Access access{advance(tile.first.offsets, strides, at), strides, lanes,
                valid};
  if (valid && !tile.room.is(0))
    access.maySpill = at + lanes <= tile.room;
  Index elements = describe(version).extent == ExtentMeaning::PackedLength
                       ? version.getExtent()
                       : tile.length;
  if (Value needsStates = tile.atOnce->needsStates) {
    Lanes isDoubtful = combiners.isDoubtful(placed, elements, {false, false});
    emitter.when(tile.atOnce->keepsStates || holdsInAnyLane(isDoubtful), [&] {
      tile.results->store(placed, at);
      emitter.store(Lanes::number(emitter, emitter.getI8Type(), 1, 1),
                    needsStates, 0);
    });
  }
  write(access, combiners.finish(placed, elements));
}

void CpuReduction::write(const Access &access, const Fields &results) const {
  // A store that misses holds up all later ones. Late inputs lie like outputs.
  size_t end = version.getPrefetch() != 0 ? access.offsets.size() : 0;
  for (size_t operand = operands.getNumInputs(); operand < end; ++operand) {
    Index stride = access.strides[operand];
    if (stride.is(0))
      continue;
    int64_t perLine = countPerLine(operands.getBits(operand));
    Index later =
        access.offsets[operand] + stride * (kResultPrefetchLines * perLine);
    for (int64_t lane = 0; lane < access.lanes; lane += perLine)
      operands.prefetch(operand, later + stride * lane);
  }
  operands.write(access, results);
}

State CpuReduction::mergeSome(const State &left, const State &right,
                              Index distance, Index count) const {
  State merged = combiners.merge(left, combiners.advance(right, distance));
  Lanes isMerged = Lanes::tailMask(emitter, emitter.getI32Type(),
                                   left.front().front().size(), count);
  return zipFields(merged, left,
                   [&](Lanes a, Lanes b) { return select(isMerged, a, b); });
}

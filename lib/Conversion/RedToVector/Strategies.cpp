#include "Strategies.h"

using namespace mlir;
using namespace mlir::red;

void red::emitTiles(const CpuReduction &reduction, const Tile &tile,
                    Index slabs) {
  // In ascending order, so that each slab overwrites the padding of the last.
  auto forEachSlab = [&](EmitTile emit) {
    reduction.emitter.loop(slabs, [&](Index slab) {
      Tile own = reduction.skipSlabs(tile, slab);
      if (reduction.version.getAcrossSegments())
        emitAcrossSegments(reduction, own, emit);
      else
        emit(reduction, own);
    });
  };
  switch (reduction.version.getStrategy()) {
  case CpuStrategy::PackedRows:
    return forEachSlab(emitPackedRows);
  case CpuStrategy::TransposedRows:
    return forEachSlab(emitTransposedRows);
  case CpuStrategy::ShortRows:
    return forEachSlab(emitShortRows);
  case CpuStrategy::Rows:
    return forEachSlab(emitRows);
  case CpuStrategy::LongRows:
    return forEachSlab(emitLongRows);
  case CpuStrategy::PackedColumns:
    return emitPackedColumns(reduction, tile, slabs);
  case CpuStrategy::Columns:
    return forEachSlab(emitColumns);
  case CpuStrategy::NarrowColumns:
    return forEachSlab(emitNarrowColumns);
  }
}

int64_t CpuReduction::getColumnLanes() const {
  // Two registers take a whole cache line of 32-bit elements with AVX2. But
  // there LLVM would pack the masks of two comparisons into one, and back.
  bool compares = combiners.getTraits().needsAscendingSteps && sizes.bits < 512;
  return std::min((compares ? 1 : 2) * sizes.native, kMaxLanes);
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
  Index elements = version.getMinLength() != 0 &&
                           version.getMinLength() == version.getMaxLength()
                       ? version.getMaxLength()
                       : tile.length;
  if (Value needsStates = tile.atOnce->needsStates) {
    Lanes isDoubtful = combiners.isDoubtful(placed, elements, {false, false});
    emitter.when(tile.atOnce->keepsStates || holdsInAnyLane(isDoubtful), [&] {
      tile.results->store(placed, at);
      emitter.store(Lanes::number(emitter, emitter.getI8Type(), 1, 1),
                    needsStates, 0);
    });
  }
  operands.write(access, combiners.finish(placed, elements));
}

State CpuReduction::mergeSome(const State &left, const State &right,
                              Index distance, Index count) const {
  State merged = combiners.merge(left, combiners.advance(right, distance));
  Lanes isMerged = Lanes::tailMask(emitter, emitter.getI32Type(),
                                   left.front().front().size(), count);
  return zipFields(merged, left,
                   [&](Lanes a, Lanes b) { return select(isMerged, a, b); });
}

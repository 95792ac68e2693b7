// Prefetches the next tile of an op with windows, all through the present one.
//
// A tile reads memory only at its start, and then computes for several times as
// long. Prefetches beside its loads would leave memory idle for most of the
// time. So it notes where it has loaded, and each turn of each of its loops
// prefetches at one of those places, moved on to the next tile.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_TILEPREFETCHER_H
#define RED_LIB_CONVERSION_REDTOVECTOR_TILEPREFETCHER_H

#include "Prefetcher.h"

namespace mlir::red {

class TilePrefetcher {
public:
  /// Each load takes so many `lanes`, which lie `strides` apart. For each load,
  /// all loops of the tile together take so many `turns`, at least one.
  TilePrefetcher(Emitter &emitter, Operands &operands, ArrayRef<Index> strides,
                 int64_t lanes, double turns, Offsets toNextTile);

  void noteLoad(const Offsets &offsets) const;
  /// Emits one prefetch. Call it in each loop of the tile, and in a loop of
  /// loads after `noteLoad`.
  void takeTurn() const;

private:
  Emitter &emitter;
  Prefetcher prefetcher;
  ArrayRef<Index> strides;
  int64_t lanes;
  /// What a turn adds to the cursor, in fractions of a load.
  int64_t rate;
  Offsets toNextTile;
  /// For each input, where it was loaded.
  SmallVector<Value> notes;
  /// The number of the latest note, and that of the one to prefetch next.
  Value latest;
  Value cursor;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_TILEPREFETCHER_H

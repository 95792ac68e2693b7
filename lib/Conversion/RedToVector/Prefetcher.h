// Every prefetch of a CPU kernel comes from here. A kernel prefetches beside
// its loads, a line at a time, since a burst of prefetches would stall the
// core.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_PREFETCHER_H
#define RED_LIB_CONVERSION_REDTOVECTOR_PREFETCHER_H

#include "Conversion/Common/Operands.h"

namespace mlir::red {

/// Emits prefetches for the operands of one op. A prefetch never faults, so it
/// may name elements past the end of a buffer.
class Prefetcher {
public:
  /// `bytes` is the `prefetch` of a version. A step of a staged op may also get
  /// `toNextStrip`: for each input, how far on the next strip lies, or 0.
  Prefetcher(Emitter &emitter, Operands &operands, int64_t bytes = 0,
             Offsets toNextStrip = {});

  bool isOn() const { return distance != 0; }
  /// How far ahead to prefetch, in elements of the first input.
  int64_t getDistance() const { return distance; }

  /// Fetches `count` elements of one operand, which lie `stride` apart.
  void fetch(size_t operand, Index offset, Index stride, int64_t count) const;
  /// Fetches what `access` would read of the inputs, if prefetching is on.
  void fetch(const Access &access) const;
  /// Fetches the rows that the gathers of `access` would read. That loads their
  /// indices, so `access` must lie within those.
  void fetchGathered(Access access) const;
  /// `fetch` for the elements that lie `getDistance()` further on.
  void fetchAhead(const Access &access) const;
  /// Fetches the elements of the next strip that are at the same place in it as
  /// `access` is in this strip.
  void fetchNextStrip(const Access &access) const;

private:
  Emitter &emitter;
  Operands &operands;
  int64_t distance;
  Offsets toNextStrip;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_PREFETCHER_H

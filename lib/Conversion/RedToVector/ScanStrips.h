// Scans one part of one strip, in vectors. There are two ways to fill them.
//
// *Along* a slice, a vector holds packets, whose lanes merge by shuffles. That
// is the way of rows, and of columns that are too few to fill a vector.
//
// *Across* columns, each lane has a slice of its own, and the strip is read row
// by row.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_SCANSTRIPS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_SCANSTRIPS_H

#include "Conversion/Common/Scan.h"
#include "Prefetcher.h"
#include "red/Schedule/Cpu/ScanGrid.h"

namespace mlir::red {

struct ScanPart {
  /// Where the scan of the strip's first slice starts.
  Offsets first;
  Index width;
  /// The part's elements in each slice. They begin where a leaf does.
  Span elements;
  /// Whether the same task will next scan the rows that follow in memory.
  Condition hasNextRows = false;
};

class StripScanner {
public:
  /// Construct it outside the tasks, since it decides on streaming for all.
  StripScanner(Scanner &scanner, const Core &core, const ScanGrid &grid);

  /// The states that a strip of so many slices has. Across columns, its last
  /// vector may overlap the one before, and the slices in both then have two.
  Index countSlots(Index width) const;

  /// Writes the results of `part`. Unless that starts its slices, `getCarries`
  /// gives a carry for each slot. The task must end with `finishStreaming`.
  void scan(const ScanPart &part, function_ref<StateArray()> getCarries);
  /// Finds just the state of each leaf of `part`, which has only whole ones.
  /// Those of one leaf go to `totals`, `pitch` after those of the leaf before.
  void addUp(const ScanPart &part, const StateArray &totals, Index pitch);

  /// Whether the results bypass the caches.
  Condition isStreamed = false;

private:
  /// What a packet takes in, as far as its position says that each exists.
  struct Prefixes {
    State ofRun;
    State ofLeaf;
    State carry;
  };

  Condition canStream() const;
  void prefetch(const Access &access, Index positionsAhead) const;
  void store(size_t output, Access access, Lanes value);
  void write(const Access &access, const State &carry);

  Access accessAlong(const Offsets &first, Index position, int64_t lanes) const;
  State scanWithinPackets(State states) const;
  State scanPackets(const Access &access, Index position,
                    const Prefixes &prefixes);
  State scanLeaf(const Offsets &first, Span elements, const State &carry,
                 Condition maySpill);
  State addUpLeaf(const Offsets &first, Index begin);

  void forEachVector(const ScanPart &part, Index position,
                     function_ref<void(const Access &, Index slot)> step) const;
  void scanAcross(const ScanPart &part, function_ref<StateArray()> getCarries);
  void addUpAcross(const ScanPart &part, const StateArray &totals, Index pitch);

  Scanner &scanner;
  Emitter &emitter;
  const Core &core;
  const ScanGrid &grid;
  Prefetcher prefetcher;
  /// The elements that one step takes along a slice: a few packets.
  int64_t stepAlong;
  int64_t streamedBytes;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_SCANSTRIPS_H

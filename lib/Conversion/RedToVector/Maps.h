// The part of a map that the steps of a staged op use too.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_MAPS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_MAPS_H

#include "Conversion/Common/CallingConvention.h"
#include "red/Schedule/Cpu/CpuTarget.h"

namespace mlir::red {

struct MapOptions {
  /// Whether the results should bypass the caches.
  Condition isLarge;
  /// What the Prefetcher needs to fetch the next strip of a staged op.
  Offsets toNextStrip;
  /// Whether an output is an input too, so that no point may be written twice.
  bool isInPlace = false;
  /// Whether several short rows are computed at once. That is up to twice as
  /// fast, but compiles the body once more.
  bool groupsShortRows = false;
};

/// Writes `rows` runs of `width` points from `first` on, along the last two
/// kept groups of the map `core`. The task must end with `finishStreaming`.
void emitMapBlock(Emitter &emitter, const Core &core, const CpuTarget &target,
                  const MapOptions &options, const Offsets &first, Index rows,
                  Index width);

/// One of the two maps of `emitMapsTogether`.
struct MapBlock {
  const Core &core;
  MapOptions options;
  Offsets first;
};

/// Runs two maps in one loop, and streams the results of the first, whose rows
/// must be dense and at least a cache line long. Each point of it is read
/// before `other` writes the same point.
void emitMapsTogether(Emitter &emitter, const CpuTarget &target,
                      const MapBlock &streamed, const MapBlock &other,
                      Index rows, Index width);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_MAPS_H

// A CPU's flags of overflow and underflow, which stay up until they are
// cleared.
//
// A sum is NaN if an element is, and a sum of squares is 0 if all elements are.
// Such totals look just like those that have left the range. The flags tell
// them apart at no cost to the loops, so that they need not be read a second
// time.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_RANGEFLAGS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_RANGEFLAGS_H

#include "red/Combiner/CombinerSet.h"
#include "red/Schedule/Cpu/CpuTarget.h"

namespace mlir::red {

/// Its methods emit nothing if the target has no flags, or the kernel no use
/// for them.
class RangeFlags {
public:
  /// Before the tasks start.
  RangeFlags(Emitter &emitter, const CpuTarget &target,
             const CombinerSet &combiners);
  /// For a scan, which can also mind the flag of invalid operations.
  RangeFlags(Emitter &emitter, const CpuTarget &target, bool areNeeded,
             bool mindsInvalid);

  /// Before a strip is reduced.
  void clear() const;
  /// What this thread has raised since then.
  RaisedFlags read() const;
  /// Leaves those for the task that merges the parts of a slice.
  void share() const;
  /// What this thread has raised, or any has shared.
  RaisedFlags readShared() const;

private:
  /// The register, as it is once all earlier stores are done.
  Lanes take(int64_t bitsToClear) const;
  RaisedFlags decode(Lanes word) const;

  Emitter &emitter;
  int64_t overflowBit;
  int64_t underflowBit;
  /// 0 if the kernel does not mind it. Any comparison with a NaN may raise it.
  int64_t invalidBit;
  /// One `i32`. Null if the flags are not used.
  Value shared;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_RANGEFLAGS_H

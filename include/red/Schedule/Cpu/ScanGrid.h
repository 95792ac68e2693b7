// How the threads of a CPU share the work of a scan.

#ifndef RED_SCHEDULE_CPU_SCANGRID_H
#define RED_SCHEDULE_CPU_SCANGRID_H

#include "red/Order/Order.h"
#include "red/Schedule/Cpu/CpuTarget.h"
#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// The columns that one step across them takes.
inline constexpr int64_t kScannedColumns = 16;
/// A slice of a constant length up to this is scanned in one step, with no
/// loop.
inline constexpr int64_t kLongestOneStepScan = 2 * kScanPacket;

struct ScanGrid {
  ScanGrid(StridedOp op, const Layout &layout, const CpuTarget &target,
           Index threads);

  /// The slices of strip `number` along the last kept group. The last strip
  /// takes those that would not fill a vector.
  Span getColumns(Index number) const;

  Index columns;
  /// Whether lanes lie across columns, and not along one slice.
  Condition isAcross = false;
  /// A bound on the states of a strip, for any layout.
  int64_t mostSlots;
  /// The slices in a strip, which is one row or neighbouring columns. The last
  /// kept group is cut into `stripsAcross` of them.
  Index width;
  Index stripsAcross;
  Index strips;
  Index stripsPerTask;
  /// If the strips are too few for the threads, those *share* each of them. It
  /// is then cut into parts, each of whole leaves. Otherwise it is one part.
  Condition isShared = false;
  Index partLength;
  Index parts;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_SCANGRID_H

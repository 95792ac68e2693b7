// The body of a CPU core function.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_TASKS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_TASKS_H

#include "Conversion/Common/CallingConvention.h"
#include "red/Schedule/Cpu/CpuSchedule.h"

namespace mlir::red {

/// Emits the tasks of a TaskGrid, and the merge of their parts.
void emitTasks(Emitter &emitter, const Core &core, const CpuTarget &target);

/// The workspace of a staged op, whose parts' states take `stateBytes` of it.
Index countStagedBytes(StridedOp op, const TaskGrid &grid, Index stateBytes);
void emitStagedTasks(Emitter &emitter, const Core &core,
                     const CpuTarget &target);

void emitInOrderTasks(Emitter &emitter, const Core &core,
                      const CpuTarget &target);

Index countContractionBytes(StridedOp op, const Layout &layout,
                            const CpuTarget &target, Index threads);
void emitContractionTasks(Emitter &emitter, const Core &core,
                          const CpuTarget &target);

Index countScanBytes(StridedOp op, const Layout &layout,
                     const CpuTarget &target, Index threads);
void emitScanTasks(Emitter &emitter, const Core &core, const CpuTarget &target);

Index countWindowBytes(StridedOp op, const Layout &layout,
                       const CpuTarget &target, Index threads);
void emitWindowTasks(Emitter &emitter, const Core &core,
                     const CpuTarget &target);

Index countGroupBytes(StridedOp op, const Layout &layout,
                      const CpuTarget &target, Index threads);
/// Gives a RedStatus.
Index emitGroupTasks(Emitter &emitter, const Core &core,
                     const CpuTarget &target);

void emitMapTasks(Emitter &emitter, const Core &core, const CpuTarget &target);

Index countSortBytes(StridedOp op, const Layout &layout, Index threads);
void emitSortTasks(Emitter &emitter, const Core &core, const CpuTarget &target);

/// `backend` sorts the keys of large windows.
Index countSelectionBytes(StridedOp op, const Layout &layout, Index threads,
                          Backend &backend);
void emitSelectionTasks(Emitter &emitter, const Core &core,
                        const CpuTarget &target, Backend &backend);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_TASKS_H

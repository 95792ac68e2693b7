// Chooses CPU schedules.

#ifndef RED_SCHEDULE_TILECPU_H
#define RED_SCHEDULE_TILECPU_H

#include "red/Passes.h"

namespace mlir::red {

/// Gives a schedule to each reduction under `root` that has none.
LogicalResult tileForCpu(Operation *root, const RedTileCpuOptions &options);

} // namespace mlir::red

#endif // RED_SCHEDULE_TILECPU_H

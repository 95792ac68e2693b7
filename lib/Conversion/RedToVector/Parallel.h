// Hands tasks to threads.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_PARALLEL_H
#define RED_LIB_CONVERSION_REDTOVECTOR_PARALLEL_H

#include "red/Support/Emitter.h"

namespace mlir::red {

/// Runs `body`, as a function called `name`, on each number below `count`. Only
/// a core function itself can hold this.
void runTasks(Emitter &emitter, const Twine &name, Index count,
              Condition isWorthThreads, function_ref<void(Index)> body);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_PARALLEL_H

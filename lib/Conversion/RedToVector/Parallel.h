// Hands tasks to threads.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_PARALLEL_H
#define RED_LIB_CONVERSION_REDTOVECTOR_PARALLEL_H

#include "red/Support/Emitter.h"

namespace mlir::red {

/// Runs `body`, as a function called `name`, on each number below `count`. Only
/// a core function itself can hold this.
void runTasks(Emitter &emitter, const Twine &name, Index count,
              Condition isWorthThreads, function_ref<void(Index)> body);

/// Share number `which` of `total` things. Their sizes differ by at most 1.
Span getShare(Index total, Index shares, Index which);

/// Cuts `count` things into enough shares to keep the `threads` busy, and runs
/// `body` on each share as a task.
void runShares(Emitter &emitter, const Twine &name, Index count, Index threads,
               function_ref<void(Span)> body);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_PARALLEL_H

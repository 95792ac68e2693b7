// What compiled code calls for its threads and its failures. Usable from C.

#ifndef RED_RUNTIME_RUNTIME_H
#define RED_RUNTIME_RUNTIME_H

#include "red/Runtime/Types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// How many threads to use. `requested` is 0 for all that the process may use,
/// by its CPU affinity and cgroup quota. RED_NUM_THREADS caps either.
int64_t redGetThreadCount(int64_t requested);

/// Runs `tasks` tasks on up to `threads` threads.
void redParallelFor(RedContext *context, int64_t threads, int64_t tasks,
                    RedTaskRange run, void *closure);

/// Runs `body` with the floating-point mode and the stack that a task has.
void redRunIsolated(void (*body)(void *closure), void *closure);

/// Ends the current call of an entry with `status`. Outside one, prints the
/// cause and exits with status 1.
void redFail(int32_t status);

#ifdef __cplusplus
}
#endif

#endif // RED_RUNTIME_RUNTIME_H

// What compiled code and its host agree on. Usable from C.

#ifndef RED_RUNTIME_RUNTIME_H
#define RED_RUNTIME_RUNTIME_H

#include <stdint.h> // NOLINT(modernize-deprecated-headers)

#ifdef __cplusplus
extern "C" {
#endif

/// What a reduction's core function returns, as an `int32_t`.
enum RedStatus { // NOLINT(performance-enum-size)
  RedSuccess = 0,
  RedEmptySlice = 1,
  RedPositionOverflow = 2,
  RedOutOfMemory = 3,
  RedWorkspaceTooSmall = 4,
  RedNoGpu = 5,
  RedGpuError = 6,
};

/// The cause of a status, as a phrase. Null for a number that is none.
static inline const char *redDescribeStatus(int32_t status) {
  switch (status) {
  case RedSuccess:
    return "success";
  case RedEmptySlice:
    return "argreduce of an empty slice: a reduced extent is 0";
  case RedPositionOverflow:
    return "argreduce result type is too narrow for the last position";
  case RedOutOfMemory:
    return "out of memory";
  case RedWorkspaceTooSmall:
    return "the workspace is too small for these extents";
  case RedNoGpu:
    return "no GPU";
  case RedGpuError:
    return "a CUDA call failed";
  default:
    return 0; // NOLINT(modernize-use-nullptr)
  }
}

/// Runs the tasks from `begin` up to `end`.
typedef void (*RedTaskRange)(void *closure, int64_t begin, int64_t end);

/// Where a core runs its work. A null context stands for OpenMP's threads and
/// the calling thread's GPU stream.
typedef struct RedContext {
  /// A host's own thread pool, or null. Must run each of `tasks` tasks once,
  /// and return when all have ended.
  void (*parallelFor)(struct RedContext *context, int64_t threads,
                      int64_t tasks, RedTaskRange run, void *closure);
  /// A `CUstream`.
  void *stream;
} RedContext;

/// How many threads to use. `requested` is 0 for all that the process may use,
/// by its CPU affinity and cgroup quota. RED_NUM_THREADS caps either.
int64_t redGetThreadCount(int64_t requested);

/// Runs `tasks` tasks on up to `threads` threads.
void redParallelFor(RedContext *context, int64_t threads, int64_t tasks,
                    RedTaskRange run, void *closure);

/// Prints the cause of `status` and exits with status 1.
void redFail(int32_t status);

#ifdef __cplusplus
}
#endif

#endif // RED_RUNTIME_RUNTIME_H

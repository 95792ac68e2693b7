// The GPU half of the runtime library. Usable from C.
//
// Calls work in the calling thread's CUDA context, or else in the primary one
// of device 0. The first that fails leaves a status with its thread, and later
// ones do nothing, but for freeing, until `redGpuTakeStatus` has taken it.

#ifndef RED_RUNTIME_GPU_H
#define RED_RUNTIME_GPU_H

#include "red/Runtime/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Sets the `CUstream` of this thread's calls. At first it is the default one.
void redGpuSetStream(void *stream);
void *redGpuGetStream(void);

/// Makes this thread work on device `ordinal`, if it does not yet. The answer
/// is for `redGpuLeaveDevice`, which undoes that.
void *redGpuEnterDevice(int32_t ordinal);
void redGpuLeaveDevice(void *previous);
/// The ordinal of the device that this thread works on.
int32_t redGpuGetDevice(void);
/// The lowest compute capability of any device, such as 90 for sm_90.
int32_t redGpuFindOldestChip(void);

/// Memory that the stream may use from now on. Null for 0 bytes.
void *redGpuAllocate(int64_t bytes);
/// Gives memory back once the stream gets here. Other streams reuse it safely.
void redGpuFree(void *memory);
/// Waits for the stream.
void redGpuWait(void);
/// Waits for all streams of the device.
void redGpuWaitForDevice(void);
/// Copies in any direction, and waits for the stream.
void redGpuCopy(void *target, const void *source, int64_t bytes);

/// `count` counters of 32 bits for the next launch on the stream. They are 0,
/// and it must leave them so. They are the stream's own, which saves clearing
/// them, or else those at `spare`.
void *redGpuTakeCounters(void *spare, int64_t count);

/// Launches kernel `name` of `image` without waiting. `library` and `kernel`
/// cache the driver's handles, and start as null. `words` has the three extents
/// of the grid and of a block, and then a word for each parameter.
void redGpuLaunch(const void *image, const char *name, void **library,
                  void **kernel, int64_t *words, int64_t parameters);

/// Returns this thread's RedStatus, and resets it.
int32_t redGpuTakeStatus(void);
/// The cause of this thread's last RedNoGpu or RedGpuError.
const char *redGpuDescribeFailure(void);

#ifdef __cplusplus
}
#endif

#endif // RED_RUNTIME_GPU_H

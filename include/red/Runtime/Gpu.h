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

struct RedEntry;

/// Sets the `CUstream` of this thread's calls. At first it is the default one.
void redGpuSetStream(void *stream);
void *redGpuGetStream(void);

/// Makes this thread work on device `ordinal`, if it does not yet. The answer
/// is for `redGpuLeaveDevice`, which undoes that.
void *redGpuEnterDevice(int32_t ordinal);
void redGpuLeaveDevice(void *previous);
/// The ordinal of the device that this thread works on.
int32_t redGpuGetDevice(void);
/// The ordinal of the device that has `memory`, or else `redGpuGetDevice()`.
/// This never fails.
int32_t redGpuFindDevice(const void *memory);
/// The lowest compute capability of any device, such as 90 for sm_90.
int32_t redGpuFindOldestChip(void);

/// Memory that the stream may use from now on. Null for 0 bytes.
void *redGpuAllocate(int64_t bytes);
/// Gives memory back once the stream gets here. Other streams reuse it safely.
/// On a device without memory pools, this waits for the stream.
void redGpuFree(void *memory);
/// Memory that belongs to no stream. It costs more, and suits an array that
/// other code may use on streams which its owner never learns of.
void *redGpuAllocatePlain(int64_t bytes);
/// Frees such memory of device `ordinal`, and leaves it to the driver to wait
/// for the work that uses it. A finalizer may call this at any time: it ends no
/// capture, and neither reads nor sets this thread's status.
void redGpuFreePlain(void *memory, int32_t ordinal);
/// Whether the stream's work goes into a graph, and so cannot be waited for.
int32_t redGpuIsCapturing(void);
/// Waits for the stream.
void redGpuWait(void);
/// Waits for all streams of the device. That spoils any capture on it.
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

/// Like `redGpuLaunch`, for a kernel whose blocks wait for one another. The
/// blocks along x are a *crew*, and are sure to run at the same time. The
/// grid's y is cut down to the crews that the device can hold, so the kernel
/// must loop over the rest. If the device cannot hold even one, nothing is
/// launched. That is no failure: the caller asks `redGpuHasRefusedCrews`, and
/// does the work in another way.
void redGpuLaunchCrews(const void *image, const char *name, void **library,
                       void **kernel, int64_t *words, int64_t parameters);
/// Whether this thread's last such launch was refused.
int32_t redGpuHasRefusedCrews(void);

/// Unloads the CUDA or OpenCL kernels that a module has launched, given its
/// table of entries, none of which may be called again. Returns 0 if some have
/// to stay because a CUDA graph has them. This thread's status does not change.
int32_t redGpuUnload(const struct RedEntry *entries, int64_t count);

/// Returns this thread's RedStatus, and resets it.
int32_t redGpuTakeStatus(void);
/// The cause of this thread's last RedNoGpu or RedGpuError.
const char *redGpuDescribeFailure(void);

#ifdef __cplusplus
}
#endif

#endif // RED_RUNTIME_GPU_H

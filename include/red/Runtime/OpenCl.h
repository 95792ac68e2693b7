// The OpenCL part of the runtime library. Usable from C, without OpenCL's
// headers. Failures are taken with `redGpuTakeStatus`, as for CUDA.
//
// A `cl_mem` has no address, so each gets a made-up one. It stands wherever a
// device pointer does, and offsets may be added to it, but the host must not
// read or write there.

#ifndef RED_RUNTIME_OPENCL_H
#define RED_RUNTIME_OPENCL_H

#include "red/Runtime/Gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The address of no buffer, which unlike null may have an offset added.
#define RED_OPENCL_NO_MEMORY (INT64_C(1) << 62)

/// Sets the `cl_command_queue` of this thread's calls, and with it the context
/// and the device. It must be in order. Null, as at first, is for the runtime's
/// own: on the device that RED_OPENCL_DEVICE names, or else the first GPU, or
/// else the first device.
void redOpenClSetQueue(void *queue);
void *redOpenClGetQueue(void);

/// What the options of `--red-to-opencl` should say for that device.
typedef struct RedOpenClLimits {
  int64_t groupSize;
  int64_t localMemory;
  int64_t hasDoubles;
} RedOpenClLimits;
void redOpenClGetLimits(RedOpenClLimits *limits);

/// The address of a new buffer. Null for 0 bytes.
void *redOpenClAllocate(int64_t bytes);
/// The same for a host's own `cl_mem`, which this retains.
void *redOpenClAdopt(void *buffer);
/// The `cl_mem` that `address` is in. It lasts until the address is freed.
void *redOpenClGetBuffer(const void *address);
/// Releases the buffer. It lasts until the work that uses it is done.
void redOpenClFree(void *address);

void redOpenClWait(void);
/// Copies in any direction, and waits for the queue.
void redOpenClCopy(void *target, const void *source, int64_t bytes);

/// As `redGpuLaunch`, for a kernel of `source`. `name` goes on with a colon and
/// a letter for each parameter's word: the bytes of a scalar, `p` or `a` for
/// the address of one element or of an array, or `-` for a word to leave out.
void redOpenClLaunch(const char *source, const char *name, void **programs,
                     void **kernels, int64_t *words, int64_t parameters);

#ifdef __cplusplus
}
#endif

#endif // RED_RUNTIME_OPENCL_H

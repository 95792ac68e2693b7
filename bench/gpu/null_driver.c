// A CUDA driver with one sm_90 that does no work, for what can be measured on
// the host alone.

#include <stddef.h>
#include <stdint.h>

/// If set, it is told of each launch.
void (*onLaunch)(const char *image, const char *name, unsigned gridX,
                 unsigned gridY, unsigned threads, void **parameters);

#define SUCCEED(name)                                                          \
  int name(void) { return 0; }
SUCCEED(cuInit)
SUCCEED(cuGetErrorString)
SUCCEED(cuCtxSetCurrent)
SUCCEED(cuCtxGetId)
SUCCEED(cuCtxSynchronize)
SUCCEED(cuLibraryUnload)
SUCCEED(cuPointerGetAttribute)
SUCCEED(cuMemFree_v2)
SUCCEED(cuThreadExchangeStreamCaptureMode)
SUCCEED(cuMemPoolSetAttribute)
SUCCEED(cuMemFreeAsync)
SUCCEED(cuMemcpyAsync)
SUCCEED(cuMemsetD32Async)
SUCCEED(cuStreamIsCapturing)
SUCCEED(cuStreamGetId)
SUCCEED(cuStreamSynchronize)

#define GIVE(name, Type, value)                                                \
  int name(Type *result) { /* NOLINT(bugprone-macro-parentheses) */            \
    *result = (value);                                                         \
    return 0;                                                                  \
  }
GIVE(cuDeviceGet, int, 0)
GIVE(cuOccupancyMaxActiveBlocksPerMultiprocessor, int, 2)
GIVE(cuDeviceGetCount, int, 1)
GIVE(cuCtxGetDevice, int, 0)
GIVE(cuDevicePrimaryCtxRetain, intptr_t, 1)
GIVE(cuCtxGetCurrent, intptr_t, 1)
GIVE(cuMemPoolCreate, intptr_t, 1)
GIVE(cuMemAlloc_v2, uint64_t, UINT64_C(1) << 40)
GIVE(cuMemAllocFromPoolAsync, uint64_t, UINT64_C(1) << 40)

int cuDeviceGetAttribute(int *value, int attribute) {
  enum {
    Multiprocessors = 16,
    CapabilityMajor = 75,
    HasCooperativeLaunch = 95,
    HasPools = 115
  };
  if (attribute == Multiprocessors)
    *value = 132;
  else if (attribute == CapabilityMajor)
    *value = 9;
  else
    *value = attribute == HasCooperativeLaunch || attribute == HasPools;
  return 0;
}

int cuLibraryLoadData(const char **library, const char *image) {
  *library = image;
  return 0;
}

struct Kernel {
  const char *image;
  const char *name;
};

int cuLibraryGetKernel(struct Kernel **kernel, const char *library,
                       const char *name) {
  enum { MostKernels = 4096, OutOfMemory = 2 };
  static struct Kernel kernels[MostKernels];
  static size_t count;
  if (count == MostKernels)
    return OutOfMemory;
  kernels[count] = (struct Kernel){library, name};
  *kernel = &kernels[count++];
  return 0;
}

int cuKernelGetFunction(struct Kernel **function, struct Kernel *kernel) {
  *function = kernel;
  return 0;
}

int cuLaunchKernel(const struct Kernel *kernel, unsigned gridX, unsigned gridY,
                   unsigned gridZ, unsigned blockX, unsigned blockY,
                   unsigned blockZ, unsigned sharedBytes, void *stream,
                   void **parameters) {
  if (onLaunch)
    onLaunch(kernel->image, kernel->name, gridX, gridY, blockX, parameters);
  return 0;
}

__typeof__(cuLaunchKernel) cuLaunchCooperativeKernel
    __attribute__((alias("cuLaunchKernel")));

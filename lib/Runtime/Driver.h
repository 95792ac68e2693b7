// The part of the CUDA driver API that the runtime uses, declared here so that
// building needs no toolkit. A test compares it with cuda.h.

#ifndef RED_LIB_RUNTIME_DRIVER_H
#define RED_LIB_RUNTIME_DRIVER_H

#include <cstddef>
#include <cstdint>
#include <string>

namespace red::cuda {

/// `CUresult`.
enum Result : uint32_t { // NOLINT(performance-enum-size)
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  StubLibrary = 34,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  InvalidPtx = 218,
  NotFound = 500,
  LaunchFailed = 719,
  TooManyCooperativeBlocks = 720,
  NotSupported = 801,
  ForbiddenInCapture = 900,
};

/// A context, stream, library, kernel or pool.
using Handle = void *;
using Address = unsigned long long;

/// `CUmemPoolProps`, for a pool of device memory.
struct PoolProperties {
  int allocationType = 1;
  int handleTypes = 0;
  int locationType = 1;
  int device = 0;
  unsigned char rest[72] = {};
};
inline constexpr int kPoolReleaseThreshold = 4;
inline constexpr int kMultiprocessors = 16;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr int kHasCooperativeLaunch = 95;
inline constexpr int kHasPools = 115;
/// The attribute of a pointer that is the ordinal of its device.
inline constexpr int kPointerDevice = 9;
/// Options of the PTX compiler.
inline constexpr int kErrorLog = 5;
inline constexpr int kErrorLogBytes = 6;
/// The mode in which a thread may make calls that no graph can hold.
inline constexpr int kRelaxedCapture = 2;

// The driver's name for each call, and its parameters.
#define RED_DRIVER_CALLS(CALL)                                                 \
  CALL(cuInit, unsigned flags)                                                 \
  CALL(cuGetErrorString, Result error, const char **text)                      \
  CALL(cuDeviceGet, int *device, int ordinal)                                  \
  CALL(cuDeviceGetCount, int *count)                                           \
  CALL(cuDeviceGetAttribute, int *value, int attribute, int device)            \
  CALL(cuDevicePrimaryCtxRetain, Handle *context, int device)                  \
  CALL(cuCtxGetCurrent, Handle *context)                                       \
  CALL(cuCtxSetCurrent, Handle context)                                        \
  CALL(cuCtxGetDevice, int *device)                                            \
  CALL(cuCtxGetId, Handle context, unsigned long long *id)                     \
  CALL(cuCtxSynchronize, void)                                                 \
  CALL(cuThreadExchangeStreamCaptureMode, int *mode)                           \
  CALL(cuStreamIsCapturing, Handle stream, int *status)                        \
  CALL(cuStreamGetId, Handle stream, unsigned long long *id)                   \
  CALL(cuMemsetD32Async, Address memory, unsigned value, size_t count,         \
       Handle stream)                                                          \
  CALL(cuPointerGetAttribute, void *value, int attribute, Address memory)      \
  CALL(cuMemAlloc_v2, Address *memory, size_t bytes)                           \
  CALL(cuMemFree_v2, Address memory)                                           \
  CALL(cuMemPoolCreate, Handle *pool, const PoolProperties *properties)        \
  CALL(cuMemPoolSetAttribute, Handle pool, int attribute, void *value)         \
  CALL(cuMemAllocFromPoolAsync, Address *memory, size_t bytes, Handle pool,    \
       Handle stream)                                                          \
  CALL(cuMemFreeAsync, Address memory, Handle stream)                          \
  CALL(cuMemcpyAsync, Address target, Address source, size_t bytes,            \
       Handle stream)                                                          \
  CALL(cuStreamSynchronize, Handle stream)                                     \
  CALL(cuLibraryLoadData, Handle *library, const void *image, int *jitOptions, \
       void **jitValues, unsigned jitCount, int *options, void **values,       \
       unsigned count)                                                         \
  CALL(cuLibraryUnload, Handle library)                                        \
  CALL(cuLibraryGetKernel, Handle *kernel, Handle library, const char *name)   \
  CALL(cuKernelGetFunction, Handle *function, Handle kernel)                   \
  CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks,               \
       Handle function, int threads, size_t sharedBytes)                       \
  CALL(cuLaunchCooperativeKernel, Handle function, unsigned gridX,             \
       unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,       \
       unsigned blockZ, unsigned sharedBytes, Handle stream,                   \
       void **parameters)                                                      \
  CALL(cuLaunchKernel, Handle kernel, unsigned gridX, unsigned gridY,          \
       unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ,      \
       unsigned sharedBytes, Handle stream, void **parameters, void **extra)

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define RED_DECLARE(name, ...) Result (*name)(__VA_ARGS__) = nullptr;
  RED_DRIVER_CALLS(RED_DECLARE) // NOLINT(readability-identifier-naming)
#undef RED_DECLARE
};

/// Fills `driver`, or returns why it cannot. libred_runtime.so has the system's
/// driver, and libred_emulator.so an emulated one.
std::string loadDriver(Driver &driver);

} // namespace red::cuda

#endif // RED_LIB_RUNTIME_DRIVER_H

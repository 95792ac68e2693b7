#include "red/Runtime/Gpu.h"

#include "Driver.h"

#include <limits>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

using namespace red::cuda;

/// Freed memory that a pool keeps for the next call, rather than give it back.
static constexpr uint64_t kKeptPoolBytes = uint64_t{256} << 20;

namespace {
struct ThreadState {
  Handle stream = nullptr;
  int32_t status = RedSuccess;
  std::string failure;
};

struct ProcessState {
  Driver driver;
  /// Why there is no GPU, if there is none.
  std::string absence = loadDriver(driver);
  Result initialized = absence.empty() ? driver.cuInit(0) : Success;
  /// Guards the pools and the loading of kernels.
  std::mutex mutex;
  std::map<int, Handle> pools;
};
} // namespace

static thread_local ThreadState thread;

/// Never destroyed, since a host may free memory while it exits.
static ProcessState &getProcess() {
  static ProcessState &process = *new ProcessState;
  return process;
}

static bool fail(RedStatus status, std::string cause) {
  if (thread.status == RedSuccess) {
    thread.status = status;
    thread.failure = std::move(cause);
  }
  return false;
}

static bool failWithoutGpu(const std::string &cause) {
  return fail(RedNoGpu,
              cause + ". To run without a GPU, compile with "
                      "--red-to-nvvm=emulate and load libred_emulator.so, or "
                      "choose the target 'emulator'");
}

static bool check(const char *call, Result result) {
  if (result == Success)
    return true;
  if (result == NoDevice || result == StubLibrary)
    return failWithoutGpu(result == NoDevice ? "no CUDA device is available"
                                             : "no CUDA driver is installed");
  const char *text = nullptr;
  if (getProcess().driver.cuGetErrorString(result, &text) != Success)
    text = "unknown error";
  return fail(result == OutOfMemory ? RedOutOfMemory : RedGpuError,
              std::string(call) + " failed with CUDA error " +
                  std::to_string(result) + ": " + text);
}

#define RED_CALL(name, ...) check(#name, getProcess().driver.name(__VA_ARGS__))

static bool startDriver() {
  ProcessState &process = getProcess();
  return process.absence.empty() ? check("cuInit", process.initialized)
                                 : failWithoutGpu(process.absence);
}

static bool ensureContext() {
  Handle context = nullptr;
  int device = 0;
  return startDriver() && RED_CALL(cuCtxGetCurrent, &context) &&
         (context || (RED_CALL(cuDeviceGet, &device, 0) &&
                      RED_CALL(cuDevicePrimaryCtxRetain, &context, device) &&
                      RED_CALL(cuCtxSetCurrent, context)));
}

static bool isReady() { return thread.status == RedSuccess && ensureContext(); }

/// A pool of our own, so that its settings do not touch the host's.
static Handle getPool() {
  PoolProperties properties;
  if (!RED_CALL(cuCtxGetDevice, &properties.device))
    return nullptr;
  std::lock_guard<std::mutex> lock(getProcess().mutex);
  Handle &pool = getProcess().pools[properties.device];
  uint64_t threshold = kKeptPoolBytes;
  if (!pool && !(RED_CALL(cuMemPoolCreate, &pool, &properties) &&
                 RED_CALL(cuMemPoolSetAttribute, pool, kPoolReleaseThreshold,
                          &threshold)))
    return nullptr;
  return pool;
}

static Address toAddress(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

void redGpuSetStream(void *stream) { thread.stream = stream; }

void *redGpuGetStream() { return thread.stream; }

void *redGpuEnterDevice(int32_t ordinal) {
  Handle previous = nullptr;
  Handle context = nullptr;
  int device = 0;
  if (!startDriver() || !RED_CALL(cuCtxGetCurrent, &previous) ||
      (previous && RED_CALL(cuCtxGetDevice, &device) && device == ordinal))
    return nullptr;
  if (RED_CALL(cuDeviceGet, &device, ordinal) &&
      RED_CALL(cuDevicePrimaryCtxRetain, &context, device))
    RED_CALL(cuCtxSetCurrent, context);
  return previous;
}

void redGpuLeaveDevice(void *previous) {
  if (previous)
    RED_CALL(cuCtxSetCurrent, previous);
}

int32_t redGpuGetDevice() {
  Handle context = nullptr;
  int device = 0;
  if (startDriver() && RED_CALL(cuCtxGetCurrent, &context) && context)
    RED_CALL(cuCtxGetDevice, &device);
  return device;
}

void *redGpuAllocate(int64_t bytes) {
  if (!isReady() || bytes == 0)
    return nullptr;
  Address memory = 0;
  if (bytes < 0 || bytes == std::numeric_limits<int64_t>::max())
    fail(RedOutOfMemory, redDescribeStatus(RedOutOfMemory));
  else if (Handle pool = getPool())
    RED_CALL(cuMemAllocFromPoolAsync, &memory, bytes, pool, thread.stream);
  return reinterpret_cast<void *>(memory); // NOLINT(performance-no-int-to-ptr)
}

void redGpuFree(void *memory) {
  if (memory && ensureContext())
    RED_CALL(cuMemFreeAsync, toAddress(memory), thread.stream);
}

void redGpuWait() {
  if (isReady())
    RED_CALL(cuStreamSynchronize, thread.stream);
}

void redGpuCopy(void *target, const void *source, int64_t bytes) {
  if (isReady() && bytes > 0 &&
      RED_CALL(cuMemcpyAsync, toAddress(target), toAddress(source), bytes,
               thread.stream))
    RED_CALL(cuStreamSynchronize, thread.stream);
}

/// These handles are of no context, so one serves every device.
static Handle getKernel(const void *image, const char *name, Handle *library,
                        Handle *cache) {
  Handle kernel = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
  if (kernel)
    return kernel;
  std::lock_guard<std::mutex> lock(getProcess().mutex);
  Handle loaded = *library;
  if (!loaded && !RED_CALL(cuLibraryLoadData, &loaded, image, nullptr, nullptr,
                           0, nullptr, nullptr, 0))
    return nullptr;
  *library = loaded;
  if (!RED_CALL(cuLibraryGetKernel, &kernel, loaded, name))
    return nullptr;
  __atomic_store_n(cache, kernel, __ATOMIC_RELEASE);
  return kernel;
}

void redGpuLaunch(RedContext *context, const void *image, const char *name,
                  void **library, void **kernel, int64_t *words,
                  int64_t parameters) {
  constexpr int kExtents = 6;
  Handle function =
      isReady() ? getKernel(image, name, library, kernel) : nullptr;
  if (!function)
    return;
  // An extent that does not fit must stay beyond the driver's limits.
  unsigned extents[kExtents];
  for (int i = 0; i < kExtents; ++i)
    extents[i] = static_cast<unsigned>(
        std::min<uint64_t>(words[i], std::numeric_limits<unsigned>::max()));
  static thread_local std::vector<void *> pointers;
  pointers.clear();
  for (int64_t i = 0; i < parameters; ++i)
    pointers.push_back(&words[kExtents + i]);
  RED_CALL(cuLaunchKernel, function, extents[0], extents[1], extents[2],
           extents[3], extents[4], extents[5], 0,
           context ? context->stream : thread.stream, pointers.data(), nullptr);
}

int32_t redGpuTakeStatus() { return std::exchange(thread.status, RedSuccess); }

const char *redGpuDescribeFailure() { return thread.failure.c_str(); }

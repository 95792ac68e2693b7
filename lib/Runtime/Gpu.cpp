#include "red/Runtime/Gpu.h"

#include "DriverCalls.h"

#include <limits>
#include <map>
#include <mutex>
#include <vector>

using namespace red::cuda;

/// Freed memory that a pool keeps for the next call, rather than give it back.
static constexpr uint64_t kKeptPoolBytes = uint64_t{256} << 20;
/// A launch that needs more counters runs so long that clearing them is free.
static constexpr int64_t kKeptCounters = 1 << 15;
static constexpr size_t kMostStreamsWithCounters = 64;

namespace {
struct ProcessState {
  /// Guards the rest, and the loading of kernels.
  std::mutex mutex;
  /// By device.
  std::map<int, Handle> pools;
  std::map<int, Handle> primaryContexts;
  /// By the id of a stream, which unlike its handle is never used again.
  std::map<unsigned long long, void *> counters;
};
} // namespace

static thread_local Handle threadStream = nullptr;
/// Its address stands for "no context" in the answer of `redGpuEnterDevice`.
static char noContext;

/// Never destroyed, since a host may free memory while it exits.
static ProcessState &getProcess() {
  static ProcessState &process = *new ProcessState;
  return process;
}

static bool enterPrimaryContext(int ordinal) {
  std::lock_guard<std::mutex> lock(getProcess().mutex);
  Handle &context = getProcess().primaryContexts[ordinal];
  int device = 0;
  return (context || (RED_CALL(cuDeviceGet, &device, ordinal) &&
                      RED_CALL(cuDevicePrimaryCtxRetain, &context, device))) &&
         RED_CALL(cuCtxSetCurrent, context);
}

static bool ensureContext() {
  Handle context = nullptr;
  return startDriver() && RED_CALL(cuCtxGetCurrent, &context) &&
         (context || enterPrimaryContext(0));
}

static bool isReady() { return !red::hasFailedOnDevice() && ensureContext(); }

/// A pool of our own, so that its settings do not touch the host's.
static Handle getPool() {
  PoolProperties properties;
  if (!RED_CALL(cuCtxGetDevice, &properties.device))
    return nullptr;
  std::lock_guard<std::mutex> lock(getProcess().mutex);
  Handle &pool = getProcess().pools[properties.device];
  if (pool)
    return pool;
  RelaxedCapture relaxed;
  uint64_t threshold = kKeptPoolBytes;
  bool isMade =
      RED_CALL(cuMemPoolCreate, &pool, &properties) &&
      RED_CALL(cuMemPoolSetAttribute, pool, kPoolReleaseThreshold, &threshold);
  return isMade ? pool : nullptr;
}

static Address toAddress(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

void redGpuSetStream(void *stream) { threadStream = stream; }

void *redGpuGetStream() { return threadStream; }

void *redGpuEnterDevice(int32_t ordinal) {
  Handle previous = nullptr;
  int device = 0;
  if (!startDriver() || !RED_CALL(cuCtxGetCurrent, &previous) ||
      (previous && RED_CALL(cuCtxGetDevice, &device) && device == ordinal) ||
      !enterPrimaryContext(ordinal))
    return nullptr;
  return previous ? previous : &noContext;
}

void redGpuLeaveDevice(void *previous) {
  if (previous)
    RED_CALL(cuCtxSetCurrent, previous == &noContext ? nullptr : previous);
}

int32_t redGpuFindOldestChip() {
  int count = 0;
  int oldest = 0;
  if (!startDriver() || !RED_CALL(cuDeviceGetCount, &count))
    return 0;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    int major = 0;
    int minor = 0;
    if (!RED_CALL(cuDeviceGet, &device, ordinal) ||
        !RED_CALL(cuDeviceGetAttribute, &major, kCapabilityMajor, device) ||
        !RED_CALL(cuDeviceGetAttribute, &minor, kCapabilityMinor, device))
      return 0;
    int chip = 10 * major + minor;
    oldest = ordinal == 0 ? chip : std::min(oldest, chip);
  }
  return oldest;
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
    red::failOnDevice(RedOutOfMemory, redDescribeStatus(RedOutOfMemory));
  else if (Handle pool = getPool())
    RED_CALL(cuMemAllocFromPoolAsync, &memory, bytes, pool, threadStream);
  return reinterpret_cast<void *>(memory); // NOLINT(performance-no-int-to-ptr)
}

void redGpuFree(void *memory) {
  if (memory && ensureContext())
    RED_CALL(cuMemFreeAsync, toAddress(memory), threadStream);
}

void redGpuWait() {
  if (isReady())
    RED_CALL(cuStreamSynchronize, threadStream);
}

void redGpuWaitForDevice() {
  if (isReady())
    RED_CALL(cuCtxSynchronize);
}

static bool clear(void *counters, int64_t count) {
  return RED_CALL(cuMemsetD32Async, toAddress(counters), 0, count,
                  threadStream);
}

/// The counters that this thread's stream keeps, or null. A graph gets none,
/// since it may be replayed on any stream.
static void *getKeptCounters() {
  int isCapturing = 0;
  unsigned long long id = 0;
  if (!RED_CALL(cuStreamIsCapturing, threadStream, &isCapturing) ||
      isCapturing || !RED_CALL(cuStreamGetId, threadStream, &id))
    return nullptr;
  ProcessState &process = getProcess();
  {
    std::lock_guard<std::mutex> lock(process.mutex);
    if (auto found = process.counters.find(id); found != process.counters.end())
      return found->second;
    if (process.counters.size() >= kMostStreamsWithCounters)
      return nullptr;
  }
  void *counters = redGpuAllocate(kKeptCounters * sizeof(int32_t));
  if (!counters || !clear(counters, kKeptCounters)) {
    redGpuFree(counters);
    return nullptr;
  }
  std::lock_guard<std::mutex> lock(process.mutex);
  return process.counters[id] = counters;
}

void *redGpuTakeCounters(void *spare, int64_t count) {
  if (count == 0 || !isReady())
    return spare;
  if (void *kept = count <= kKeptCounters ? getKeptCounters() : nullptr)
    return kept;
  clear(spare, count);
  return spare;
}

void redGpuCopy(void *target, const void *source, int64_t bytes) {
  if (isReady() && bytes > 0 &&
      RED_CALL(cuMemcpyAsync, toAddress(target), toAddress(source), bytes,
               threadStream))
    RED_CALL(cuStreamSynchronize, threadStream);
}

/// These handles are of no context, so one serves every device.
static Handle getKernel(const void *image, const char *name, Handle *library,
                        Handle *cache) {
  Handle kernel = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
  if (kernel)
    return kernel;
  std::lock_guard<std::mutex> lock(getProcess().mutex);
  RelaxedCapture relaxed;
  CompilerLog &log = getCompilerLog();
  // The driver answers with the length of what it has written.
  log.values[1] = CompilerLog().values[1];
  Handle loaded = *library;
  if (!loaded &&
      !RED_CALL(cuLibraryLoadData, &loaded, image, log.options, log.values,
                std::size(log.options), nullptr, nullptr, 0))
    return nullptr;
  *library = loaded;
  if (!RED_CALL(cuLibraryGetKernel, &kernel, loaded, name))
    return nullptr;
  __atomic_store_n(cache, kernel, __ATOMIC_RELEASE);
  return kernel;
}

void redGpuLaunch(const void *image, const char *name, void **library,
                  void **kernel, int64_t *words, int64_t parameters) {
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
           extents[3], extents[4], extents[5], 0, threadStream, pointers.data(),
           nullptr);
}

// Loads a module's kernels when one is first launched, and launches them.

#include "DriverCalls.h"
#include "Unloading.h"
#include "red/Runtime/Gpu.h"

#include <array>
#include <atomic>
#include <limits>
#include <mutex>
#include <vector>

using namespace red::cuda;

namespace {
struct Library {
  Handle handle = nullptr;
  /// A graph may launch its kernels for as long as the process lasts.
  std::atomic<bool> isInGraph = false;
};
} // namespace

/// The driver is left to wait for pending kernels, since their streams may be
/// gone, and waiting for the device would spoil a capture.
static bool unload(Library *library) {
  if (library->isInGraph)
    return false;
  RelaxedCapture relaxed;
  RED_CALL(cuLibraryUnload, library->handle);
  delete library;
  return true;
}

static Library *load(const void *image) {
  CompilerLog &log = getCompilerLog();
  // The driver answers with the length of what it has written.
  log.values[1] = CompilerLog().values[1];
  Handle handle = nullptr;
  if (!RED_CALL(cuLibraryLoadData, &handle, image, log.options, log.values,
                std::size(log.options), nullptr, nullptr, 0))
    return nullptr;
  auto *library = new Library{handle};
  red::releaseWithActiveCode([library] { return unload(library); });
  return library;
}

/// These handles are of no context, so one serves every device.
static Handle getKernel(const void *image, const char *name, void **library,
                        Handle *cache) {
  Handle kernel = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
  if (kernel)
    return kernel;
  static std::mutex mutex;
  std::lock_guard<std::mutex> lock(mutex);
  RelaxedCapture relaxed;
  if (!*library)
    *library = load(image);
  if (!*library || !RED_CALL(cuLibraryGetKernel, &kernel,
                             static_cast<Library *>(*library)->handle, name))
    return nullptr;
  __atomic_store_n(cache, kernel, __ATOMIC_RELEASE);
  return kernel;
}

/// The kernel, or null if a failure has been recorded.
static Handle prepareLaunch(const void *image, const char *name, void **library,
                            Handle *cache) {
  Handle kernel = isReady() ? getKernel(image, name, library, cache) : nullptr;
  if (kernel && isCapturing())
    static_cast<Library *>(*library)->isInGraph = true;
  return red::hasFailedOnDevice() ? nullptr : kernel;
}

/// The x, y and z extents of a grid, and then those of a block.
using LaunchExtents = std::array<unsigned, 6>;

/// An extent that does not fit must stay beyond the driver's limits.
static LaunchExtents readExtents(const int64_t *words) {
  LaunchExtents extents;
  for (size_t i = 0; i < extents.size(); ++i)
    extents[i] = static_cast<unsigned>(
        std::min<uint64_t>(words[i], std::numeric_limits<unsigned>::max()));
  return extents;
}

/// The list lasts until this thread's next launch.
static void **pointToParameters(int64_t *words, int64_t parameters) {
  static thread_local std::vector<void *> pointers;
  pointers.clear();
  for (int64_t i = 0; i < parameters; ++i)
    pointers.push_back(&words[std::tuple_size_v<LaunchExtents> + i]);
  return pointers.data();
}

void redGpuLaunch(const void *image, const char *name, void **library,
                  void **kernel, int64_t *words, int64_t parameters) {
  Handle handle = prepareLaunch(image, name, library, kernel);
  if (!handle)
    return;
  auto [gridX, gridY, gridZ, blockX, blockY, blockZ] = readExtents(words);
  RED_CALL(cuLaunchKernel, handle, gridX, gridY, gridZ, blockX, blockY, blockZ,
           0, redGpuGetStream(), pointToParameters(words, parameters), nullptr);
}

/// The form of `kernel` for this thread's context, or null on a failure.
static Handle getFunction(Handle kernel) {
  // The first such call loads the kernel onto the device.
  RelaxedCapture relaxed;
  Handle function = nullptr;
  return RED_CALL(cuKernelGetFunction, &function, kernel) ? function : nullptr;
}

/// How many blocks of `function` a cooperative launch may have.
static unsigned countResidentBlocks(Handle function, unsigned threads) {
  int device = 0;
  int isSupported = 0;
  int multiprocessors = 0;
  int blocksOfEach = 0;
  if (!RED_CALL(cuCtxGetDevice, &device) ||
      !RED_CALL(cuDeviceGetAttribute, &isSupported, kHasCooperativeLaunch,
                device) ||
      !isSupported ||
      !RED_CALL(cuDeviceGetAttribute, &multiprocessors, kMultiprocessors,
                device) ||
      !RED_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocksOfEach,
                function, static_cast<int>(threads), 0))
    return 0;
  return multiprocessors * blocksOfEach;
}

static thread_local bool hasRefusedCrews = false;

void redGpuLaunchCrews(const void *image, const char *name, void **library,
                       void **kernel, int64_t *words, int64_t parameters) {
  auto [crew, crews, gridZ, blockX, blockY, blockZ] = readExtents(words);
  // A block that is alone in its crew waits for no other.
  hasRefusedCrews = crew > 1 || crews == 0;
  if (!hasRefusedCrews)
    return redGpuLaunch(image, name, library, kernel, words, parameters);
  Handle handle = prepareLaunch(image, name, library, kernel);
  Handle function = handle ? getFunction(handle) : nullptr;
  if (!function)
    return;
  crews = std::min(
      crews, countResidentBlocks(function, blockX * blockY * blockZ) / crew);
  if (crews == 0)
    return;
  Result result = getDriver().cuLaunchCooperativeKernel(
      function, crew, crews, gridZ, blockX, blockY, blockZ, 0,
      redGpuGetStream(), pointToParameters(words, parameters));
  // A context may have only some of its device's multiprocessors.
  hasRefusedCrews =
      result == TooManyCooperativeBlocks || result == NotSupported;
  if (!hasRefusedCrews)
    check("cuLaunchCooperativeKernel", result);
}

int32_t redGpuHasRefusedCrews() { return hasRefusedCrews ? 1 : 0; }

// The driver calls of libred_emulator.so. Each does its work at once. The
// RED_EMULATOR_* variables that they read are described in docs/gpu.md.

#include "Block.h"
#include "Runtime/Driver.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <string_view>

using namespace red::cuda;
using namespace red::emulator;

// The limits of every GPU from sm_75 on.
static constexpr Extents kLargestGrid = {0x7fffffff, 65535, 65535};
static constexpr Extents kLargestBlock = {1024, 1024, 64};
static constexpr uint64_t kMostThreads = 1024;

namespace {
struct ImageEntry {
  const char *name;
  RedEmulatedKernel kernel;
};

struct Device {
  std::mutex mutex;
  DeviceMemory memory;
  uint64_t launches = 0;
};
} // namespace

static Device &getDevice() {
  static Device &device = *new Device;
  return device;
}

static thread_local Handle currentContext = nullptr;
static thread_local std::string lastFailure;

static std::string_view getVariable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

static Result fail(Result result, std::string cause) {
  lastFailure = std::move(cause);
  return result;
}

/// Traces a call, and fails it if a test asks for that or it lacks a context.
static Result begin(std::string_view call, bool needsContext,
                    std::optional<Handle> stream = std::nullopt) {
  if (!getVariable("RED_EMULATOR_TRACE").empty() && stream)
    std::fprintf(stderr, "red-emulator: call %s stream=%zu\n",
                 std::string(call).c_str(), reinterpret_cast<size_t>(*stream));
  std::string_view request = getVariable("RED_EMULATOR_FAIL");
  size_t colon = request.find(':');
  if (request.substr(0, colon) == call) {
    unsigned long code = colon == std::string_view::npos
                             ? 0
                             : std::strtoul(&request[colon + 1], nullptr, 10);
    return fail(code ? static_cast<Result>(code) : LaunchFailed,
                "injected by RED_EMULATOR_FAIL");
  }
  return needsContext && !currentContext
             ? fail(InvalidContext, "no current context")
             : Success;
}

/// A call that only hands out `value`.
template <typename T>
static Result give(std::string_view call, bool needsContext, T *result,
                   T value) {
  Result status = begin(call, needsContext);
  if (status == Success)
    *result = value;
  return status;
}

static Result allocate(Address *memory, size_t bytes, Handle, Handle stream) {
  if (Result status = begin("cuMemAllocFromPoolAsync", true, stream))
    return status;
  std::lock_guard<std::mutex> lock(getDevice().mutex);
  *memory = getDevice().memory.allocate(bytes);
  return *memory ? Success : fail(OutOfMemory, "out of memory");
}

static Result release(Address memory, Handle stream) {
  if (Result status = begin("cuMemFreeAsync", true, stream))
    return status;
  std::lock_guard<std::mutex> lock(getDevice().mutex);
  return getDevice().memory.free(memory)
             ? Success
             : fail(InvalidValue, "not a device allocation");
}

static Result copy(Address target, Address source, size_t bytes,
                   Handle stream) {
  if (Result status = begin("cuMemcpyAsync", true, stream))
    return status;
  std::lock_guard<std::mutex> lock(getDevice().mutex);
  const DeviceMemory &memory = getDevice().memory;
  for (Address address : {target, source})
    if (memory.isOnDevice(address) && !memory.contains(address, bytes))
      return fail(InvalidValue, "copy out of bounds");
  DeviceMemory::Access access(memory);
  // NOLINTBEGIN(performance-no-int-to-ptr)
  std::memmove(reinterpret_cast<void *>(target),
               reinterpret_cast<void *>(source), bytes);
  // NOLINTEND(performance-no-int-to-ptr)
  return Success;
}

static Result loadLibrary(Handle *library, const void *image, int *, void **,
                          unsigned, int *, void **, unsigned) {
  const auto *words = static_cast<const int64_t *>(image);
  if (*words != RED_EMULATOR_MAGIC)
    return fail(InvalidImage, "libred_emulator.so runs only modules that were "
                              "compiled with `emulate`");
  return give<Handle>("cuLibraryLoadData", false, library,
                      const_cast<int64_t *>(words + 1));
}

static Result findKernel(Handle *kernel, Handle library, const char *name) {
  for (auto *entry = static_cast<ImageEntry *>(library); entry->name; ++entry)
    if (std::strcmp(entry->name, name) == 0)
      return give<Handle>("cuLibraryGetKernel", false, kernel, entry);
  return fail(NotFound, std::string("no kernel named ") + name);
}

static std::string spell(Extents extents) {
  return std::to_string(extents[0]) + " x " + std::to_string(extents[1]) +
         " x " + std::to_string(extents[2]);
}

static Result launchKernel(Handle kernel, unsigned gridX, unsigned gridY,
                           unsigned gridZ, unsigned blockX, unsigned blockY,
                           unsigned blockZ, unsigned, Handle stream,
                           void **parameters, void **) {
  if (Result status = begin("cuLaunchKernel", true, stream))
    return status;
  const auto &entry = *static_cast<ImageEntry *>(kernel);
  std::string place = std::string("kernel ") + entry.name + ", ";
  Extents grid = {gridX, gridY, gridZ};
  Extents block = {blockX, blockY, blockZ};
  for (size_t axis = 0; axis < grid.size(); ++axis)
    if (grid[axis] < 1 || grid[axis] > kLargestGrid[axis] || block[axis] < 1 ||
        block[axis] > kLargestBlock[axis] || count(block) > kMostThreads)
      return fail(InvalidValue,
                  place + "launch beyond CUDA's limits: " + spell(grid) +
                      " blocks of " + spell(block) + " threads");

  std::optional<LoadReport> report;
  if (std::string_view detail = getVariable("RED_EMULATOR_REPORT");
      !detail.empty())
    report.emplace(entry.name, detail == "loads");
  uint64_t seed = std::strtoull(
      std::string(getVariable("RED_EMULATOR_SEED")).c_str(), nullptr, 10);
  Device &device = getDevice();
  std::lock_guard<std::mutex> lock(device.mutex);
  std::string fault = runBlocks({entry.kernel, parameters, grid, block,
                                 (seed << 32) + device.launches++,
                                 device.memory, report ? &*report : nullptr});
  if (!fault.empty())
    return fail(LaunchFailed, place + fault);
  if (report)
    report->print(count(grid), count(block));
  return Success;
}

std::string red::cuda::loadDriver(Driver &driver) {
  driver.cuInit = [](unsigned) { return begin("cuInit", false); };
  driver.cuGetErrorString = [](Result, const char **text) {
    *text = lastFailure.c_str();
    return Success;
  };
  driver.cuDeviceGet = [](int *device, int) {
    return give("cuDeviceGet", false, device, 0);
  };
  driver.cuDevicePrimaryCtxRetain = [](Handle *context, int) {
    return give<Handle>("cuDevicePrimaryCtxRetain", false, context,
                        &getDevice());
  };
  driver.cuCtxGetCurrent = [](Handle *context) {
    return give("cuCtxGetCurrent", false, context, currentContext);
  };
  driver.cuCtxSetCurrent = [](Handle context) {
    return give("cuCtxSetCurrent", false, &currentContext, context);
  };
  driver.cuCtxGetDevice = [](int *device) {
    return give("cuCtxGetDevice", true, device, 0);
  };
  driver.cuMemPoolCreate = [](Handle *pool, const PoolProperties *) {
    return give<Handle>("cuMemPoolCreate", false, pool, &getDevice().memory);
  };
  driver.cuMemPoolSetAttribute = [](Handle, int, void *) {
    return begin("cuMemPoolSetAttribute", false);
  };
  driver.cuMemAllocFromPoolAsync = allocate;
  driver.cuMemFreeAsync = release;
  driver.cuMemcpyAsync = copy;
  driver.cuStreamSynchronize = [](Handle stream) {
    return begin("cuStreamSynchronize", true, stream);
  };
  driver.cuLibraryLoadData = loadLibrary;
  driver.cuLibraryGetKernel = findKernel;
  driver.cuLaunchKernel = launchKernel;
  return {};
}

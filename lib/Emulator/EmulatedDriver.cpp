// The driver calls of libred_emulator.so. Work waits in its stream. The
// RED_EMULATOR_* variables that they read are described in docs/gpu.md.

#include "Block.h"
#include "Runtime/Driver.h"
#include "Streams.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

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
  int64_t parameters;
};

struct Device {
  std::mutex mutex;
  DeviceMemory memory;
  Streams streams;
  std::deque<Streams::Graph> graphs;
  uint64_t launches = 0;
};
} // namespace

static Device &getDevice() {
  static Device &device = *new Device;
  return device;
}

static thread_local Handle currentContext = nullptr;
static thread_local int captureMode = 0;
static thread_local std::string lastFailure;

static std::string_view getVariable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

static uint64_t getSeed() {
  return std::strtoull(std::string(getVariable("RED_EMULATOR_SEED")).c_str(),
                       nullptr, 10);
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

/// Runs `body` with the device to itself, unless the call fails before that. A
/// fault of earlier work fails every such call.
template <typename Body>
static Result withDevice(std::string_view call, std::optional<Handle> stream,
                         Body body) {
  if (Result status = begin(call, true, stream))
    return status;
  Device &device = getDevice();
  std::lock_guard<std::mutex> lock(device.mutex);
  Result status = body(device);
  const std::string &fault = device.streams.getFault();
  return fault.empty() ? status : fail(LaunchFailed, fault);
}

static Result refuseInCapture() {
  return fail(ForbiddenInCapture, "not permitted while a stream is captured");
}

static Result allocate(Address *memory, size_t bytes, Handle, Handle stream) {
  return withDevice("cuMemAllocFromPoolAsync", stream, [&](Device &device) {
    *memory = device.memory.allocate(bytes);
    return *memory ? Success : fail(OutOfMemory, "out of memory");
  });
}

static Result release(Address memory, Handle stream) {
  return withDevice("cuMemFreeAsync", stream, [&](Device &device) {
    if (!device.memory.isOnDevice(memory))
      return fail(InvalidValue, "not a device allocation");
    auto free = [=] {
      return getDevice().memory.free(memory) ? "" : "free of no allocation";
    };
    device.streams.add(stream, {free, /*isFree=*/true});
    return Success;
  });
}

/// Adds `write`, which touches `bytes` from each of `addresses`, to `stream`.
static Result addAccess(std::string_view call, Handle stream,
                        std::vector<Address> addresses, size_t bytes,
                        const std::function<void()> &write) {
  return withDevice(call, stream, [&](Device &device) {
    const DeviceMemory &memory = device.memory;
    addresses.erase(std::remove_if(addresses.begin(), addresses.end(),
                                   [&](Address address) {
                                     return !memory.isOnDevice(address);
                                   }),
                    addresses.end());
    auto isInBounds = [=, &memory] {
      return std::all_of(
          addresses.begin(), addresses.end(),
          [&](Address address) { return memory.contains(address, bytes); });
    };
    if (!isInBounds())
      return fail(InvalidValue, "copy out of bounds");
    device.streams.add(stream, {[=, &memory] {
                         if (!isInBounds())
                           return "copy or fill of memory that has been freed";
                         DeviceMemory::Access access(memory);
                         write();
                         return "";
                       }});
    return Success;
  });
}

// NOLINTBEGIN(performance-no-int-to-ptr)
static Result copy(Address target, Address source, size_t bytes,
                   Handle stream) {
  return addAccess("cuMemcpyAsync", stream, {target, source}, bytes, [=] {
    std::memmove(reinterpret_cast<void *>(target),
                 reinterpret_cast<void *>(source), bytes);
  });
}

static Result fill(Address memory, unsigned value, size_t count,
                   Handle stream) {
  return addAccess(
      "cuMemsetD32Async", stream, {memory}, count * sizeof value,
      [=] { std::fill_n(reinterpret_cast<unsigned *>(memory), count, value); });
}
// NOLINTEND(performance-no-int-to-ptr)

static Result waitForStream(Handle stream) {
  return withDevice("cuStreamSynchronize", stream, [&](Device &device) {
    if (device.streams.isCapturing(stream))
      return refuseInCapture();
    device.streams.finish(stream, getSeed());
    return Success;
  });
}

static Result waitForDevice() {
  return withDevice("cuCtxSynchronize", std::nullopt, [&](Device &device) {
    if (device.streams.isAnyCapturing())
      return refuseInCapture();
    device.streams.finishAll(getSeed());
    return Success;
  });
}

static Result setPoolAttribute(Handle, int, void *) {
  return withDevice("cuMemPoolSetAttribute", std::nullopt, [](Device &device) {
    return device.streams.isAnyCapturing() && captureMode != kRelaxedCapture
               ? refuseInCapture()
               : Success;
  });
}

static Result loadLibrary(Handle *library, const void *image, int *options,
                          void **values, unsigned count, int *, void **,
                          unsigned) {
  const auto *words = static_cast<const int64_t *>(image);
  if (*words == RED_EMULATOR_MAGIC)
    return give<Handle>("cuLibraryLoadData", false, library,
                        const_cast<int64_t *>(words + 1));
  auto getValue = [&](int option) {
    int *found = std::find(options, options + count, option);
    return found == options + count ? nullptr : values[found - options];
  };
  if (void *log = getValue(kErrorLog))
    std::snprintf(static_cast<char *>(log),
                  reinterpret_cast<size_t>(getValue(kErrorLogBytes)),
                  "libred_emulator.so runs only modules that were compiled "
                  "with `emulate`");
  return fail(InvalidPtx, "a PTX JIT compilation failed");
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

/// Returns the fault, if there is one.
static std::string runKernel(const ImageEntry &entry, Extents grid,
                             Extents block, std::vector<int64_t> words) {
  std::vector<void *> parameters;
  parameters.reserve(words.size());
  for (int64_t &word : words)
    parameters.push_back(&word);
  std::optional<LoadReport> report;
  if (std::string_view detail = getVariable("RED_EMULATOR_REPORT");
      !detail.empty())
    report.emplace(entry.name, detail == "loads");
  Device &device = getDevice();
  std::string fault = runBlocks({entry.kernel, parameters.data(), grid, block,
                                 (getSeed() << 32) + device.launches++,
                                 device.memory, report ? &*report : nullptr});
  if (!fault.empty())
    return std::string("kernel ") + entry.name + ", " + fault;
  if (report)
    report->print(count(grid), count(block));
  return {};
}

static Result launchKernel(Handle kernel, unsigned gridX, unsigned gridY,
                           unsigned gridZ, unsigned blockX, unsigned blockY,
                           unsigned blockZ, unsigned, Handle stream,
                           void **parameters, void **) {
  const auto &entry = *static_cast<ImageEntry *>(kernel);
  Extents grid = {gridX, gridY, gridZ};
  Extents block = {blockX, blockY, blockZ};
  return withDevice("cuLaunchKernel", stream, [&](Device &device) {
    for (size_t axis = 0; axis < grid.size(); ++axis)
      if (grid[axis] < 1 || grid[axis] > kLargestGrid[axis] ||
          block[axis] < 1 || block[axis] > kLargestBlock[axis] ||
          count(block) > kMostThreads)
        return fail(InvalidValue,
                    std::string("kernel ") + entry.name +
                        ", launch beyond CUDA's limits: " + spell(grid) +
                        " blocks of " + spell(block) + " threads");
    std::vector<int64_t> words(entry.parameters);
    for (size_t i = 0; i < words.size(); ++i)
      std::memcpy(&words[i], parameters[i], sizeof(int64_t));
    device.streams.add(
        stream, {[=, &entry] { return runKernel(entry, grid, block, words); }});
    return Success;
  });
}

void redEmulatorBeginCapture(void *stream) {
  std::lock_guard<std::mutex> lock(getDevice().mutex);
  getDevice().streams.beginCapture(stream);
}

void *redEmulatorEndCapture(void *stream) {
  Device &device = getDevice();
  std::lock_guard<std::mutex> lock(device.mutex);
  return &device.graphs.emplace_back(device.streams.endCapture(stream));
}

void redEmulatorReplay(void *graph, void *stream) {
  std::lock_guard<std::mutex> lock(getDevice().mutex);
  for (const Streams::Work &work : *static_cast<Streams::Graph *>(graph))
    getDevice().streams.add(stream, work);
}

void redEmulatorFinish() {
  std::lock_guard<std::mutex> lock(getDevice().mutex);
  getDevice().streams.finishAll(getSeed());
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
  driver.cuDeviceGetCount = [](int *count) {
    return give("cuDeviceGetCount", false, count, 1);
  };
  driver.cuDeviceGetAttribute = [](int *value, int attribute, int) {
    return give("cuDeviceGetAttribute", false, value,
                attribute == kCapabilityMajor ? 9 : 0);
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
  driver.cuThreadExchangeStreamCaptureMode = [](int *mode) {
    std::swap(*mode, captureMode);
    return Success;
  };
  driver.cuStreamIsCapturing = [](Handle stream, int *status) {
    return withDevice("cuStreamIsCapturing", std::nullopt, [&](Device &device) {
      *status = device.streams.isCapturing(stream) ? 1 : 0;
      return Success;
    });
  };
  driver.cuStreamGetId = [](Handle stream, unsigned long long *id) {
    return give<unsigned long long>("cuStreamGetId", true, id,
                                    Streams::identify(stream));
  };
  driver.cuMemPoolSetAttribute = setPoolAttribute;
  driver.cuMemAllocFromPoolAsync = allocate;
  driver.cuMemFreeAsync = release;
  driver.cuMemcpyAsync = copy;
  driver.cuMemsetD32Async = fill;
  driver.cuStreamSynchronize = waitForStream;
  driver.cuCtxSynchronize = waitForDevice;
  driver.cuLibraryLoadData = loadLibrary;
  driver.cuLibraryGetKernel = findKernel;
  driver.cuLaunchKernel = launchKernel;
  return {};
}

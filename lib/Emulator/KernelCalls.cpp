// The emulated driver's calls that load, launch and unload kernels.

#include "Block.h"
#include "Calls.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>

using namespace red;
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
} // namespace

static std::atomic<int64_t> loadedLibraries;

static Result loadLibrary(Handle *library, const void *image, int *options,
                          void **values, unsigned count, int *, void **,
                          unsigned) {
  const auto *words = static_cast<const int64_t *>(image);
  if (*words == RED_EMULATOR_MAGIC) {
    Result status = give<Handle>("cuLibraryLoadData", false, library,
                                 const_cast<int64_t *>(words + 1));
    loadedLibraries += status == Success ? 1 : 0;
    return status;
  }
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

/// The kernels' code is the host's, and may be gone once this returns.
static Result unloadLibrary(Handle) {
  if (Result status = begin("cuLibraryUnload", false))
    return status;
  for (Device &device : getDevices()) {
    std::lock_guard<std::mutex> lock(device.mutex);
    if (Result status = checkUnsafeCall(device))
      return status;
    device.streams.finishAll(getSeed());
  }
  --loadedLibraries;
  return Success;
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
static std::string runKernel(Device &device, const ImageEntry &entry,
                             Extents grid, Extents block, bool isCooperative,
                             std::vector<int64_t> words) {
  std::vector<void *> parameters;
  parameters.reserve(words.size());
  for (int64_t &word : words)
    parameters.push_back(&word);
  std::optional<LoadReport> report;
  if (std::string_view detail = getVariable("RED_EMULATOR_REPORT");
      !detail.empty())
    report.emplace(entry.name, detail, device.memory);
  std::string fault =
      runBlocks({entry.kernel, parameters.data(), grid, block, isCooperative,
                 (getSeed() << 32) + device.launches++, device.memory,
                 report ? &*report : nullptr});
  if (!fault.empty())
    return std::string("kernel ") + entry.name + ", " + fault;
  if (report)
    report->print(count(grid), count(block));
  return {};
}

static Result launch(Handle kernel, Extents grid, Extents block,
                     bool isCooperative, Handle stream, void **parameters) {
  const auto &entry = *static_cast<ImageEntry *>(kernel);
  const char *call =
      isCooperative ? "cuLaunchCooperativeKernel" : "cuLaunchKernel";
  return withDevice(call, stream, [&](Device &device) {
    if (isCooperative &&
        count(grid) > static_cast<uint64_t>(countMultiprocessors()) *
                          kBlocksPerMultiprocessor)
      return fail(TooManyCooperativeBlocks,
                  "too many blocks in cooperative launch");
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
    device.streams.add(stream, {[=, &device, &entry] {
                         return runKernel(device, entry, grid, block,
                                          isCooperative, words);
                       }});
    return Success;
  });
}

int64_t redEmulatorCountLibraries() { return loadedLibraries; }

void emulator::addKernelCalls(Driver &driver) {
  driver.cuLibraryLoadData = loadLibrary;
  driver.cuLibraryUnload = unloadLibrary;
  driver.cuLibraryGetKernel = findKernel;
  driver.cuKernelGetFunction = [](Handle *function, Handle kernel) {
    return give("cuKernelGetFunction", true, function, kernel);
  };
  driver.cuOccupancyMaxActiveBlocksPerMultiprocessor = [](int *blocks, Handle,
                                                          int, size_t) {
    return give("cuOccupancyMaxActiveBlocksPerMultiprocessor", true, blocks,
                kBlocksPerMultiprocessor);
  };
  driver.cuLaunchCooperativeKernel =
      [](Handle kernel, unsigned gridX, unsigned gridY, unsigned gridZ,
         unsigned blockX, unsigned blockY, unsigned blockZ, unsigned,
         Handle stream, void **parameters) {
        return launch(kernel, {gridX, gridY, gridZ}, {blockX, blockY, blockZ},
                      /*isCooperative=*/true, stream, parameters);
      };
  driver.cuLaunchKernel = [](Handle kernel, unsigned gridX, unsigned gridY,
                             unsigned gridZ, unsigned blockX, unsigned blockY,
                             unsigned blockZ, unsigned, Handle stream,
                             void **parameters, void **) {
    return launch(kernel, {gridX, gridY, gridZ}, {blockX, blockY, blockZ},
                  /*isCooperative=*/false, stream, parameters);
  };
}

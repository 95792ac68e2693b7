// What the emulated driver's calls share. The RED_EMULATOR_* variables that
// they read are described in docs/gpu.md.

#ifndef RED_LIB_EMULATOR_CALLS_H
#define RED_LIB_EMULATOR_CALLS_H

#include "DeviceMemory.h"
#include "Streams.h"

#include <array>
#include <mutex>
#include <optional>
#include <string_view>

namespace red::emulator {

/// A device has one context, whose handle is the device's address.
struct Device {
  std::mutex mutex;
  DeviceMemory memory;
  Streams streams;
  /// The allocations that came from `cuMemAlloc`, and not from a pool.
  std::set<cuda::Address> plainAllocations;
  uint64_t launches = 0;
};

/// There are two, so that a host which mixes them up meets a fault.
std::array<Device, 2> &getDevices();
/// That of this thread's context, or else the first.
Device &getDevice();

struct ThreadState {
  cuda::Handle context = nullptr;
  int captureMode = 0;
  std::string lastFailure;
};
ThreadState &getThread();

std::string_view getVariable(const char *name);
/// The number in a variable, or `otherwise` if it is not set.
uint64_t getNumber(const char *name, uint64_t otherwise);
inline uint64_t getSeed() { return getNumber("RED_EMULATOR_SEED", 0); }
inline bool hasPools() { return getNumber("RED_EMULATOR_POOLS", 1) != 0; }
/// An emulated multiprocessor runs so many blocks of any kernel at once.
inline constexpr int kBlocksPerMultiprocessor = 2;
inline int countMultiprocessors() {
  return static_cast<int>(getNumber("RED_EMULATOR_MULTIPROCESSORS", 32));
}

cuda::Result fail(cuda::Result result, std::string cause);
/// Traces a call, and fails it if a test asks for that or it lacks a context.
cuda::Result begin(std::string_view call, bool needsContext,
                   std::optional<cuda::Handle> stream = std::nullopt);

/// Fails a call that no capture can hold, and spoils those of the device.
cuda::Result refuseInCapture(Device &device);
/// The same for a call that a thread in the relaxed mode may make. It succeeds
/// there, and wherever nothing is captured.
cuda::Result checkUnsafeCall(Device &device);

/// A call that only hands out `value`.
template <typename T>
cuda::Result give(std::string_view call, bool needsContext, T *result,
                  T value) {
  cuda::Result status = begin(call, needsContext);
  if (status == cuda::Success)
    *result = value;
  return status;
}

/// Runs `body` with the device to itself, unless the call fails before that. A
/// fault of earlier work fails every such call.
template <typename Body>
cuda::Result withDevice(std::string_view call,
                        std::optional<cuda::Handle> stream, Body body) {
  if (cuda::Result status = begin(call, true, stream))
    return status;
  Device &device = getDevice();
  std::lock_guard<std::mutex> lock(device.mutex);
  cuda::Result status = body(device);
  const std::string &fault = device.streams.getFault();
  return fault.empty() ? status : fail(cuda::LaunchFailed, fault);
}

/// Each of these fills its part of `driver`.
void addMemoryCalls(cuda::Driver &driver);
void addKernelCalls(cuda::Driver &driver);

} // namespace red::emulator

#endif // RED_LIB_EMULATOR_CALLS_H

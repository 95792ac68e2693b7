// The driver of libred_emulator.so, with its calls for contexts, streams and
// graphs. Work waits in its stream.

#include "Calls.h"
#include "red/Runtime/Emulator.h"

#include <utility>

using namespace red;
using namespace red::cuda;
using namespace red::emulator;

static int getOrdinal() {
  return static_cast<int>(&getDevice() - getDevices().data());
}

static int getAttribute(int attribute) {
  switch (attribute) {
  case kMultiprocessors:
    return countMultiprocessors();
  case kCapabilityMajor:
    return 9;
  case kHasCooperativeLaunch:
    return 1;
  case kHasPools:
    return hasPools() ? 1 : 0;
  default:
    return 0;
  }
}

static Result waitForStream(Handle stream) {
  return withDevice("cuStreamSynchronize", stream, [&](Device &device) {
    if (device.streams.isCapturing(stream))
      return refuseInCapture(device);
    device.streams.finish(stream, getSeed());
    return Success;
  });
}

static Result waitForDevice() {
  return withDevice("cuCtxSynchronize", std::nullopt, [&](Device &device) {
    if (device.streams.isAnyCapturing())
      return refuseInCapture(device);
    device.streams.finishAll(getSeed());
    return Success;
  });
}

void redEmulatorBeginCapture(void *stream) {
  std::lock_guard<std::mutex> lock(getDevice().mutex);
  getDevice().streams.beginCapture(stream);
}

void *redEmulatorEndCapture(void *stream) {
  std::lock_guard<std::mutex> lock(getDevice().mutex);
  return getDevice().streams.endCapture(stream);
}

void redEmulatorReplay(void *graph, void *stream) {
  std::lock_guard<std::mutex> lock(getDevice().mutex);
  getDevice().streams.replay(*static_cast<Streams::Graph *>(graph), stream);
}

void redEmulatorFinish() {
  for (Device &device : getDevices()) {
    std::lock_guard<std::mutex> lock(device.mutex);
    device.streams.finishAll(getSeed());
  }
}

std::string red::cuda::loadDriver(Driver &driver) {
  driver.cuInit = [](unsigned) { return begin("cuInit", false); };
  driver.cuGetErrorString = [](Result, const char **text) {
    *text = getThread().lastFailure.c_str();
    return Success;
  };
  driver.cuDeviceGet = [](int *device, int ordinal) {
    return static_cast<size_t>(ordinal) < getDevices().size()
               ? give("cuDeviceGet", false, device, ordinal)
               : fail(InvalidDevice, "invalid device ordinal");
  };
  driver.cuDeviceGetCount = [](int *count) {
    return give("cuDeviceGetCount", false, count,
                static_cast<int>(getDevices().size()));
  };
  driver.cuDeviceGetAttribute = [](int *value, int attribute, int) {
    return give("cuDeviceGetAttribute", false, value, getAttribute(attribute));
  };
  driver.cuDevicePrimaryCtxRetain = [](Handle *context, int device) {
    return give<Handle>("cuDevicePrimaryCtxRetain", false, context,
                        &getDevices()[device]);
  };
  driver.cuCtxGetCurrent = [](Handle *context) {
    return give("cuCtxGetCurrent", false, context, getThread().context);
  };
  driver.cuCtxSetCurrent = [](Handle context) {
    return give("cuCtxSetCurrent", false, &getThread().context, context);
  };
  driver.cuCtxGetDevice = [](int *device) {
    return give("cuCtxGetDevice", true, device, getOrdinal());
  };
  driver.cuCtxGetId = [](Handle, unsigned long long *id) {
    return give<unsigned long long>("cuCtxGetId", true, id, getOrdinal());
  };
  driver.cuThreadExchangeStreamCaptureMode = [](int *mode) {
    std::swap(*mode, getThread().captureMode);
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
  driver.cuStreamSynchronize = waitForStream;
  driver.cuCtxSynchronize = waitForDevice;
  addMemoryCalls(driver);
  addKernelCalls(driver);
  return {};
}

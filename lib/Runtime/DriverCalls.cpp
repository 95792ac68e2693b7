#include "DriverCalls.h"

using namespace red;
using namespace red::cuda;

namespace {
struct LoadedDriver {
  Driver driver;
  /// Why there is no GPU, if there is none.
  std::string absence = loadDriver(driver);
  Result initialized = absence.empty() ? driver.cuInit(0) : Success;
};
} // namespace

/// Never destroyed, since a host may free memory while it exits.
static const LoadedDriver &getLoaded() {
  static const LoadedDriver &loaded = *new LoadedDriver;
  return loaded;
}

const Driver &red::cuda::getDriver() { return getLoaded().driver; }

CompilerLog &red::cuda::getCompilerLog() {
  static CompilerLog log;
  return log;
}

static bool failWithoutGpu(const std::string &cause) {
  return failOnDevice(
      RedNoGpu, cause + ". To run without a GPU, compile with "
                        "--red-to-nvvm=emulate and load libred_emulator.so, or "
                        "choose the target 'emulator'");
}

bool red::cuda::check(const char *call, Result result) {
  if (result == Success)
    return true;
  if (result == NoDevice || result == StubLibrary)
    return failWithoutGpu(result == NoDevice ? "no CUDA device is available"
                                             : "no CUDA driver is installed");
  const char *text = nullptr;
  if (getDriver().cuGetErrorString(result, &text) != Success)
    text = "unknown error";
  std::string cause = std::string(call) + " failed with CUDA error " +
                      std::to_string(result) + ": " + text;
  if (result == NotInitialized)
    cause += ". A child of fork cannot use CUDA if its parent has; start the "
             "process with spawn instead";
  if (char *log = getCompilerLog().text; *log) {
    cause += std::string("\n") + log;
    *log = '\0';
  }
  return failOnDevice(result == OutOfMemory ? RedOutOfMemory : RedGpuError,
                      cause);
}

bool red::cuda::startDriver() {
  const LoadedDriver &loaded = getLoaded();
  return loaded.absence.empty() ? check("cuInit", loaded.initialized)
                                : failWithoutGpu(loaded.absence);
}

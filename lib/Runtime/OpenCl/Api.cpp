#include "Api.h"

#include <dlfcn.h>
#include <unistd.h>

using namespace red;
using namespace red::opencl;

namespace {
struct Loader {
  Loader() {
    // A host may have linked a driver, and tools such as Oclgrind preload one.
    bool isLoaded = dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != nullptr;
    void *library = isLoaded ? RTLD_DEFAULT
                             : dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!isLoaded && !library) {
      absence = "no OpenCL loader (libOpenCL.so.1) is installed";
      return;
    }
#define RED_LOAD(name, ...)                                                    \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, #name));      \
  if (!api.name)                                                               \
    absence = "the OpenCL loader lacks " #name;
    RED_OPENCL_CALLS(RED_LOAD)
#undef RED_LOAD
  }

  Api api;
  /// Why there is no OpenCL, if there is none.
  std::string absence;
  pid_t process = getpid();
};
} // namespace

/// Never destroyed, since a host may free memory while it exits.
static const Loader &getLoader() {
  static const Loader &loader = *new Loader;
  return loader;
}

const Api &opencl::getApi() { return getLoader().api; }

bool opencl::failWithoutDevice(const std::string &cause) {
  return failOnDevice(
      RedNoGpu, cause + ". Install an ICD loader and your GPU's OpenCL driver; "
                        "on Debian, pocl-opencl-icd brings both for the CPU");
}

bool opencl::loadApi() {
  const Loader &loader = getLoader();
  if (!loader.absence.empty())
    return failWithoutDevice(loader.absence);
  // The driver's threads are gone, so a call would wait for ever.
  return loader.process == getpid() ||
         failOnDevice(RedGpuError,
                      "a child of fork cannot use OpenCL if its parent "
                      "has; start the process with spawn instead");
}

bool opencl::check(const char *call, int32_t status) {
  bool lacksMemory = status == kAllocationFailure ||
                     status == kOutOfHostMemory || status == kInvalidBufferSize;
  return status == 0 ||
         failOnDevice(lacksMemory ? RedOutOfMemory : RedGpuError,
                      std::string(call) + " failed with OpenCL error " +
                          std::to_string(status));
}

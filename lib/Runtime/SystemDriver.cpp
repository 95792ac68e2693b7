#include "Driver.h"

#include <dlfcn.h>

std::string red::cuda::loadDriver(Driver &driver) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return "no CUDA driver is installed";
#define RED_LOAD(name, ...)                                                    \
  driver.name =                                                                \
      reinterpret_cast<decltype(driver.name)>(dlsym(library, #name));          \
  if (!driver.name)                                                            \
    return "the CUDA driver is older than 12.0: it lacks " #name;
  RED_DRIVER_CALLS(RED_LOAD)
#undef RED_LOAD
  return {};
}

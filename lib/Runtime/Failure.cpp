// `red-lower-to-llvm` gives a CPU module its own copy of this function. This
// one serves GPU modules, and those that another pipeline finished.

#include "red/Runtime/Gpu.h"

#include <cstdio>
#include <cstdlib>

void redFail(int32_t status) {
  const char *cause = status == RedNoGpu || status == RedGpuError
                          ? redGpuDescribeFailure()
                          : redDescribeStatus(status);
  std::fprintf(stderr, "red: error: %s\n", cause ? cause : "unknown status");
  std::exit(EXIT_FAILURE);
}

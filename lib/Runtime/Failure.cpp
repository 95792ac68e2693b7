// `red-lower-to-llvm` gives each module its own copy of this function. This one
// serves modules that another pipeline finished.

#include "red/Runtime/Runtime.h"

#include <cstdio>
#include <cstdlib>

void redFail(int32_t status) {
  const char *cause = redDescribeStatus(status);
  std::fprintf(stderr, "red: error: %s\n", cause ? cause : "unknown status");
  std::exit(EXIT_FAILURE);
}

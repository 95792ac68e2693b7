// Records and reports failures. `red-lower-to-llvm` gives a CPU module without
// entries its own `redFail`, so that it needs no library.

#include "ActiveCall.h"
#include "red/Runtime/Gpu.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

using namespace red;

static thread_local char cause[4096];

int32_t red::reportFailure(int32_t status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  return status;
}

int32_t red::reportStatus(int32_t status) {
  const char *text = status == RedNoGpu || status == RedGpuError
                         ? redGpuDescribeFailure()
                         : redDescribeStatus(status);
  return reportFailure(status, "%s", text ? text : "unknown status");
}

const char *redDescribeFailure() { return cause; }

[[noreturn]] static void leave(int32_t status) {
  if (ActiveCall *call = ActiveCall::get())
    call->fail(status);
  std::fprintf(stderr, "red: error: %s\n", cause);
  std::exit(EXIT_FAILURE);
}

void redFail(int32_t status) { leave(reportStatus(status)); }

void redCallFailAssertion(const char *message) {
  leave(reportFailure(RedAssertionFailed, "%s", message));
}

void redCallFailExtents(const char *what, int64_t first, int64_t second) {
  // A long file name in `what` must not push the extents out of the message.
  constexpr int kRoomForWhat = sizeof cause - 64;
  leave(reportFailure(RedBadOperand, "%.*s %lld and %lld", kRoomForWhat, what,
                      static_cast<long long>(first),
                      static_cast<long long>(second)));
}

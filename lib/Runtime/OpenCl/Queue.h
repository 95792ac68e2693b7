// Where a thread's OpenCL work goes.

#ifndef RED_LIB_RUNTIME_OPENCL_QUEUE_H
#define RED_LIB_RUNTIME_OPENCL_QUEUE_H

#include "Api.h"

#include <optional>

namespace red::opencl {

struct Queue {
  Handle handle = nullptr;
  Handle context = nullptr;
  Handle device = nullptr;
};

/// Nothing after a failure, also an earlier one.
std::optional<Queue> getQueue();

} // namespace red::opencl

#endif // RED_LIB_RUNTIME_OPENCL_QUEUE_H

// The made-up addresses of buffers: a bit that no real address has, the number
// of the buffer, and an offset.

#ifndef RED_LIB_RUNTIME_OPENCL_BUFFERS_H
#define RED_LIB_RUNTIME_OPENCL_BUFFERS_H

#include "Queue.h"

namespace red::opencl {

bool isBufferAddress(const void *address);

struct Place {
  Handle buffer = nullptr;
  uint64_t offset = 0;
};

/// Fails unless `address` is in a buffer of the context of `queue`.
std::optional<Place> findPlace(const void *address, const Queue &queue);

} // namespace red::opencl

#endif // RED_LIB_RUNTIME_OPENCL_BUFFERS_H

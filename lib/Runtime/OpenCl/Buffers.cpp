#include "Buffers.h"

#include "red/Runtime/OpenCl.h"

#include <mutex>
#include <vector>

using namespace red;
using namespace red::opencl;

static constexpr uintptr_t kMark = RED_OPENCL_NO_MEMORY;
static constexpr unsigned kOffsetBits = 38;

namespace {
struct Table {
  struct Entry {
    Handle buffer = nullptr;
    Handle context = nullptr;
  };

  void *add(Entry entry) {
    std::lock_guard<std::mutex> lock(mutex);
    if (unused.empty()) {
      unused.push_back(entries.size());
      entries.emplace_back();
    }
    uintptr_t number = unused.back();
    unused.pop_back();
    entries[number] = entry;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<void *>(kMark + (number << kOffsetBits));
  }

  /// Fails if there is none.
  Entry find(const void *address, bool removes = false) {
    uintptr_t number =
        (reinterpret_cast<uintptr_t>(address) - kMark) >> kOffsetBits;
    std::lock_guard<std::mutex> lock(mutex);
    Entry entry = number < entries.size() ? entries[number] : Entry();
    if (!entry.buffer) {
      failOnDevice(RedGpuError, "expected an address that redOpenClAllocate or "
                                "redOpenClAdopt has given, found another");
    } else if (removes) {
      entries[number] = {};
      unused.push_back(number);
    }
    return entry;
  }

  std::mutex mutex;
  /// The first stands for no memory.
  std::vector<Entry> entries{1};
  std::vector<uintptr_t> unused;
};
} // namespace

/// Never destroyed, since a host may free memory while it exits.
static Table &getTable() {
  static Table &table = *new Table;
  return table;
}

bool opencl::isBufferAddress(const void *address) {
  return reinterpret_cast<uintptr_t>(address) / kMark == 1;
}

std::optional<Place> opencl::findPlace(const void *address,
                                       const Queue &queue) {
  if ((reinterpret_cast<uintptr_t>(address) - kMark) >> kOffsetBits == 0)
    return Place();
  Table::Entry entry = getTable().find(address);
  if (entry.context == queue.context)
    return Place{entry.buffer, reinterpret_cast<uintptr_t>(address) %
                                   (uintptr_t{1} << kOffsetBits)};
  failOnDevice(
      RedGpuError,
      "expected a buffer of the queue's OpenCL context, found one of another");
  return std::nullopt;
}

void *redOpenClAllocate(int64_t bytes) {
  std::optional<Queue> queue = getQueue();
  if (!queue || bytes == 0)
    return nullptr;
  if (bytes < 0 || bytes >> kOffsetBits != 0) {
    failOnDevice(RedOutOfMemory, redDescribeStatus(RedOutOfMemory));
    return nullptr;
  }
  Handle buffer =
      RED_CL_CREATE(clCreateBuffer, queue->context, kReadWrite, bytes, nullptr);
  return buffer ? getTable().add({buffer, queue->context}) : nullptr;
}

void *redOpenClAdopt(void *buffer) {
  Handle context = nullptr;
  if (!buffer || !loadApi() ||
      !RED_CL_GET(clGetMemObjectInfo, context, buffer, kBufferContext) ||
      !RED_CL(clRetainMemObject, buffer))
    return nullptr;
  return getTable().add({buffer, context});
}

void *redOpenClGetBuffer(const void *address) {
  return address ? getTable().find(address).buffer : nullptr;
}

void redOpenClFree(void *address) {
  if (!address || !loadApi())
    return;
  if (Handle buffer = getTable().find(address, /*removes=*/true).buffer)
    RED_CL(clReleaseMemObject, buffer);
}

void redOpenClCopy(void *target, const void *source, int64_t bytes) {
  std::optional<Queue> queue = bytes > 0 ? getQueue() : std::nullopt;
  if (!queue)
    return;
  // If neither is on the device, looking for the target says so.
  bool isRead = isBufferAddress(source) && !isBufferAddress(target);
  std::optional<Place> to = isRead ? Place() : findPlace(target, *queue);
  std::optional<Place> from =
      isBufferAddress(source) ? findPlace(source, *queue) : Place();
  if (!to || !from)
    return;
  Handle own = queue->handle;
  if (isRead)
    RED_CL(clEnqueueReadBuffer, own, from->buffer, 1, from->offset, bytes,
           target, 0, nullptr, nullptr);
  else if (!from->buffer)
    RED_CL(clEnqueueWriteBuffer, own, to->buffer, 1, to->offset, bytes, source,
           0, nullptr, nullptr);
  else
    RED_CL(clEnqueueCopyBuffer, own, from->buffer, to->buffer, from->offset,
           to->offset, bytes, 0, nullptr, nullptr);
  RED_CL(clFinish, own);
}

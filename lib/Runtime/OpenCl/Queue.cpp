#include "Queue.h"

#include "red/Runtime/OpenCl.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <vector>

using namespace red;
using namespace red::opencl;

static thread_local Handle threadQueue = nullptr;

void redOpenClSetQueue(void *queue) { threadQueue = queue; }

void *redOpenClGetQueue() { return threadQueue; }

static std::string describe(Handle device, uint32_t what) {
  return readText([&](auto... text) {
    return getApi().clGetDeviceInfo(device, what, text...);
  });
}

/// What `list(room, handles, count)` gives. It answers `none` if there are
/// none.
template <typename List>
static std::vector<Handle> listAll(const char *call, int32_t none, List list) {
  uint32_t count = 0;
  int32_t status = list(0, nullptr, &count);
  if (status == none || !check(call, status) || count == 0)
    return {};
  std::vector<Handle> handles(count);
  return check(call, list(count, handles.data(), nullptr))
             ? handles
             : std::vector<Handle>();
}

static Handle chooseDevice() {
  std::vector<Handle> devices;
  for (int64_t type : {kGpu, kAnyType})
    for (Handle platform : listAll("clGetPlatformIDs", kPlatformNotFound,
                                   getApi().clGetPlatformIDs))
      for (Handle device :
           listAll("clGetDeviceIDs", kDeviceNotFound, [&](auto... list) {
             return getApi().clGetDeviceIDs(platform, type, list...);
           }))
        if (std::find(devices.begin(), devices.end(), device) == devices.end())
          devices.push_back(device);
  if (devices.empty()) {
    failWithoutDevice("no OpenCL device is available");
    return nullptr;
  }

  const char *variable = std::getenv("RED_OPENCL_DEVICE");
  std::string wanted = variable ? variable : "";
  std::string names;
  for (Handle device : devices) {
    std::string name = describe(device, kDeviceName);
    if (name.find(wanted) != std::string::npos)
      return device;
    names += (names.empty() ? "'" : ", '") + name + "'";
  }
  failOnDevice(RedNoGpu, "expected a part of the name of an OpenCL device in "
                         "RED_OPENCL_DEVICE, found '" +
                             wanted + "'; the devices are " + names);
  return nullptr;
}

static std::optional<Queue> getOwnQueue() {
  static std::mutex mutex;
  static Queue own;
  std::lock_guard<std::mutex> lock(mutex);
  if (!own.context &&
      (own.device = chooseDevice())) // NOLINT(*-assignment-in-if-*)
    own.context = RED_CL_CREATE(clCreateContext, nullptr, 1, &own.device,
                                nullptr, nullptr);
  if (own.context && !own.handle)
    own.handle =
        RED_CL_CREATE(clCreateCommandQueue, own.context, own.device, 0);
  return own.handle ? std::optional(own) : std::nullopt;
}

std::optional<Queue> opencl::getQueue() {
  if (hasFailedOnDevice() || !loadApi())
    return std::nullopt;
  if (!threadQueue)
    return getOwnQueue();
  Queue queue{threadQueue};
  uint64_t properties = 0;
  if (!RED_CL_GET(clGetCommandQueueInfo, queue.context, threadQueue,
                  kQueueContext) ||
      !RED_CL_GET(clGetCommandQueueInfo, queue.device, threadQueue,
                  kQueueDevice) ||
      !RED_CL_GET(clGetCommandQueueInfo, properties, threadQueue,
                  kQueueProperties))
    return std::nullopt;
  if (properties & kOutOfOrder) {
    failOnDevice(
        RedGpuError,
        "expected an OpenCL queue that runs in order, found one that does not");
    return std::nullopt;
  }
  return queue;
}

void redOpenClGetLimits(RedOpenClLimits *limits) {
  std::optional<Queue> queue = getQueue();
  size_t groupSize = 0;
  uint64_t localMemory = 0;
  uint64_t type = 0;
  if (!queue ||
      !RED_CL_GET(clGetDeviceInfo, type, queue->device, kDeviceType) ||
      !RED_CL_GET(clGetDeviceInfo, groupSize, queue->device,
                  kDeviceGroupSize) ||
      !RED_CL_GET(clGetDeviceInfo, localMemory, queue->device,
                  kDeviceLocalMemory))
    return;
  // A CPU runs a group's items in turn, so more than a warp only adds barriers.
  if ((type & (kCpu | kGpu)) == kCpu)
    groupSize = std::min<size_t>(groupSize, 32);
  std::string extensions = describe(queue->device, kDeviceExtensions);
  *limits = {static_cast<int64_t>(groupSize), static_cast<int64_t>(localMemory),
             extensions.find("cl_khr_fp64") == std::string::npos ? 0 : 1};
}

void redOpenClWait() {
  if (std::optional<Queue> queue = getQueue())
    RED_CL(clFinish, queue->handle);
}

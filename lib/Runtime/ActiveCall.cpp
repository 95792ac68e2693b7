#include "ActiveCall.h"

#include "FloatMode.h"
#include "Stack.h"
#include "red/Runtime/Gpu.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <sys/mman.h>

using namespace red;

static thread_local ActiveCall *active;

/// More than any machine has, and few enough that a sum cannot wrap.
static constexpr int64_t kTooManyBytes = int64_t{1} << 52;

static void *toPointer(uintptr_t address) {
  return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

static void *allocateMemory(bool isOnDevice, int64_t bytes) {
  if (isOnDevice)
    return redGpuAllocate(bytes);
  // With an alignment, glibc would often not reuse the block of the last call.
  void *memory = std::malloc(bytes == 0 ? 1 : static_cast<size_t>(bytes));
  if (!memory)
    return nullptr;
#ifdef MADV_HUGEPAGE
  uintptr_t end = reinterpret_cast<uintptr_t>(memory) + bytes;
  uintptr_t first = (end - bytes + kLargestPage - 1) & -kLargestPage;
  if (bytes >= kFewestHugePageBytes)
    madvise(toPointer(first), (end - first) & -kLargestPage, MADV_HUGEPAGE);
#endif
  return memory;
}

static void freeMemory(bool isOnDevice, void *memory) {
  if (isOnDevice)
    redGpuFree(memory);
  else
    std::free(memory);
}

namespace {
/// Makes the caller's stream this thread's, while it lasts.
class StreamScope {
public:
  explicit StreamScope(const RedCall *call) : previous(redGpuGetStream()) {
    if (call && call->context)
      redGpuSetStream(call->context->stream);
  }
  StreamScope(const StreamScope &) = delete;
  StreamScope &operator=(const StreamScope &) = delete;
  ~StreamScope() { redGpuSetStream(previous); }

private:
  void *previous;
};
} // namespace

ActiveCall::ActiveCall(const RedEntry &entry, RedArray *results,
                       const RedCall *call, Mode mode)
    : entry(entry), results(results), options(call ? *call : RedCall{}),
      mode(mode) {}

ActiveCall *ActiveCall::get() { return active; }

const RedCall &ActiveCall::getOptions() {
  static constexpr RedCall kNone{};
  return active ? active->options : kNone;
}

int32_t ActiveCall::catchFailure(const int64_t *words) {
  if (setjmp(start) != 0) // NOLINT(modernize-avoid-setjmp-longjmp)
    return failure;
  (mode == Run ? entry.run : entry.plan)(words);
  return RedSuccess;
}

void ActiveCall::fail(int32_t status) {
  failure = status;
  std::longjmp(start, 1); // NOLINT(modernize-avoid-setjmp-longjmp)
}

int32_t ActiveCall::run(const int64_t *words) {
  DefaultFloatMode floatMode;
  StreamScope stream(&options);
  // A host's parallel loop may make a call of its own on this thread.
  ActiveCall *outer = std::exchange(active, this);
  int32_t status = RedSuccess;
  if (!runWithStack(kCallStackBytes, [&] { status = catchFailure(words); }))
    status = reportStatus(RedOutOfMemory);
  active = outer;
  for (Allocation &allocation : allocations)
    if (status != RedSuccess)
      freeMemory(allocation.isOnDevice, allocation.memory);
    else if (allocation.result)
      allocation.result->data = allocation.memory;
  if (status != RedSuccess)
    redGpuTakeStatus();
  return status;
}

int64_t ActiveCall::getWorkspaceBytes() const {
  int64_t peak = workspace.getPeak();
  return peak == 0 ? 0 : peak + Workspace::kAlignment - 1;
}

bool ActiveCall::isInWorkspace(bool isOnDevice) const {
  return (mode != Run || options.workspace) &&
         isOnDevice == Signature(entry).isOnDevice();
}

/// In a plan, any address but null will do.
uintptr_t ActiveCall::getWorkspaceStart() const {
  auto address =
      mode == Run ? reinterpret_cast<uintptr_t>(options.workspace) : 1;
  return (address + Workspace::kAlignment - 1) & -Workspace::kAlignment;
}

void *ActiveCall::allocateOwn(bool isOnDevice, int64_t bytes,
                              RedArray *result) {
  if (mode != Run)
    return toPointer(getWorkspaceStart());
  void *memory = allocateMemory(isOnDevice, bytes);
  if (int32_t status = isOnDevice ? redGpuTakeStatus()
                       : memory   ? RedSuccess
                                  : RedOutOfMemory)
    fail(reportStatus(status));
  allocations.push_back({memory, isOnDevice, result});
  return memory;
}

void *ActiveCall::allocate(bool isOnDevice, int64_t bytes) {
  if (bytes < 0 || bytes >= kTooManyBytes)
    fail(reportStatus(RedOutOfMemory));
  // So a call that needs no memory asks for no workspace.
  if (isOnDevice && bytes == 0)
    return nullptr;
  if (!isInWorkspace(isOnDevice))
    return allocateOwn(isOnDevice, bytes, nullptr);
  int64_t offset = workspace.take(bytes);
  if (workspace.getPeak() >= kTooManyBytes)
    fail(reportStatus(RedOutOfMemory));
  if (mode == Run && getWorkspaceBytes() > options.workspaceBytes)
    fail(reportStatus(RedWorkspaceTooSmall));
  return toPointer(getWorkspaceStart() + offset);
}

void ActiveCall::free(bool isOnDevice, void *memory) {
  uintptr_t offset = reinterpret_cast<uintptr_t>(memory) - getWorkspaceStart();
  if (isInWorkspace(isOnDevice) &&
      offset < static_cast<uintptr_t>(workspace.getPeak()))
    return workspace.giveBack(static_cast<int64_t>(offset));
  if (mode != Run)
    return;
  auto own =
      std::find_if(allocations.rbegin(), allocations.rend(),
                   [&](Allocation each) { return each.memory == memory; });
  if (own != allocations.rend())
    allocations.erase(std::next(own).base());
  freeMemory(isOnDevice, memory);
}

void *ActiveCall::getResult(int64_t number) {
  Signature signature(entry);
  OperandType type = signature.getResult(number);
  RedArray &result = results[number];
  int32_t rank = type.getRank();
  if (mode != Plan && result.data) {
    if (int32_t status =
            checkOperand(entry, "result", number, type, extents, result))
      fail(status);
    return result.data;
  }

  if (rank > 0 && !result.shape)
    fail(
        reportFailure(RedBadOperand,
                      "result %lld of @%s: expected room for %d extents, found "
                      "a null shape",
                      static_cast<long long>(number), entry.name, rank));
  int64_t bytes = describeType(type.getType()).bytes;
  bool isEmpty = std::count(extents, extents + rank, 0) > 0;
  for (int32_t axis = 0; axis < rank && !isEmpty; ++axis)
    if (extents[axis] < 0 ||
        __builtin_mul_overflow(bytes, extents[axis], &bytes))
      fail(reportStatus(RedOutOfMemory));
  result.type = type.getType();
  result.rank = rank;
  std::copy_n(extents, rank, result.shape);
  result.strides = nullptr;
  return allocateOwn(signature.isOnDevice() &&
                         type.getForm() != OperandType::Scalar,
                     isEmpty ? 0 : bytes, &result);
}

void *redCallAllocate(int64_t bytes) {
  return active ? active->allocate(false, bytes) : allocateMemory(false, bytes);
}

void redCallFree(void *memory) {
  active ? active->free(false, memory) : freeMemory(false, memory);
}

void *redCallGpuAllocate(int64_t bytes) {
  return active ? active->allocate(true, bytes) : allocateMemory(true, bytes);
}

void redCallGpuFree(void *memory) {
  active ? active->free(true, memory) : freeMemory(true, memory);
}

void redCallSetExtent(int64_t axis, int64_t extent) {
  active->setExtent(axis, extent);
}

void *redCallGetResult(int64_t number) { return active->getResult(number); }

void redFreeResult(int32_t isOnDevice, void *data, const RedCall *call) {
  StreamScope stream(call);
  freeMemory(isOnDevice != 0, data);
}

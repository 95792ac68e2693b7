#include "ActiveCall.h"

#include "FloatMode.h"
#include "OpenCl/Buffers.h"
#include "Stack.h"
#include "red/Runtime/Gpu.h"
#include "red/Runtime/OpenCl.h"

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

static void *allocateMemory(Memory where, int64_t bytes) {
  if (where != Memory::Host)
    return (where == Memory::Cuda ? redGpuAllocate : redOpenClAllocate)(bytes);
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

static void freeMemory(Memory where, void *memory) {
  if (where != Memory::Host)
    (where == Memory::Cuda ? redGpuFree : redOpenClFree)(memory);
  else
    std::free(memory);
}

namespace {
/// Makes the caller's stream or queue this thread's, while it lasts. The code
/// of a call uses only one of the two.
class StreamScope {
public:
  explicit StreamScope(const RedCall *call) {
    if (!call || !call->context)
      return;
    redGpuSetStream(call->context->stream);
    redOpenClSetQueue(call->context->stream);
  }
  StreamScope(const StreamScope &) = delete;
  StreamScope &operator=(const StreamScope &) = delete;
  ~StreamScope() {
    redGpuSetStream(stream);
    redOpenClSetQueue(queue);
  }

private:
  void *stream = redGpuGetStream();
  void *queue = redOpenClGetQueue();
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
      freeMemory(allocation.where, allocation.memory);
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

bool ActiveCall::isInWorkspace(Memory where) const {
  return (mode != Run || options.workspace) &&
         where == Signature(entry).getMemory();
}

/// In a plan, any address but null will do.
uintptr_t ActiveCall::getWorkspaceStart() const {
  auto address =
      mode == Run ? reinterpret_cast<uintptr_t>(options.workspace) : 1;
  return (address + Workspace::kAlignment - 1) & -Workspace::kAlignment;
}

void *ActiveCall::allocateOwn(Memory where, int64_t bytes, RedArray *result) {
  if (mode != Run)
    return toPointer(getWorkspaceStart());
  void *memory = allocateMemory(where, bytes);
  if (int32_t status = where != Memory::Host ? redGpuTakeStatus()
                       : memory              ? RedSuccess
                                             : RedOutOfMemory)
    fail(reportStatus(status));
  allocations.push_back({memory, where, result});
  return memory;
}

void *ActiveCall::allocate(Memory where, int64_t bytes) {
  if (bytes < 0 || bytes >= kTooManyBytes)
    fail(reportStatus(RedOutOfMemory));
  // So a call that needs no memory asks for no workspace.
  if (where != Memory::Host && bytes == 0)
    return nullptr;
  if (!isInWorkspace(where))
    return allocateOwn(where, bytes, nullptr);
  int64_t offset = workspace.take(bytes);
  if (workspace.getPeak() >= kTooManyBytes)
    fail(reportStatus(RedOutOfMemory));
  if (mode == Run && getWorkspaceBytes() > options.workspaceBytes)
    fail(reportStatus(RedWorkspaceTooSmall));
  return toPointer(getWorkspaceStart() + offset);
}

void ActiveCall::free(Memory where, void *memory) {
  uintptr_t offset = reinterpret_cast<uintptr_t>(memory) - getWorkspaceStart();
  if (isInWorkspace(where) &&
      offset < static_cast<uintptr_t>(workspace.getPeak()))
    return workspace.giveBack(static_cast<int64_t>(offset));
  if (mode != Run)
    return;
  auto own =
      std::find_if(allocations.rbegin(), allocations.rend(),
                   [&](Allocation each) { return each.memory == memory; });
  if (own != allocations.rend())
    allocations.erase(std::next(own).base());
  freeMemory(where, memory);
}

void *ActiveCall::getResult(int64_t number) {
  Signature signature(entry);
  OperandType type = signature.getResult(number);
  RedArray &result = results[number];
  int32_t rank = type.getRank();
  if (mode != Plan && result.data) {
    if (int32_t status = checkOperand(entry, /*isArgument=*/false, number, type,
                                      extents, result))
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
  return allocateOwn(type.getForm() == OperandType::Scalar
                         ? Memory::Host
                         : signature.getMemory(),
                     isEmpty ? 0 : bytes, &result);
}

static void *allocateInCall(Memory where, int64_t bytes) {
  return active ? active->allocate(where, bytes) : allocateMemory(where, bytes);
}

static void freeInCall(Memory where, void *memory) {
  active ? active->free(where, memory) : freeMemory(where, memory);
}

void *redCallAllocate(int64_t bytes) {
  return allocateInCall(Memory::Host, bytes);
}
void redCallFree(void *memory) { freeInCall(Memory::Host, memory); }

void *redCallGpuAllocate(int64_t bytes) {
  return allocateInCall(Memory::Cuda, bytes);
}
void redCallGpuFree(void *memory) { freeInCall(Memory::Cuda, memory); }

void *redCallOpenClAllocate(int64_t bytes) {
  return allocateInCall(Memory::OpenCl, bytes);
}
void redCallOpenClFree(void *memory) { freeInCall(Memory::OpenCl, memory); }

void redCallSetExtent(int64_t axis, int64_t extent) {
  active->setExtent(axis, extent);
}

void *redCallGetResult(int64_t number) { return active->getResult(number); }

void redFreeResult(int32_t isOnDevice, void *data, const RedCall *call) {
  StreamScope stream(call);
  Memory onDevice =
      opencl::isBufferAddress(data) ? Memory::OpenCl : Memory::Cuda;
  freeMemory(isOnDevice ? onDevice : Memory::Host, data);
}

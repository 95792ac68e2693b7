// A thread with a large stack would be simpler, but it would lack the caller's
// CUDA context, and could not load a library while the caller is loading one.

#include "Stack.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

using namespace red;

static constexpr size_t kGuardBytes = 1 << 20;

namespace {
struct Bounds {
  uintptr_t low = 0;
  uintptr_t high = 0;
};

struct Unmap {
  size_t bytes;
  void operator()(void *memory) const { munmap(memory, bytes); }
};
using Mapping = std::unique_ptr<void, Unmap>;

struct Job {
  void (*body)(void *);
  void *data;
};
} // namespace

/// Of the stack that this thread is on.
static thread_local std::optional<Bounds> bounds;

/// Empty if the system does not tell.
static Bounds findThreadStack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0)
    return {};
  void *start = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &start, &bytes);
  pthread_attr_destroy(&attributes);
  auto low = reinterpret_cast<uintptr_t>(start);
  return {low, low + bytes};
}

/// Only the pages that get used take any memory.
static Mapping mapStack(size_t bytes) {
  void *memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED)
    return Mapping(nullptr, {0});
  mprotect(memory, kGuardBytes, PROT_NONE);
  return Mapping(memory, {bytes});
}

static void runOn(const Mapping &stack, Job job) {
  // `makecontext` cannot pass a pointer.
  static thread_local Job starting;
  starting = job;
  size_t bytes = stack.get_deleter().bytes;
  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {stack.get(), 0, bytes};
  callee.uc_link = &caller;
  makecontext(&callee, [] { starting.body(starting.data); }, 0);

  auto start = reinterpret_cast<uintptr_t>(stack.get());
  std::optional<Bounds> outer =
      std::exchange(bounds, Bounds{start + kGuardBytes, start + bytes});
  swapcontext(&caller, &callee);
  bounds = outer;
}

[[gnu::noinline]] static bool runOnSpareStack(size_t bytes, Job job) {
  // A thread keeps the stack of its calls, since they may be many and short.
  static thread_local Mapping kept(nullptr, {0});
  bool isForCall = bytes == kCallStackBytes;
  // With twice the bytes, work inside this work needs no further stack.
  Mapping stack = isForCall && kept ? std::move(kept) : mapStack(2 * bytes);
  if (!stack)
    return false;
  runOn(stack, job);
  if (isForCall)
    kept = std::move(stack);
  return true;
}

bool red::runWithStack(size_t bytes, void (*body)(void *), void *data) {
  if (!bounds)
    bounds = findThreadStack();
  // In a host's coroutine this is out of bounds, and the room is unknown.
  auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (here < bounds->low + bytes || here > bounds->high)
    return runOnSpareStack(bytes, {body, data});
  body(data);
  return true;
}

// `swapcontext` makes a system call at each switch, so it only enters a new
// stack. Every later switch is a `_longjmp`, whose fortified form would refuse.
#undef _FORTIFY_SOURCE

#include "Fiber.h"

#include <new>
#include <sys/mman.h>
#include <ucontext.h>

using namespace red::emulator;

/// Kernels are not optimized, so each of their values has a slot on the stack.
static constexpr size_t kStackBytes = 1 << 20;
static constexpr size_t kGuardBytes = 64 << 10;

static Fiber *running = nullptr;
static std::jmp_buf scheduler;

Fiber::Fiber()
    : stack(mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
  if (stack == MAP_FAILED)
    throw std::bad_alloc();
  mprotect(stack, kGuardBytes, PROT_NONE);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stack, 0, kStackBytes};
  context.uc_link = nullptr;
  makecontext(&context, enter, 0);
  running = this;
  if (!_setjmp(scheduler))
    setcontext(&context);
}

Fiber::~Fiber() { munmap(stack, kStackBytes); }

void Fiber::enter() {
  if (_setjmp(running->atStart))
    running->body();
  _longjmp(scheduler, 1);
}

void Fiber::switchTo(std::jmp_buf target) {
  if (!_setjmp(scheduler))
    _longjmp(target, 1);
}

void Fiber::start(void (*newBody)()) {
  body = newBody;
  running = this;
  switchTo(atStart);
}

void Fiber::resume() {
  running = this;
  switchTo(atYield);
}

void Fiber::yield() {
  if (!_setjmp(running->atYield))
    _longjmp(scheduler, 1);
}

// Counts the instructions that one thread executes, with x86's trap flag. That
// makes the CPU raise SIGTRAP after each of them, so the count is exact, and
// needs none of the hardware's counters, which a virtual machine may hide.

#include <signal.h>
#include <stddef.h>
#include <stdint.h>

enum { kTrapFlag = 0x100 };

static const uint64_t *bounds;
static int64_t numBounds;
static volatile int64_t steps;
static struct sigaction previous;

static void countStep(int signal, siginfo_t *info, void *context) {
  (void)signal;
  (void)context;
  uint64_t address = (uint64_t)info->si_addr;
  for (int64_t i = 0; i < numBounds; i += 2)
    if (bounds[i] <= address && address < bounds[i + 1])
      ++steps;
}

/// Starts to count the instructions that lie in any of some ranges of
/// addresses. `ranges` has `count` numbers: the start and the end of each.
void startCounting(const uint64_t *ranges, int64_t count) {
  bounds = ranges;
  numBounds = count;
  steps = 0;
  struct sigaction action = {.sa_sigaction = countStep, .sa_flags = SA_SIGINFO};
  sigaction(SIGTRAP, &action, &previous);
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | kTrapFlag);
}

int64_t stopCounting(void) {
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() &
                                 ~(uint64_t)kTrapFlag);
  sigaction(SIGTRAP, &previous, NULL);
  return steps;
}

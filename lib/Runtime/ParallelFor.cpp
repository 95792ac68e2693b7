// Runs tasks on the runtime's own threads.
//
// OpenMP would be a library that each compiled one needs at run time, would
// clash with the copy that a framework in the same process brings, and would
// allocate in a call.

#include "ActiveCall.h"
#include "FloatMode.h"
#include "ProcessCpus.h"
#include "Stack.h"
#include "red/Runtime/Runtime.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <thread>

#include <pthread.h>
#include <semaphore.h>
#include <strings.h>

using namespace red;
using Clock = std::chrono::steady_clock;

/// Long enough to bridge the calls of one loop, and short enough to starve no
/// pool of the host's. OpenMP's settings for this are heeded.
static Clock::duration getIdleSpin() {
  static const long milliseconds = [] {
    if (const char *time = std::getenv("KMP_BLOCKTIME"))
      return std::clamp(std::strtol(time, nullptr, 10), 0L, 1000L);
    const char *policy = std::getenv("OMP_WAIT_POLICY");
    return !policy ? 1L : strcasecmp(policy, "active") == 0 ? 200L : 0L;
  }();
  return std::chrono::milliseconds(milliseconds);
}

/// Waits a moment, and now and then lets another thread have the core.
static void relax(int64_t round) {
  constexpr int64_t kRoundsPerYield = 256;
  if (round % kRoundsPerYield == 0)
    return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

namespace {
class Pool;

/// A thread and its share of the tasks, alone in their cache lines.
struct Seat {
  enum State : uint8_t { Idle, Asleep, Offered, Working };

  Pool *pool = nullptr;
  int64_t number = 0;
  std::atomic<State> state = Idle;
  sem_t bell;
  alignas(64) std::atomic<int64_t> next = 0;
  int64_t end = 0;
};

/// The caller has seat 0. It never waits for a thread that has not started on
/// the job, so a thread that is slow to wake delays nothing.
class Pool {
public:
  /// Returns false, and runs nothing, if another call has the pool.
  bool tryRun(int64_t wanted, int64_t tasks, RedTaskRange range, void *data) {
    constexpr int64_t kBatchesPerShare = 64;
    if (isBusy.exchange(true, std::memory_order_acquire))
      return false;
    threads = grow(wanted);
    run = range;
    closure = data;
    batch = tasks / (threads * kBatchesPerShare) + 1;
    for (int64_t i = 0, begin = 0; i < threads; ++i) {
      seats[i].next.store(begin, std::memory_order_relaxed);
      begin += tasks / threads + (i < tasks % threads ? 1 : 0);
      seats[i].end = begin;
    }
    for (int64_t i = 1; i < threads; ++i)
      if (seats[i].state.exchange(Seat::Offered) == Seat::Asleep)
        sem_post(&seats[i].bell);
    work(0);
    for (int64_t i = 1; i < threads; ++i) {
      Seat::State offered = Seat::Offered;
      seats[i].state.compare_exchange_strong(offered, Seat::Idle);
      for (int64_t round = 1; seats[i].state == Seat::Working; ++round)
        relax(round);
    }
    isBusy.store(false, std::memory_order_release);
    return true;
  }

private:
  /// Returns how many of `wanted` seats there are.
  int64_t grow(int64_t wanted) {
    while (static_cast<int64_t>(seats.size()) < wanted) {
      Seat &seat = seats.emplace_back();
      seat.pool = this;
      seat.number = static_cast<int64_t>(seats.size()) - 1;
      if (seat.number > 0 && !start(seat)) {
        seats.pop_back();
        return static_cast<int64_t>(seats.size());
      }
    }
    return wanted;
  }

  /// The host's signals stay with the host's threads. Nor does the new thread
  /// take over the host's stack limit, or the pinning of the calling thread.
  static bool start(Seat &seat) {
    sem_init(&seat.bell, 0, 0);
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF})
      sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * kCallStackBytes);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, serve, &seat) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (!started)
      return false;
    if (std::optional<cpu_set_t> cpus = findProcessCpus())
      pthread_setaffinity_np(thread, sizeof *cpus, &*cpus);
    pthread_detach(thread);
    return true;
  }

  static void *serve(void *argument) {
    DefaultFloatMode floatMode;
    Seat &seat = *static_cast<Seat *>(argument);
    while (true) {
      Clock::time_point deadline = Clock::now() + getIdleSpin();
      for (int64_t round = 1;
           seat.state == Seat::Idle && Clock::now() < deadline; ++round)
        relax(round);
      Seat::State seen = Seat::Idle;
      if (seat.state.compare_exchange_strong(seen, Seat::Asleep)) {
        while (sem_wait(&seat.bell) != 0 && errno == EINTR)
          continue;
      } else if (seat.state.compare_exchange_strong(seen, Seat::Working)) {
        seat.pool->work(seat.number);
        seat.state = Seat::Idle;
      }
    }
  }

  /// A thread starts with its own share, which keeps its reads sequential and,
  /// from call to call, in its own cache. Then it helps the others.
  void work(int64_t number) {
    for (int64_t i = 0; i < threads; ++i) {
      Seat &share = seats[(number + i) % threads];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        int64_t begin = share.next.fetch_add(batch, std::memory_order_relaxed);
        if (begin < share.end)
          run(closure, begin, std::min(begin + batch, share.end));
      }
    }
  }

  std::atomic<bool> isBusy = false;
  std::deque<Seat> seats;
  int64_t threads = 0;
  RedTaskRange run = nullptr;
  void *closure = nullptr;
  /// How many tasks to claim at once.
  int64_t batch = 0;
};
} // namespace

/// Never destroyed, since its threads last as long as the process.
static std::atomic<Pool *> sharedPool;

/// A child of `fork` has none of the threads, so it starts anew.
[[gnu::constructor]] static void forgetPoolAfterFork() {
  pthread_atfork(nullptr, nullptr, [] { sharedPool = nullptr; });
}

static Pool &getPool() {
  Pool *pool = sharedPool;
  if (pool)
    return *pool;
  auto *created = new Pool;
  if (sharedPool.compare_exchange_strong(pool, created))
    return *created;
  delete created;
  return *pool;
}

/// Runs `body` on a thread of the host's, with the floating-point mode and the
/// stack of the pool's. Returns false if there is no memory for that stack.
template <typename Body> static bool runAsInPool(Body body) {
  DefaultFloatMode floatMode;
  return runWithStack(kCallStackBytes, body);
}

static bool runInHostsLoop(RedContext &context, int64_t threads, int64_t tasks,
                           RedTaskRange run, void *closure) {
  struct Job {
    RedTaskRange run;
    void *closure;
    std::atomic<bool> hasRunAll = true;
  } job{run, closure};
  context.parallelFor(
      &context, threads, tasks,
      [](void *data, int64_t begin, int64_t end) {
        Job &job = *static_cast<Job *>(data);
        if (!runAsInPool([&] { job.run(job.closure, begin, end); }))
          job.hasRunAll = false;
      },
      &job);
  return job.hasRunAll;
}

void redRunIsolated(void (*body)(void *), void *closure) {
  if (!runAsInPool([&] { body(closure); }))
    redFail(RedOutOfMemory);
}

void redParallelFor(RedContext *context, int64_t threads, int64_t tasks,
                    RedTaskRange run, void *closure) {
  threads = std::min(threads, tasks);
  if (!context)
    context = ActiveCall::getOptions().context;
  auto runInOwnPool = [&] {
    // If the pool is busy, so are the cores.
    if (threads <= 1 || !getPool().tryRun(threads, tasks, run, closure))
      run(closure, 0, tasks);
  };
  bool hasRun = threads > 1 && context && context->parallelFor
                    ? runInHostsLoop(*context, threads, tasks, run, closure)
                    : runAsInPool(runInOwnPool);
  if (!hasRun)
    redFail(RedOutOfMemory);
}

// Runs tasks on the threads of LLVM's OpenMP runtime.
//
// It is called by its own entry points rather than through `#pragma omp`, with
// which GCC would pick another runtime.

#include "red/Runtime/Runtime.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>

namespace {
/// The runtime's `ident_t`.
struct SourceLocation {
  int32_t reserved = 0;
  int32_t flags = 2; // KMP_IDENT_KMPC
  int32_t alsoReserved[2] = {};
  const char *text = ";red;redParallelFor;0;0;;";
};

/// One thread's tasks, alone in a cache line.
struct alignas(64) Share {
  std::atomic<int64_t> next;
  int64_t end;
};

struct Job {
  RedTaskRange run;
  void *closure;
  int64_t threads;
  /// How many tasks to claim at once.
  int64_t batch;
  Share *shares;
};
} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
int32_t __kmpc_global_thread_num(SourceLocation *);
void __kmpc_push_num_threads(SourceLocation *, int32_t thread, int32_t count);
void __kmpc_fork_call(SourceLocation *, int32_t arguments,
                      void (*work)(int32_t *, int32_t *, Job *), ...);
int kmp_get_blocktime();
void kmp_set_blocktime(int milliseconds);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

/// A thread starts with its own share, which keeps its reads sequential and,
/// from call to call, in its own cache. Then it helps the others.
static void work(int32_t *, int32_t *thread, Job *job) {
  for (int64_t i = 0; i < job->threads; ++i) {
    Share &share = job->shares[(*thread + i) % job->threads];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      int64_t begin =
          share.next.fetch_add(job->batch, std::memory_order_relaxed);
      if (begin < share.end)
        job->run(job->closure, begin, std::min(begin + job->batch, share.end));
    }
  }
}

/// By default idle threads spin for 200 ms, which starves a host's own pool.
/// The setting belongs to the calling thread.
static void shortenIdleSpin() {
  static const bool isUsersChoice =
      std::getenv("KMP_BLOCKTIME") || std::getenv("OMP_WAIT_POLICY");
  if (!isUsersChoice && kmp_get_blocktime() > 1)
    kmp_set_blocktime(1);
}

void redParallelFor(RedContext *context, int64_t threads, int64_t tasks,
                    RedTaskRange run, void *closure) {
  constexpr int64_t kBatchesPerShare = 64;
  threads = std::min(threads, tasks);
  if (context && context->parallelFor && threads > 1)
    return context->parallelFor(context, threads, tasks, run, closure);
  std::unique_ptr<Share[]> shares;
  if (threads > 1)
    shares.reset(new (std::nothrow) Share[threads]);
  if (!shares)
    return run(closure, 0, tasks);

  for (int64_t i = 0, begin = 0; i < threads; ++i) {
    shares[i].next.store(begin, std::memory_order_relaxed);
    begin += tasks / threads + (i < tasks % threads ? 1 : 0);
    shares[i].end = begin;
  }
  Job job{run, closure, threads, tasks / (threads * kBatchesPerShare) + 1,
          shares.get()};
  static SourceLocation location;
  int32_t caller = __kmpc_global_thread_num(&location);
  shortenIdleSpin();
  __kmpc_push_num_threads(&location, caller, static_cast<int32_t>(threads));
  __kmpc_fork_call(&location, 1, work, &job);
}

// The machine's limit: copy memory.

#include "red/Runtime/Runtime.h"

#include <stdatomic.h>
#include <string.h>

enum { kLine = 64 };
typedef uint64_t Line __attribute__((vector_size(kLine)));
enum Way { kByMemcpy, kByStores, kPastCaches };

typedef struct {
  Line *to;
  const Line *from;
  int64_t linesPerTask;
  int64_t way;
} Job;

static void copyTasks(void *closure, int64_t begin, int64_t end) {
  const Job *job = closure;
  Line *to = job->to + begin * job->linesPerTask;
  const Line *from = job->from + begin * job->linesPerTask;
  int64_t lines = (end - begin) * job->linesPerTask;
  if (job->way == kByMemcpy) {
    memcpy(to, from, lines * kLine);
  } else if (job->way == kByStores) {
    // The change keeps the compiler from calling memcpy after all.
    for (int64_t i = 0; i < lines; ++i)
      to[i] = ~from[i];
  } else {
    for (int64_t i = 0; i < lines; ++i)
      __builtin_nontemporal_store(from[i], to + i);
    atomic_thread_fence(memory_order_seq_cst);
  }
}

/// Copies `bytes`, less a remainder of under a line for each task. With
/// `tasksPerThread` 0, on the calling thread alone.
void plainCopy(Line *to, const Line *from, int64_t bytes,
               int64_t tasksPerThread, int64_t way) {
  int64_t threads = tasksPerThread ? redGetThreadCount(0) : 1;
  int64_t tasks = tasksPerThread ? threads * tasksPerThread : 1;
  Job job = {to, from, bytes / kLine / tasks, way};
  redParallelFor(NULL, threads, tasks, copyTasks, &job);
}

// The machine's limit: fill memory with one value.

#include "red/Runtime/Runtime.h"

#include <string.h>

typedef struct {
  uint64_t *data;
  int64_t wordsPerTask;
  int64_t byMemset;
} Job;

static void writeTasks(void *closure, int64_t begin, int64_t end) {
  const Job *job = closure;
  uint64_t *data = job->data + begin * job->wordsPerTask;
  int64_t words = (end - begin) * job->wordsPerTask;
  if (job->byMemset) {
    memset(data, 1, words * sizeof *data);
    return;
  }
  // Bytes that differ keep the compiler from calling memset after all.
  for (int64_t i = 0; i < words; ++i)
    data[i] = 1;
}

/// Writes `bytes`, less a remainder of under a word for each task.
void plainWrite(uint64_t *data, int64_t bytes, int64_t tasksPerThread,
                int64_t byMemset) {
  int64_t threads = redGetThreadCount(0);
  int64_t tasks = threads * tasksPerThread;
  Job job = {data, bytes / (int64_t)sizeof *data / tasks, byMemset};
  redParallelFor(NULL, threads, tasks, writeTasks, &job);
}

// The machine's limit: read memory and do next to nothing with it.

#include "red/Runtime/Runtime.h"

#include <string.h>

enum { kLine = 64, kPrefetchDistance = 1024 };
typedef uint64_t Line __attribute__((vector_size(kLine)));

enum Prefetch { kNever, kIntoL1, kIntoL2 };

typedef struct {
  const char *data;
  int64_t linesPerTask;
  int64_t streams;
  int64_t prefetch;
} Job;

static volatile uint64_t sink;

static inline __attribute__((always_inline)) void
readStreams(const char *data, int64_t lines, int64_t streams,
            enum Prefetch prefetch) {
  Line seen = {0};
  int64_t streamBytes = lines / streams * kLine;
  for (int64_t at = 0; at < streamBytes; at += kLine)
    for (int64_t stream = 0; stream < streams; ++stream) {
      const char *address = data + stream * streamBytes + at;
      Line line;
      memcpy(&line, address, kLine);
      seen |= line;
      if (prefetch == kIntoL1)
        __builtin_prefetch(address + kPrefetchDistance, 0, 3);
      if (prefetch == kIntoL2)
        __builtin_prefetch(address + kPrefetchDistance, 0, 2);
    }
  uint64_t any = 0;
  for (size_t i = 0; i < kLine / sizeof any; ++i)
    any |= seen[i];
  sink = any;
}

static void readTasks(void *closure, int64_t begin, int64_t end) {
  const Job *job = closure;
  const char *data = job->data + begin * job->linesPerTask * kLine;
  int64_t lines = (end - begin) * job->linesPerTask;
#define READ_WITH(count)                                                       \
  if (job->streams == (count) && job->prefetch == kIntoL1)                     \
    readStreams(data, lines, count, kIntoL1);                                  \
  else if (job->streams == (count) && job->prefetch == kIntoL2)                \
    readStreams(data, lines, count, kIntoL2);                                  \
  else if (job->streams == (count))                                            \
    readStreams(data, lines, count, kNever);
  READ_WITH(1)
  READ_WITH(2)
  READ_WITH(4)
  READ_WITH(8)
}

/// Reads `bytes`, less a remainder of at most eight lines for each task. With
/// `tasksPerThread` 0, on the calling thread alone.
void plainRead(const char *data, int64_t bytes, int64_t tasksPerThread,
               int64_t streams, int64_t prefetch) {
  int64_t threads = tasksPerThread ? redGetThreadCount(0) : 1;
  int64_t tasks = tasksPerThread ? threads * tasksPerThread : 1;
  Job job = {data, bytes / kLine / tasks, streams, prefetch};
  redParallelFor(NULL, threads, tasks, readTasks, &job);
}

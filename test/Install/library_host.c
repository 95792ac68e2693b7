// A host of the library of kernels.mlir that counts every allocation.

#include "check.h"
#include "kernels.h"

#include <stdatomic.h>
#include <string.h>

// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming)
void *__libc_malloc(size_t);

void __libc_free(void *);

static atomic_long allocations, frees;

void *malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}
void free(void *memory) {
  frees += memory != NULL;
  __libc_free(memory);
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming)

enum { kRows = 2, kColumns = 1 << 20 };
static float x[kRows][kColumns], y[kRows][kColumns];
static int8_t peaks[kColumns];
static char workspace[1 << 16];
static float scale = 2;

static int64_t shape[] = {kRows, kColumns};
static int64_t extents[2][2];
static RedArray arguments[] = {{x, RedF32, 2, shape, NULL},
                               {&scale, RedF32, 0, NULL, NULL}};
static RedArray results[] = {{y, 0, 0, extents[0], NULL},
                             {peaks, 0, 0, extents[1], NULL}};

static int loops;

/// Backward, as no pool would.
static void runTasks(RedContext *context, int64_t threads, int64_t tasks,
                     RedTaskRange run, void *closure) {
  CHECK(threads > 1 && threads <= 5);
  ++loops;
  while (tasks-- > 0)
    run(closure, tasks, tasks + 1);
}

static void checkValues(const RedArray *found) {
  for (int i = 0; i < kRows * kColumns; ++i)
    CHECK(((float *)found[0].data)[i] == 2 * x[i / kColumns][i % kColumns] - 1);
  for (int i = 0; i < kColumns; ++i)
    CHECK(((int8_t *)found[1].data)[i] == 1 - i % 2);
}

static void allocatesNothing(RedContext *context) {
  // At an odd address.
  RedCall call = {context, 5, workspace + 1, 0};
  CHECK(kernels_centred_plan(arguments, results, &call, &call.workspaceBytes) ==
        RedSuccess);
  CHECK(results[1].type == RedI8 && results[1].rank == 2);
  CHECK(extents[1][0] == kColumns && extents[1][1] == 1);
  CHECK(call.workspaceBytes > 0 &&
        call.workspaceBytes < (int64_t)sizeof workspace - 1);

  // The runtime's own threads start with its first call.
  CHECK(context || kernels_centred(arguments, results, &call) == RedSuccess);
  memset(y, 0, sizeof y);
  memset(workspace, 7, sizeof workspace);
  long before = allocations;
  CHECK(kernels_centred(arguments, results, &call) == RedSuccess);
  CHECK(allocations == before);
  CHECK(workspace[0] == 7 && workspace[1 + call.workspaceBytes] == 7);
  checkValues(results);

  y[0][0] = 42;
  --call.workspaceBytes;
  CHECK(kernels_centred(arguments, results, &call) == RedWorkspaceTooSmall);
  CHECK(y[0][0] == 42);
}

static void allocatesResults(void) {
  long live = allocations - frees;
  RedArray own[] = {{NULL, 0, 0, extents[0], NULL},
                    {NULL, 0, 0, extents[1], NULL}};
  CHECK(kernels_centred(arguments, own, NULL) == RedSuccess);
  checkValues(own);
  kernels_free(own[0].data, NULL);
  kernels_free(own[1].data, NULL);
  CHECK(allocations - frees == live);
}

static void failsWithoutWriting(void) {
  // 200 positions do not fit in an i8, which only the second kernel finds.
  shape[0] = extents[0][0] = 200;
  shape[1] = extents[0][1] = extents[1][0] = 4;
  y[0][0] = 42;
  CHECK(kernels_centred(arguments, results, NULL) == RedPositionOverflow);
  shape[0] = 100;
  CHECK(kernels_centred(arguments, results, NULL) == RedBadOperand);
  CHECK(strcmp(kernels_describe_failure(),
               "result 0 of @centred: expected tensor<100x4xf32>, found "
               "tensor<200x4xf32>") == 0);
  arguments[0].type = RedF64;
  CHECK(kernels_centred(arguments, results, NULL) == RedBadOperand);
  CHECK(y[0][0] == 42);
}

int main(void) {
  for (int i = 0; i < kColumns; ++i) {
    x[0][i] = (float)(i % 2);
    x[1][i] = 1 - x[0][i];
  }
  if (kernels_check_cpu() != RedSuccess) {
    CHECK(kernels_centred(arguments, results, NULL) == RedUnsupportedCpu);
    puts(kernels_describe_failure());
    return EXIT_SUCCESS;
  }
  RedContext pool = {runTasks, NULL};
  allocatesNothing(&pool);
  CHECK(loops >= 2);
  allocatesNothing(NULL);
  allocatesResults();
  failsWithoutWriting();
  puts("passed");
  return EXIT_SUCCESS;
}

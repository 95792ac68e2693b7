// Calls the library that red-compile makes of stats.mlir.

#include "stats.h"

#include <stdio.h>
#include <stdlib.h>

int main(void) {
  float x[2][3] = {{1, 10, 100}, {3, 30, 100}};
  float mean[3];
  float deviation[3];
  int64_t shape[] = {2, 3};
  int64_t extents[2];
  RedArray argument = {x, RedF32, 2, shape, NULL};
  RedArray results[] = {{mean, RedF32, 1, extents, NULL},
                        {deviation, RedF32, 1, extents + 1, NULL}};

  RedCall call = {NULL, 0, NULL, 0};
  int32_t status =
      stats_columns_plan(&argument, results, &call, &call.workspaceBytes);
  call.workspace = malloc(call.workspaceBytes);
  if (status == RedSuccess)
    status = stats_columns(&argument, results, &call);
  free(call.workspace);
  if (status != RedSuccess) {
    fprintf(stderr, "%s\n", stats_describe_failure());
    return EXIT_FAILURE;
  }
  for (int i = 0; i < 3; ++i)
    printf("%g +- %g\n", mean[i], deviation[i]);
  return EXIT_SUCCESS;
}

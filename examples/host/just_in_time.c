// Compiles a function with the C API, and calls it.

#include "red-c/Module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char source[] =
    "func.func @peaks(%x: tensor<?x?xf32>) -> tensor<?xi64> {\n"
    "  %i = red.argreduce max %x axis = 1 : tensor<?x?xf32> -> tensor<?xi64>\n"
    "  return %i : tensor<?xi64>\n"
    "}";

static void check(RedError *error) {
  if (!error)
    return;
  fprintf(stderr, "%s\n", redErrorGetMessage(error));
  redErrorDestroy(error);
  exit(EXIT_FAILURE);
}

int main(void) {
  RedModule *module = NULL;
  const RedFunction *peaks = NULL;
  check(redModuleCompile(source, (int64_t)strlen(source), NULL, &module));
  check(redModuleLookup(module, "peaks", &peaks));

  float x[2][3] = {{1, 5, 2}, {7, 3, 7}};
  int64_t shape[] = {2, 3};
  int64_t rows = 0;
  RedArray argument = {x, RedF32, 2, shape, NULL};
  RedArray result = {NULL, 0, 0, &rows, NULL};
  check(redFunctionCall(peaks, &argument, 1, &result, 1, NULL));
  for (int64_t row = 0; row < rows; ++row)
    printf("%d\n", (int)((int64_t *)result.data)[row]);

  redFunctionFreeResult(peaks, 0, &result, NULL);
  redModuleDestroy(module);
  return EXIT_SUCCESS;
}

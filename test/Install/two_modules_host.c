// Links two modules that have the same functions, and runs them on threads.

#include "check.h"
#include "first.h"
#include "second.h"

#include <dirent.h>

enum { kRows = 4, kColumns = 1 << 18 };

static int countThreads(void) {
  DIR *tasks = opendir("/proc/self/task");
  CHECK(tasks);
  int count = 0;
  for (struct dirent *each; (each = readdir(tasks));)
    count += each->d_name[0] != '.';
  closedir(tasks);
  return count;
}

int main(void) {
  static float x[kRows][kColumns];
  for (int row = 0; row < kRows; ++row)
    for (int column = 0; column < kColumns; ++column)
      x[row][column] = (float)row;
  int64_t shape[] = {kRows, kColumns};
  float sums[2][kRows];
  RedArray input = {x, RedF32, 2, shape, NULL};
  RedArray results[] = {{sums[0], RedF32, 1, shape, NULL},
                        {sums[1], RedF32, 1, shape, NULL}};
  RedCall call = {NULL, 3, NULL, 0};
  int threads = countThreads();
  CHECK(first_main(&input, &results[0], &call) == RedSuccess);
  CHECK(second_main(&input, &results[1], &call) == RedSuccess);
  CHECK(countThreads() > threads);
  for (int row = 0; row < kRows; ++row)
    CHECK(sums[0][row] == (float)row * kColumns && sums[1][row] == (float)row);
  puts("passed");
}

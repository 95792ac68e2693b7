// Stands in for malloc and free in compiled kernels (through the linker's
// --wrap). It counts bytes, hands out dirty memory and notices overruns.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming)
void __real_free(void *block);

enum { kAlignment = 64, kFill = 0xa5 };

int64_t liveBytes = 0;
int64_t peakBytes = 0;
int64_t overruns = 0;
// Code that aligns a block asks for this much extra, which here it never needs.
int64_t unusedTail = 0;

void *__wrap_malloc(size_t size) {
  void *block = NULL;
  if (posix_memalign(&block, kAlignment, kAlignment + size + kAlignment) != 0)
    return NULL;
  memset(block, kFill, kAlignment + size + kAlignment);
  *(size_t *)block = size;
  liveBytes += (int64_t)size;
  peakBytes = liveBytes > peakBytes ? liveBytes : peakBytes;
  return (char *)block + kAlignment;
}

// LLVM turns a malloc that is then zeroed into this.
void *__wrap_calloc(size_t count, size_t size) {
  void *memory = __wrap_malloc(count * size);
  return memory ? memset(memory, 0, count * size) : NULL;
}

void __wrap_free(void *memory) {
  unsigned char *block = (unsigned char *)memory - kAlignment;
  size_t size = *(size_t *)block;
  unsigned char *end = block + kAlignment + size;
  for (int64_t i = -unusedTail; i < kAlignment; ++i)
    overruns += end[i] != kFill;
  for (size_t i = sizeof size; i < kAlignment; ++i)
    overruns += block[i] != kFill;
  liveBytes -= (int64_t)size;
  __real_free(block);
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming)

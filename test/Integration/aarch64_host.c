// Calls one `_mlir_ciface_` function of a library, for tests that run under an
// emulator. Its arguments come from the standard input, and its results go to
// the standard output. aarch64.py is the other side.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostArguments = 6, kMostWords = 256, kHeaderWords = 3 };

static void readBytes(void *to, int64_t bytes) {
  if (fread(to, 1, bytes, stdin) != (size_t)bytes)
    abort();
}

static int64_t readWord(void) {
  int64_t word = 0;
  readBytes(&word, sizeof word);
  return word;
}

/// The rank and the bytes of the buffer; the offset, sizes and strides; the
/// buffer.
static void readArray(int64_t *descriptor) {
  int64_t rank = readWord();
  int64_t bytes = readWord();
  readBytes(descriptor + 2, (1 + 2 * rank) * (int64_t)sizeof(int64_t));
  void *buffer = malloc(bytes + 1);
  readBytes(buffer, bytes);
  descriptor[0] = descriptor[1] = (intptr_t)buffer;
}

/// Reads the rank and the element's size, and writes the sizes and the
/// elements. Returns the next descriptor.
static const int64_t *writeArray(const int64_t *descriptor) {
  int64_t rank = readWord();
  int64_t elementBytes = readWord();
  const int64_t *sizes = descriptor + kHeaderWords;
  int64_t count = 1;
  for (int64_t axis = 0; axis < rank; ++axis)
    count *= sizes[axis];
  const char *aligned = *(char *const *)(descriptor + 1);
  fwrite(sizes, sizeof(int64_t), rank, stdout);
  fwrite(aligned + descriptor[2] * elementBytes, elementBytes, count, stdout);
  return sizes + 2 * rank;
}

int main(int argc, char **argv) {
  void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
  void (*entry)(void *, void *, void *, void *, void *, void *, void *) = NULL;
  if (library)
    *(void **)&entry = dlsym(library, argv[2]);
  if (!entry) {
    fprintf(stderr, "expected a library and a function: %s\n", dlerror());
    return 1;
  }

  static int64_t in[kMostArguments][kMostWords];
  static int64_t results[kMostWords];
  for (int64_t count = readWord(), i = 0; i < count; ++i)
    readArray(in[i]);
  entry(results, in[0], in[1], in[2], in[3], in[4], in[5]);
  const int64_t *next = results;
  for (int64_t count = readWord(); count > 0; --count)
    next = writeArray(next);
  return 0;
}

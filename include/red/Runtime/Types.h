// What a host passes to compiled code, and gets back. Usable from C. This
// header is stable, and each header that red-compile writes has a copy of it.

#ifndef RED_RUNTIME_TYPES_H
#define RED_RUNTIME_TYPES_H

#include <stdint.h> // NOLINT(modernize-deprecated-headers)

/// How a call ended, as an `int32_t`.
enum RedStatus { // NOLINT(performance-enum-size)
  RedSuccess = 0,
  RedEmptySlice = 1,
  RedPositionOverflow = 2,
  RedOutOfMemory = 3,
  RedWorkspaceTooSmall = 4,
  RedNoGpu = 5,
  RedGpuError = 6,
  RedBadOperand = 7,
  RedUnsupportedCpu = 8,
  RedAssertionFailed = 9,
  RedCannotPlan = 10,
  RedCompileError = 11,
  RedNotFound = 12,
  RedTooFewElements = 13,
  RedBadLabel = 14,
  RedBadOffsets = 15,
  RedTooManyLabels = 16,
  RedBadRank = 17,
};

/// The cause of a status, as a phrase. Null for a number that is none.
static inline const char *redDescribeStatus(int32_t status) {
  switch (status) {
  case RedSuccess:
    return "success";
  case RedEmptySlice:
    return "argreduce of an empty slice: a reduced extent is 0";
  case RedPositionOverflow:
    return "argreduce, argsort or topk result type is too narrow for the last "
           "position";
  case RedOutOfMemory:
    return "out of memory";
  case RedWorkspaceTooSmall:
    return "the workspace is too small for these extents";
  case RedNoGpu:
    return "no GPU";
  case RedGpuError:
    return "a call of the GPU's driver failed";
  case RedBadOperand:
    return "an operand does not fit the function";
  case RedUnsupportedCpu:
    return "this CPU lacks instructions that the code needs";
  case RedAssertionFailed:
    return "an assertion failed";
  case RedCannotPlan:
    return "the function's extents or allocations depend on its data";
  case RedCompileError:
    return "the source did not compile";
  case RedNotFound:
    return "nothing has that name";
  case RedTooFewElements:
    return "topk of more elements than a slice has: k exceeds the extent";
  case RedBadLabel:
    return "a label is not below the number of groups";
  case RedBadOffsets:
    return "the offsets of segments descend, or lie outside their axis";
  case RedTooManyLabels:
    return "a reduction by labels has to sort 2^31 or more of them";
  case RedBadRank:
    return "a rank lies outside its slice, or a quantile is not from 0 to 1";
  default:
    return 0; // NOLINT(modernize-use-nullptr)
  }
}

/// Runs the tasks from `begin` up to `end`.
typedef void (*RedTaskRange)(void *closure, int64_t begin, int64_t end);

/// Where work runs. A null context stands for the runtime's own threads and the
/// calling thread's GPU stream.
typedef struct RedContext {
  /// A host's own thread pool, or null. Must run each of `tasks` tasks once,
  /// and return when all have ended.
  void (*parallelFor)(struct RedContext *context, int64_t threads,
                      int64_t tasks, RedTaskRange run, void *closure);
  /// A `CUstream`, or for OpenCL a `cl_command_queue`.
  void *stream;
} RedContext;

/// Element types. Integers are signless, `index` is RedI64, and a RedI1 is a
/// byte, which is true unless it is 0.
enum RedType { // NOLINT(performance-enum-size)
  RedF16 = 1,
  RedBF16 = 2,
  RedF32 = 3,
  RedF64 = 4,
  RedI1 = 5,
  RedI8 = 6,
  RedI16 = 7,
  RedI32 = 8,
  RedI64 = 9,
  RedF8E4M3FN = 10,
  RedF8E5M2 = 11,
};

/// An argument or a result. A scalar has rank 0, and is always in host memory.
typedef struct RedArray {
  /// The element whose indices are all 0, aligned to its size. An array in host
  /// memory that a module's function only reads may have any address.
  void *data;
  /// A RedType.
  int32_t type;
  int32_t rank;
  int64_t *shape;
  /// In elements. Null for dense row-major order.
  int64_t *strides;
} RedArray;

/// What a caller may supply. Null stands for one that is all zeros.
typedef struct RedCall {
  RedContext *context;
  /// The most threads to use, or 0 for all that the process may use.
  int64_t threads;
  /// Memory for all that the call needs on the way, or null to allocate it. It
  /// is on the device if the operands are.
  void *workspace;
  int64_t workspaceBytes;
} RedCall;

#endif // RED_RUNTIME_TYPES_H

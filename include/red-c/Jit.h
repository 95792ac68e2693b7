// Calls a function on arrays with any strides, without copying them. This
// header is stable, and needs none of MLIR's.
//
// A module is compiled once, for dense arguments, with every strategy that its
// dynamic extents could need. A JIT function waits for its arguments, and then
// compiles for their strides only the strategies that they need.

#ifndef RED_C_JIT_H
#define RED_C_JIT_H

#include "red-c/Module.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct RedJit RedJit;

/// `source` has one public function. Its tensors may have any rank.
RedError *redJitCreate(const char *source, int64_t length,
                       const RedCompileOptions *options, RedJit **jit);
/// Takes null too.
void redJitDestroy(RedJit *jit);

/// Sets the type, rank and extents of each result, whose `shape` must have room
/// for them. It compiles what a call with these arguments needs.
RedError *redJitPlan(RedJit *jit, const RedArray *arguments,
                     int64_t argumentCount, RedArray *results,
                     int64_t resultCount);
/// The caller supplies the results, which must be dense and overlap no operand.
/// Safe on several threads at once.
RedError *redJitCall(RedJit *jit, const RedArray *arguments,
                     int64_t argumentCount, const RedArray *results,
                     int64_t resultCount, const RedCall *call);

#ifdef __cplusplus
}
#endif

#endif // RED_C_JIT_H

// What the Python package asks of a JIT function beyond a call. This is no part
// of the C API.

#ifndef RED_LIB_CAPI_FORPYTHON_H
#define RED_LIB_CAPI_FORPYTHON_H

#include "red-c/Jit.h"
#include "red-c/Reducer.h"

extern "C" {
/// These two give the bytes of workspace that a call needs on a GPU. They take
/// what `redReducerApply` and `redJitCall` take.
RedError *redReducerMeasure(RedReducer *reducer, uint64_t axes,
                            const RedArray *arguments, int64_t argumentCount,
                            const RedArray *results, int64_t resultCount,
                            int64_t *bytes);
RedError *redJitMeasure(RedJit *jit, const RedArray *arguments,
                        int64_t argumentCount, const RedArray *results,
                        int64_t resultCount, int64_t *bytes);

/// Calls `show` with a list of the kernels that a call with these arguments
/// runs. `names` has a name for each argument, and then for each result.
RedError *redJitExplain(RedJit *jit, const RedArray *arguments,
                        int64_t argumentCount, const char *const *names,
                        int64_t nameCount,
                        void (*show)(void *data, const char *text), void *data);
}

#endif // RED_LIB_CAPI_FORPYTHON_H

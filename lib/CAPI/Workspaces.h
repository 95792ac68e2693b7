// The bytes of workspace that a JIT call needs on a GPU, for the Python
// package. This is no part of the C API.

#ifndef RED_LIB_CAPI_WORKSPACES_H
#define RED_LIB_CAPI_WORKSPACES_H

#include "red-c/Jit.h"
#include "red-c/Reducer.h"

extern "C" {
/// They take what `redReducerApply` and `redJitCall` take.
RedError *redReducerMeasure(RedReducer *reducer, uint64_t axes,
                            const RedArray *arguments, int64_t argumentCount,
                            const RedArray *results, int64_t resultCount,
                            int64_t *bytes);
RedError *redJitMeasure(RedJit *jit, const RedArray *arguments,
                        int64_t argumentCount, const RedArray *results,
                        int64_t resultCount, int64_t *bytes);
}

#endif // RED_LIB_CAPI_WORKSPACES_H

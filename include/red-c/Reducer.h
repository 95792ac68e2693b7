// Reduces arrays of any rank, extents and strides, over any axes. This header
// is stable, and needs none of MLIR's.
//
// A module compiles every strategy that its dynamic extents could need. A
// reducer looks at the arrays first, and compiles only the one that they need.

#ifndef RED_C_REDUCER_H
#define RED_C_REDUCER_H

#include "red-c/Module.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct RedReducer RedReducer;

/// `source` has one function, which says what becomes of a single slice. It
/// takes `tensor<?xT>` and scalars, returns `tensor<T>`, and must fuse into one
/// reduction.
RedError *redReducerCreate(const char *source, int64_t length,
                           const RedCompileOptions *options,
                           RedReducer **reducer);
/// Takes null too.
void redReducerDestroy(RedReducer *reducer);

/// Reduces the axes whose bits are set in `axes`. The arguments that are not
/// scalars have one shape. The caller supplies the results, with or without an
/// extent of 1 for each reduced axis; they must overlap no operand. Safe on
/// several threads at once.
RedError *redReducerApply(RedReducer *reducer, uint64_t axes,
                          const RedArray *arguments, int64_t argumentCount,
                          const RedArray *results, int64_t resultCount,
                          const RedCall *call);

#ifdef __cplusplus
}
#endif

#endif // RED_C_REDUCER_H

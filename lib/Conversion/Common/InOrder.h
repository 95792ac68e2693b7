// Reduces slices in their logical order, for a merge that is not commutative.
//
// The elements of a slice merge pairwise: (0 + 1) + (2 + 3), and so on. That
// tree depends on nothing but the length. A long slice is cut into parts of a
// power of two, which are subtrees, so the number of parts changes no bit. One
// thread reduces each part, with scalars, and then one merges the parts of each
// slice.

#ifndef RED_LIB_CONVERSION_COMMON_INORDER_H
#define RED_LIB_CONVERSION_COMMON_INORDER_H

#include "CallingConvention.h"

namespace mlir::red {

/// Runs `body` on each number below `count`, in any order. `role` names the
/// function or the kernel that this makes.
using ForEach = function_ref<void(StringRef role, Index count,
                                  function_ref<void(Index)> body)>;

/// The bytes of workspace for the states of parts.
Index countInOrderBytes(StridedOp op, const Layout &layout);

void reduceInOrder(Emitter &emitter, const Core &core,
                   const Instructions &instructions, ForEach forEach);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_INORDER_H

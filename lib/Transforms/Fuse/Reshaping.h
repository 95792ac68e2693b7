// Gives a map the loops of a reduction that has as many points in another
// shape.
//
// A group norm reduces x as [n, groups, channels of a group, pixels], and then
// scales it as [n, channels, height, width]. In the first shape the weight of a
// channel is w[group * channels of a group + channel], so the two can fuse.

#ifndef RED_LIB_TRANSFORMS_FUSE_RESHAPING_H
#define RED_LIB_TRANSFORMS_FUSE_RESHAPING_H

#include "red/Transforms/Common/Draft.h"

namespace mlir::red {

/// What `tensor` is a reshape of, or itself.
Value skipReshapes(Value tensor);

/// A copy of `map`, just before it, whose loops and result have the extents
/// `shape`. Null if an index would not be linear in those loops.
GenericOp createReshapedMap(RewriterBase &rewriter, GenericOp map,
                            ArrayRef<int64_t> shape);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_FUSE_RESHAPING_H

// Lays the loops of two ops over each other, so that one kernel can run both.

#ifndef RED_LIB_TRANSFORMS_FUSE_ALIGNMENT_H
#define RED_LIB_TRANSFORMS_FUSE_ALIGNMENT_H

#include "red/Transforms/Common/Draft.h"

namespace mlir::red {

struct Alignment {
  /// The op whose iteration space the kernel has: the first that reduces.
  GenericOp model;
  /// The other op, and each of its loops in that space.
  GenericOp other;
  Indices loops;
};

/// `late` reads results of `early`. Nothing unless each of its slices or points
/// needs only what `early` has found for that same slice or point.
std::optional<Alignment> align(GenericOp early, GenericOp late);

/// Whether one walk through memory suits all operands of both ops, and leaves
/// each reduction its order of addition.
bool shareWalk(const Alignment &alignment);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_FUSE_ALIGNMENT_H

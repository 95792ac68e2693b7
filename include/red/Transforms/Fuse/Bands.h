// How much of a contraction's result is stored at a time, if only reductions
// read it. A *band* is the rows of that result that are computed together.

#ifndef RED_TRANSFORMS_FUSE_BANDS_H
#define RED_TRANSFORMS_FUSE_BANDS_H

#include <cstdint>

namespace mlir::red {

/// A band stays in the caches of a CPU, and still has work for many threads.
inline constexpr int64_t kCpuBandBytes = 8 << 20;
/// A GPU needs more work for each launch. This fits in the L2 of a large one.
inline constexpr int64_t kGpuBandBytes = 32 << 20;

} // namespace mlir::red

#endif // RED_TRANSFORMS_FUSE_BANDS_H

// Lets a host compiler tile the public ops, and fuse them into its loops.

#ifndef RED_TRANSFORMS_TILING_TILING_H
#define RED_TRANSFORMS_TILING_TILING_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::red {

/// `TilingInterface`, whose loops are the axes of an op's input.
void registerTilingInterface(DialectRegistry &registry);

/// `PartialReductionOpInterface`, for `red.reduce` and `red.argreduce`.
void registerPartialReductionInterface(DialectRegistry &registry);

} // namespace mlir::red

#endif // RED_TRANSFORMS_TILING_TILING_H

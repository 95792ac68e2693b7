// Slices do not depend on one another, so a tile of a public op is the same op
// on fewer of them.

#include "red/Transforms/Tiling/Tiling.h"
#include "Conversion/Common/CallingConvention.h"
#include "Tiles.h"
#include "Transforms/Prepare/Steps.h"
#include "red/Transforms/Common/Assertions.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/TilingInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

/// For each axis of a tensor of this `rank`, the input's axis that it lies on.
static SmallVector<unsigned> listAxes(const llvm::SmallBitVector &reduced,
                                      size_t rank) {
  SmallVector<unsigned> axes;
  for (unsigned axis = 0; axis < reduced.size(); ++axis)
    if (rank == reduced.size() || !reduced[axis])
      axes.push_back(axis);
  return axes;
}

TensorTile red::coverSlices(Builder &builder, const TensorTile &tile,
                            const llvm::SmallBitVector &reduced,
                            const Sizes &extents) {
  TensorTile cover = TensorTile::getWhole(builder, extents);
  for (auto [own, axis] : llvm::enumerate(listAxes(reduced, extents.size())))
    if (!reduced[axis]) {
      cover.offsets[own] = tile.offsets[axis];
      cover.sizes[own] = tile.sizes[axis];
    }
  return cover;
}

Sizes red::reifyExtents(OpBuilder &builder, Operation *op, unsigned number) {
  ReifiedRankedShapedTypeDims shapes;
  std::ignore = cast<ReifyRankedShapedTypeOpInterface>(op).reifyResultShapes(
      builder, shapes);
  return shapes[number];
}

LogicalResult red::checkTileable(Operation *op,
                                 const llvm::SmallBitVector &reduced) {
  bool hasAxesOperand =
      TypeSwitch<Operation *, bool>(op)
          .Case<ReduceOp, ArgReduceOp, ReduceGradOp, ArgSortOp, TopKOp>(
              [](auto own) { return own.getAxes() != nullptr; })
          .Default(false);
  if (hasAxesOperand)
    return op->emitOpError("expected numbers as the axes for tiling, found an "
                           "operand; --canonicalize folds a constant one");
  auto input = cast<ShapedType>(op->getOperand(0).getType());
  for (Type type : op->getResultTypes()) {
    auto result = cast<ShapedType>(type);
    for (auto [own, axis] :
         llvm::enumerate(listAxes(reduced, result.getRank())))
      if (result.isDynamicDim(own) && !input.isDynamicDim(axis))
        return op->emitOpError("expected a result type with the input's known "
                               "extents for tiling, found ")
               << type;
  }
  return success();
}

static Sizes getExtents(OpBuilder &builder, Value tensor) {
  return tensor::getMixedSizes(builder, tensor.getLoc(), tensor);
}

/// Puts the run-time checks of `op` before it. Its tiles would miss some: there
/// may be none, each has operands that were cut to fit, and one of a split sees
/// only a part of each slice.
template <typename Op> static void checkWhole(Op op) {
  assertExtents(op);
  if constexpr (llvm::is_one_of<Op, ArgReduceOp, ArgSortOp, TopKOp>::value) {
    Operation *lastOldOp = op->getPrevNode();
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    llvm::SmallBitVector reduced = op.getReducedAxes();
    Sizes extents = getExtents(builder, op.getInput());
    Index elements = 1;
    for (unsigned axis : reduced.set_bits())
      elements = elements * Index(&builder, extents[axis]);
    if constexpr (std::is_same_v<Op, TopKOp>)
      assertOrFail(builder, elements >= op.getKAttr().getInt(),
                   RedTooFewElements);
    Type position = getElementTypeOrSelf(op->getResults().back());
    Index status = checkPositions(getCombinerType(position), elements,
                                  std::is_same_v<Op, ArgReduceOp>);
    if (std::is_same_v<Op, ArgReduceOp>)
      assertOrFail(builder, status != RedEmptySlice, RedEmptySlice);
    assertOrFail(builder, status != RedPositionOverflow, RedPositionOverflow);
    eraseUnusedOpsBetween(lastOldOp, op);
  }
}

/// A copy of `op` for the slices that `tile` has a part of.
static TilingResult cloneForSlices(OpBuilder &builder, Operation *op,
                                   const llvm::SmallBitVector &reduced,
                                   const TensorTile &tile) {
  TilingResult tiled;
  SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    TensorTile own =
        coverSlices(builder, tile, reduced, getExtents(builder, operand));
    tiled.generatedSlices.push_back(own.extract(builder, operand));
    operands.push_back(tiled.generatedSlices.back()->getResult(0));
  }
  SmallVector<Type> types;
  for (OpResult result : op->getResults()) {
    TensorTile own =
        coverSlices(builder, tile, reduced,
                    reifyExtents(builder, op, result.getResultNumber()));
    types.push_back(cast<ShapedType>(result.getType())
                        .clone(decomposeMixedValues(own.sizes).first));
  }
  tiled.tiledOps = {clone(builder, op, types, operands)};
  tiled.tiledValues = tiled.tiledOps.front()->getResults();
  return tiled;
}

namespace {
template <typename Op>
struct Model final : TilingInterface::ExternalModel<Model<Op>, Op> {
  static llvm::SmallBitVector getReduced(Operation *op) {
    return cast<Op>(op).getReducedAxes();
  }

  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    llvm::SmallBitVector reduced = getReduced(op);
    SmallVector<utils::IteratorType> types(reduced.size(),
                                           utils::IteratorType::parallel);
    for (unsigned axis : reduced.set_bits())
      types[axis] = utils::IteratorType::reduction;
    return types;
  }

  /// This is the last that tiling asks of the op while it is outside the loops.
  SmallVector<Range> getIterationDomain(Operation *op,
                                        OpBuilder &outside) const {
    checkWhole(cast<Op>(op));
    ImplicitLocOpBuilder builder(op->getLoc(), outside);
    builder.setInsertionPoint(op);
    Sizes extents = getExtents(builder, op->getOperand(0));
    // An empty slice has a result too, so it needs a tile.
    llvm::SmallBitVector reduced = getReduced(op);
    for (unsigned axis : reduced.set_bits())
      extents[axis] = max(Index(&builder, extents[axis]), 1).getFolded(builder);
    return llvm::map_to_vector(extents, [&](OpFoldResult extent) {
      return Range{builder.getIndexAttr(0), extent, builder.getIndexAttr(1)};
    });
  }

  FailureOr<TilingResult>
  getTiledImplementation(Operation *op, OpBuilder &builder,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes) const {
    llvm::SmallBitVector reduced = getReduced(op);
    if (failed(checkTileable(op, reduced)))
      return failure();
    // The op has no destination that could carry a state from tile to tile.
    for (unsigned axis : reduced.set_bits())
      if (!isZeroInteger(offsets[axis]))
        emitWarning(op->getLoc(), "each tile along axis ")
            << axis << " computes its whole slices again; to split those of a "
            << "reduction, use tile_reduction_using_for or _forall";
    return cloneForSlices(builder, op, reduced, {Sizes(offsets), Sizes(sizes)});
  }

  LogicalResult getResultTilePosition(Operation *op, OpBuilder &builder,
                                      unsigned number,
                                      ArrayRef<OpFoldResult> offsets,
                                      ArrayRef<OpFoldResult> sizes,
                                      Sizes &resultOffsets,
                                      Sizes &resultSizes) const {
    TensorTile own =
        coverSlices(builder, {Sizes(offsets), Sizes(sizes)}, getReduced(op),
                    reifyExtents(builder, op, number));
    resultOffsets = own.offsets;
    resultSizes = own.sizes;
    return success();
  }

  LogicalResult getIterationDomainTileFromResultTile(
      Operation *op, OpBuilder &builder, unsigned,
      ArrayRef<OpFoldResult> offsets, ArrayRef<OpFoldResult> sizes,
      SmallVectorImpl<OpFoldResult> &domainOffsets,
      SmallVectorImpl<OpFoldResult> &domainSizes) const {
    llvm::SmallBitVector reduced = getReduced(op);
    if (failed(checkTileable(op, reduced)))
      return failure();
    TensorTile tile =
        TensorTile::getWhole(builder, getExtents(builder, op->getOperand(0)));
    for (auto [own, axis] : llvm::enumerate(listAxes(reduced, sizes.size())))
      if (!reduced[axis]) {
        tile.offsets[axis] = offsets[own];
        tile.sizes[axis] = sizes[own];
      }
    domainOffsets = tile.offsets;
    domainSizes = tile.sizes;
    return success();
  }

  FailureOr<TilingResult>
  generateResultTileValue(Operation *op, OpBuilder &builder, unsigned number,
                          ArrayRef<OpFoldResult> offsets,
                          ArrayRef<OpFoldResult> sizes) const {
    TensorTile tile;
    if (failed(getIterationDomainTileFromResultTile(
            op, builder, number, offsets, sizes, tile.offsets, tile.sizes)))
      return failure();
    checkWhole(cast<Op>(op));
    llvm::SmallBitVector reduced = getReduced(op);
    TilingResult tiled = cloneForSlices(builder, op, reduced, tile);

    // The consumer may want only a part of each slice, as of a softmax.
    TensorTile wanted = TensorTile::getWhole(builder, Sizes(sizes));
    for (auto [own, axis] : llvm::enumerate(listAxes(reduced, sizes.size())))
      if (reduced[axis])
        wanted.offsets[own] = offsets[own];
    Value whole = tiled.tiledValues[number];
    tiled.tiledValues = {builder.createOrFold<tensor::ExtractSliceOp>(
        op->getLoc(), whole, wanted.offsets, wanted.sizes,
        wanted.getSteps(builder))};
    return tiled;
  }
};
} // namespace

template <typename... Ops> static void attachModels(MLIRContext *context) {
  (Ops::template attachInterface<Model<Ops>>(*context), ...);
}

void red::registerTilingInterface(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, RedDialect *) {
    // The bounds of the loops, and the checks before them, need these.
    context->loadDialect<affine::AffineDialect, cf::ControlFlowDialect>();
    attachModels<ReduceOp, ArgReduceOp, ReduceGradOp, ArgSortOp, TopKOp,
                 SoftmaxOp, SoftmaxGradOp, NormalizeOp, NormalizeGradOp,
                 CrossEntropyOp, CrossEntropyGradOp, ReduceWithOp>(context);
  });
}

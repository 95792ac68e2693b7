// Rewrites `red.generic` as `red.strided`: maps and memref layouts become plain
// offsets and strides over flat buffers.

#include "red/Transforms/Layout/CanonicalizeLayout.h"
#include "PassDetail.h"
#include "red/Transforms/Bufferize/BufferizeGeneric.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Expand/Generalize.h"
#include "red/Transforms/Layout/Layout.h"
#include "red/Transforms/Views/Views.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDCANONICALIZELAYOUT
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// An extent of `buffer`, asked in the way that the op's own extents were, so
/// that the two are seen to be equal.
static Index getSize(ImplicitLocOpBuilder &builder, Value buffer, int64_t dim) {
  Location loc = builder.getLoc();
  if (auto bridge = buffer.getDefiningOp<bufferization::ToBufferOp>())
    return {&builder,
            tensor::getMixedSize(builder, loc, bridge.getTensor(), dim)};
  return {&builder, memref::getMixedSize(builder, loc, buffer, dim)};
}

static Addressing getMemoryAddressing(ImplicitLocOpBuilder &builder,
                                      Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  Addressing result{0, SmallVector<Index>(type.getRank(), 1)};
  if (type.getLayout().isIdentity()) {
    for (int64_t dim = type.getRank() - 1; dim > 0; --dim)
      result.strides[dim - 1] =
          result.strides[dim] * getSize(builder, buffer, dim);
    return result;
  }
  auto metadata = memref::ExtractStridedMetadataOp::create(builder, buffer);
  result.offset = Index(&builder, metadata.getConstifiedMixedOffset());
  for (auto [dim, stride] :
       llvm::enumerate(metadata.getConstifiedMixedStrides()))
    result.strides[dim] = Index(&builder, stride);
  return result;
}

/// The flat buffer from the lowest to the highest element that `walk` reaches.
/// Makes the offset of `walk` relative to it, and so every index non-negative.
static Value flatten(ImplicitLocOpBuilder &builder, Value buffer,
                     Addressing &walk, ArrayRef<Index> extents, bool isDense) {
  Reach reach = walk.findReach(extents, isDense);
  for (auto [stride, extent] : llvm::zip_equal(walk.strides, extents))
    if (extent.is(0) && !stride.is(0))
      reach = {0, 0};
  if (hasNoElements(buffer.getType()))
    reach = {0, 0};
  auto toMixed = [&](Index index) -> OpFoldResult {
    int64_t number = index.getConstant().value_or(-1);
    if (number >= 0)
      return builder.getIndexAttr(number);
    return index.get(builder);
  };
  OpFoldResult offset = toMixed(walk.offset - reach.below);
  walk.offset = reach.below;
  return memref::ReinterpretCastOp::create(builder, buffer, offset,
                                           {toMixed(reach.size)},
                                           {builder.getIndexAttr(1)});
}

/// Whether `map` walks a dense buffer in order, so that strides descend and
/// none is negative.
static bool walksInOrder(Value buffer, AffineMap map) {
  int64_t previous = -1;
  return cast<MemRefType>(buffer.getType()).getLayout().isIdentity() &&
         llvm::all_of(map.getResults(), [&](AffineExpr index) {
           auto dim = dyn_cast<AffineDimExpr>(index);
           return index == 0 ||
                  (dim && std::exchange(previous, dim.getPosition()) <
                              dim.getPosition());
         });
}

/// An extent of the op. A `tensor.dim` of a memref is asked of the memref.
static Index getExtent(ImplicitLocOpBuilder &builder, OpFoldResult extent) {
  auto value = dyn_cast<Value>(extent);
  if (auto dim = value ? value.getDefiningOp<tensor::DimOp>() : nullptr)
    if (auto view = dim.getSource().getDefiningOp<bufferization::ToTensorOp>())
      extent =
          builder.createOrFold<memref::DimOp>(view.getBuffer(), dim.getIndex());
  return {&builder, extent};
}

static LogicalResult normalize(RewriterBase &rewriter, GenericOp op) {
  for (Type type : op.getShapedOperands().getTypes())
    if (auto buffer = cast<MemRefType>(type);
        !buffer.isStrided() || buffer.getMemorySpace())
      return op.emitError("expected a strided memref in the default memory "
                          "space, found ")
             << type;

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Operation *lastOldOp = op->getPrevNode();
  auto toIndex = [&](OpFoldResult value) { return getExtent(builder, value); };
  auto extents = llvm::map_to_vector(op.getMixedExtents(), toIndex);
  auto symbols = llvm::map_to_vector(op.getSymbols(), toIndex);

  SmallVector<AffineMap> maps = op.getIndexingMaps();
  SmallVector<Addressing> walks;
  SmallVector<Value> operands;
  for (auto [number, buffer, map] :
       llvm::enumerate(op.getShapedOperands(), maps)) {
    Addressing memory = getMemoryAddressing(builder, buffer);
    walks.push_back(memory.follow(map, symbols));
    for (int64_t axis : getGatheredAxes(op, number))
      walks.back().gathered.push_back(
          {getSize(builder, buffer, axis), memory.strides[axis]});
    operands.push_back(flatten(builder, buffer, walks.back(), extents,
                               walksInOrder(buffer, map)));
  }

  // No element moves along a last loop that counts the results of a slice.
  size_t moving = extents.size() - op.getFormInfo().layout.countsResults;
  bool isOrdered =
      !op.getInputs().empty() &&
      walksInOrder(op.getInputs().front(), maps.front()) &&
      llvm::equal(maps.front().getResults(),
                  builder.getMultiDimIdentityMap(moving).getResults());
  Layout layout =
      Layout::create(op, walks, extents, op.getReducedDims(), isOrdered);
  StridedOp strided = layout.createOp(builder, op, operands, op.getScalars());
  strided.getRegion().takeBody(op.getRegion());
  flattenGathers(builder, strided, [&](unsigned operand, size_t number) {
    return walks[operand].gathered[number];
  });
  rewriter.eraseOp(op);

  // Rules that constants settled have left unused arithmetic behind.
  eraseUnusedOpsBetween(lastOldOp, strided);
  return success();
}

LogicalResult red::normalizeReductions(Operation *root) {
  if (failed(generalizeReductions(root)))
    return failure();
  foldPacking(root);
  IRRewriter rewriter(root->getContext());
  for (GenericOp op : collectOps<GenericOp>(root))
    if (failed(normalize(rewriter, op.hasPureTensorSemantics()
                                       ? bufferizeAlone(rewriter, op)
                                       : op)))
      return failure();
  return success();
}

namespace {
struct CanonicalizeLayout final
    : red::impl::RedCanonicalizeLayoutBase<CanonicalizeLayout> {
  void runOnOperation() override {
    if (failed(normalizeReductions(getOperation())))
      signalPassFailure();
  }
};
} // namespace

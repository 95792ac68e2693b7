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

namespace {
/// An offset, and a stride for each dimension of a memref or of the op.
struct Addressing {
  Index offset;
  SmallVector<Index> strides;
};
} // namespace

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

/// Adds `scale` times the linear `expr` to `sum`.
static void addScaled(Addressing &sum, AffineExpr expr, Index scale,
                      ArrayRef<Index> symbols) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
    Index &stride = sum.strides[dim.getPosition()];
    stride = stride + scale;
  } else if (auto symbol = dyn_cast<AffineSymbolExpr>(expr)) {
    sum.offset = sum.offset + scale * symbols[symbol.getPosition()];
  } else if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    sum.offset = sum.offset + scale * constant.getValue();
  } else if (auto binary = cast<AffineBinaryOpExpr>(expr);
             expr.getKind() == AffineExprKind::Add) {
    addScaled(sum, binary.getLHS(), scale, symbols);
    addScaled(sum, binary.getRHS(), scale, symbols);
  } else {
    bool isLeft = binary.getLHS().isSymbolicOrConstant();
    Addressing factor;
    addScaled(factor, isLeft ? binary.getLHS() : binary.getRHS(), 1, symbols);
    addScaled(sum, isLeft ? binary.getRHS() : binary.getLHS(),
              scale * factor.offset, symbols);
  }
}

/// The flat buffer from the lowest to the highest element that `walk` reaches.
/// Makes the offset of `walk` relative to it, and so every index non-negative.
static Value flatten(ImplicitLocOpBuilder &builder, Value buffer,
                     Addressing &walk, ArrayRef<Index> extents, bool isDense) {
  Index below = 0;
  Index span = 1;
  bool isEmpty = false;
  for (auto [stride, extent] : llvm::zip_equal(walk.strides, extents)) {
    isEmpty |= extent.is(0) && !stride.is(0);
    Index reach = stride * (extent - 1);
    below = below + (isDense ? 0 : max(0 - reach, 0));
    span = span + (isDense ? reach : abs(reach));
  }
  if (isEmpty)
    below = span = 0;
  auto toMixed = [&](Index index) -> OpFoldResult {
    int64_t number = index.getConstant().value_or(-1);
    if (number >= 0)
      return builder.getIndexAttr(number);
    return index.get(builder);
  };
  OpFoldResult offset = toMixed(walk.offset - below);
  walk.offset = below;
  return memref::ReinterpretCastOp::create(
      builder, buffer, offset, {toMixed(span)}, {builder.getIndexAttr(1)});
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
  Offsets offsets;
  SmallVector<SmallVector<Index>> strides;
  SmallVector<Value> operands;
  for (auto [buffer, map] : llvm::zip_equal(op.getShapedOperands(), maps)) {
    Addressing memory = getMemoryAddressing(builder, buffer);
    Addressing walk{memory.offset, SmallVector<Index>(extents.size())};
    for (auto [index, stride] :
         llvm::zip_equal(map.getResults(), memory.strides))
      addScaled(walk, index, stride, symbols);
    operands.push_back(
        flatten(builder, buffer, walk, extents, walksInOrder(buffer, map)));
    offsets.push_back(walk.offset);
    strides.push_back(walk.strides);
  }

  Layout layout =
      Layout::groupAxes(op, offsets, strides, extents, op.getReducedDims());
  // The places of a sort stay a group of their own, and a map keeps its order.
  std::optional<Group> places;
  if (op.getRole() == Role::Sort)
    places = layout.kept.pop_back_val();
  layout.normalize(
      op.getInputs().size(),
      op.getRole() == Role::Map ||
          (walksInOrder(op.getInputs().front(), maps.front()) &&
           (places ? compressUnusedDims(maps.front()) : maps.front())
               .isIdentity()));
  if (places)
    layout.kept.insert(layout.kept.begin(), *places);
  StridedOp strided = layout.createOp(builder, op, operands, op.getScalars());
  strided.getRegion().takeBody(op.getRegion());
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

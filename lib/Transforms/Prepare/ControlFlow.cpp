#include "Steps.h"

#include "red/Support/Limits.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::red;

/// `entries` with 0 for each dynamic one.
static SmallVector<OpFoldResult> zeroDynamic(OpBuilder &builder,
                                             ArrayRef<int64_t> entries) {
  return llvm::map_to_vector(entries, [&](int64_t entry) -> OpFoldResult {
    return builder.getIndexAttr(ShapedType::isStatic(entry) ? entry : 0);
  });
}

namespace {
/// A path on which a value is never read still has to pass one. Upstream's
/// poison has no buffer, and no address that could be compared before a free.
class Structurer final : public ControlFlowToSCFTransformation {
  Value getUndefValue(Location loc, OpBuilder &builder, Type type) override {
    if (!isa<TensorType, BaseMemRefType>(type))
      return ControlFlowToSCFTransformation::getUndefValue(loc, builder, type);
    auto shaped = cast<ShapedType>(type);
    Type element = shaped.getElementType();
    SmallVector<OpFoldResult> sizes;
    if (shaped.hasRank())
      sizes = zeroDynamic(builder, shaped.getShape());
    if (isa<TensorType>(type))
      return builder.createOrFold<tensor::CastOp>(
          loc, type, tensor::EmptyOp::create(builder, loc, sizes, element));

    Value unused = memref::AllocaOp::create(
        builder, loc,
        MemRefType::get({}, element, AffineMap(),
                        cast<BaseMemRefType>(type).getMemorySpace()));
    if (auto ranked = dyn_cast<MemRefType>(type);
        ranked && ranked.isStrided()) {
      auto [strides, offset] = ranked.getStridesAndOffset();
      unused = memref::ReinterpretCastOp::create(
          builder, loc, unused, zeroDynamic(builder, offset).front(), sizes,
          zeroDynamic(builder, strides));
    }
    return builder.createOrFold<memref::CastOp>(loc, type, unused);
  }
};
} // namespace

LogicalResult red::structureControlFlow(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  (void)eraseUnreachableBlocks(rewriter, function.getBody());
  for (Operation *op : collectOps<Operation *>(function))
    for (Region &region : op->getRegions()) {
      if (region.empty() || region.hasOneBlock())
        continue;
      Structurer structurer;
      DominanceInfo dominance;
      if (failed(reportFailureAsLimit(
              op, "a branch that MLIR can turn into an scf op", [&] {
                return success(succeeded(
                    transformCFGToSCF(region, structurer, dominance)));
              })))
        return failure();
    }
  return success();
}

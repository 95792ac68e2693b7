// No memref can hold a quantized type, so each becomes its storage type.

#include "Expand.h"
#include "PassDetail.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Expand/Generalize.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDSTRIPQUANTIZEDTYPES
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

LogicalResult red::stripQuantizedTypes(Operation *root) {
  IRRewriter rewriter(root->getContext());
  for (ReduceOp op : collectOps<ReduceOp>(root)) {
    if (!op.isQuantized())
      continue;
    if (failed(absorbAxes(rewriter, op, [&] { return op.emitOpError(); })))
      return failure();
    expandQuantized(rewriter, op);
  }
  for (FinishOp op : collectOps<FinishOp>(root))
    if (op.getQuantized())
      expandQuantized(rewriter, op);
  for (Operation *op : collectOps<Operation *>(root))
    if (isa<quant::QuantizeCastOp, quant::DequantizeCastOp>(op) &&
        failed(expandQuantizedCast(rewriter, op)))
      return failure();

  AttrTypeReplacer replacer;
  replacer.addReplacement([](quant::QuantizedType type) -> std::optional<Type> {
    if (!isa_and_present<IntegerType>(type.getStorageType()))
      return std::nullopt;
    return IntegerType::get(type.getContext(),
                            type.getStorageTypeIntegralWidth());
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);

  for (quant::StorageCastOp cast : collectOps<quant::StorageCastOp>(root)) {
    // The accessors would insist on the types that have just gone.
    Value source = cast->getOperand(0);
    if (source.getType() != cast->getResult(0).getType())
      return cast.emitOpError("expected signless integers as the storage type");
    rewriter.replaceOp(cast, source);
  }
  return success();
}

namespace {
struct StripQuantizedTypes final
    : red::impl::RedStripQuantizedTypesBase<StripQuantizedTypes> {
  void runOnOperation() override {
    if (failed(stripQuantizedTypes(getOperation())))
      signalPassFailure();
  }
};
} // namespace

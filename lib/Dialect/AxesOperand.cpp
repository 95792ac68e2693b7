// Axes that are an operand become an attribute, once they are constant.

#include "red/Dialect/RedOps.h"
#include "red/Support/Evaluator.h"

#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

static std::optional<SmallVector<int64_t>>
evaluateAxes(TypedValue<RankedTensorType> operand) {
  SmallVector<int64_t> axes;
  if (llvm::is_contained(operand.getType().getShape(), 0))
    return axes;
  auto constant =
      dyn_cast_if_present<DenseIntElementsAttr>(Evaluator().evaluate(operand));
  if (!constant)
    return std::nullopt;
  // A list this long names an axis twice or out of range; a splat may be huge.
  constexpr size_t kEnough = 65;
  bool isUnsigned = operand.getType().getElementType().isUnsignedInteger();
  for (auto axis = constant.begin();
       axis != constant.end() && axes.size() < kEnough; ++axis)
    axes.push_back(APSInt(*axis, isUnsigned)
                       .tryExtValue()
                       .value_or(std::numeric_limits<int64_t>::max()));
  return axes;
}

LogicalResult red::absorbAxes(RewriterBase &rewriter, Operation *op,
                              ErrorFn error) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<ReduceOp, ArgReduceOp, ReduceGradOp, ArgSortOp, TopKOp>(
          [&](auto typed) -> LogicalResult {
            if (!typed.getAxes())
              return success();
            std::optional<SmallVector<int64_t>> axes =
                evaluateAxes(typed.getAxes());
            if (!axes)
              return error() << "expected axes that fold to a constant, found "
                                "some that are known only at run time";
            if (failed(typed.verifyAxes(error, ArrayRef(*axes))))
              return failure();
            rewriter.modifyOpInPlace(op, [&] {
              typed.setAxisAttr(rewriter.getDenseI64ArrayAttr(*axes));
              typed.getAxesMutable().clear();
            });
            return success();
          })
      .Default(success());
}

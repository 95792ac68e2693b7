// `tm_tensor.attention` becomes two matmuls around a softmax. Fusion makes a
// nest of those, as it does of an attention that is spelled out.

#include "Importers.h"
#include "Maps.h"
#include "red/Dialect/ElementTypes.h"
#include "red/Dialect/RedOps.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

/// What the products of queries and keys are multiplied by.
static Lanes emitScale(ImplicitLocOpBuilder &builder, Operation *op,
                       OpFoldResult depth, Type type) {
  if (auto given = op->getAttrOfType<FloatAttr>("scale"))
    return Lanes::number(builder, type, 1, given.getValueAsDouble());
  Lanes root =
      Lanes::index(builder, builder.getF64Type(), 1, Index(&builder, depth))
          .apply<math::SqrtOp>();
  return convertFloat(root.like(1) / root, type);
}

/// A mask of booleans says which keys count. One of floats is added.
static Lanes applyMask(Lanes score, Lanes mask) {
  if (mask.isFloat())
    return score + convertFloat(mask, score.getType());
  return score + select(mask, score.like(0), score.like(-INFINITY));
}

LogicalResult red::importTmTensorAttention(Operation *op) {
  FailureOr<SmallVector<Tensor>> operands = getTensors(op, 4, 5);
  if (failed(operands))
    return failure();
  Tensor queries = (*operands)[0];
  Tensor keys = (*operands)[1];
  Tensor values = (*operands)[2];
  Tensor mask = operands->size() == 5 ? (*operands)[3] : Tensor();
  int64_t rank = queries.getType().getRank();
  for (Tensor each : *operands)
    if (Type type = each.getType().getElementType();
        rank < 2 || each.getType().getRank() != rank ||
        !isSupportedElementType(type) ||
        !(type.isFloat() || (each == mask && type.isInteger(1))))
      return expected(op, "matrices of floats, or stacks of them of one rank");

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type element = operands->back().getType().getElementType();
  Type working = element.isF64() ? element : builder.getF32Type();
  auto widen = [&](Tensor tensor, bool transposes) {
    Shape shape = getShape(builder, tensor);
    auto axes = llvm::to_vector(llvm::seq(rank));
    if (transposes) {
      std::swap(shape[rank - 2], shape[rank - 1]);
      std::swap(axes[rank - 2], axes[rank - 1]);
    } else if (tensor.getType().getElementType() == working) {
      return tensor;
    }
    return createMap(
        builder, shape, working, {{tensor, axes}},
        [&](ValueRange x) { return convertFloat({builder, x[0]}, working); });
  };
  Shape shape = getShape(builder, queries);
  Lanes scale = emitScale(builder, op, shape.back(), working);
  shape.back() = getShape(builder, keys)[rank - 2];
  RankedTensorType type = getTensorType(shape, working);
  Value left = widen(queries, false);
  SmallVector<MapInput> inputs{
      {MatmulOp::create(builder, type, left, widen(keys, true), nullptr)}};
  if (mask)
    inputs.push_back({mask});
  Value scores = createMap(builder, shape, working, inputs, [&](ValueRange x) {
    Lanes score = Lanes(builder, x[0]) * scale;
    return mask ? applyMask(score, {builder, x[1]}) : score;
  });
  // PyTorch gives zeros for a query whose keys are all masked.
  Value weights = SoftmaxOp::create(builder, type, scores, nullptr,
                                    /*log=*/false, Masked::Zero);
  shape.back() = getShape(builder, values).back();
  return replace(op,
                 {MatmulOp::create(builder, getTensorType(shape, element),
                                   weights, widen(values, false), nullptr)});
}

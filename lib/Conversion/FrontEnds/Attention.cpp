// `tm_tensor.attention` becomes two matmuls around a softmax. Fusion makes a
// nest of those, as it does of an attention that is spelled out.

#include "Importers.h"
#include "Maps.h"
#include "red/Dialect/ElementTypes.h"
#include "red/Dialect/RedOps.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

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

/// torch-mlir joins the axes of a batch. A mask that is broadcast along some of
/// them would then have to be stored, so this gives each operand the batch that
/// the queries had before. Returns how the axes were joined, if they were.
static SmallVector<ReassociationIndices>
splitBatch(ImplicitLocOpBuilder &builder, MutableArrayRef<Tensor> operands) {
  auto model = operands.front().getDefiningOp<tensor::CollapseShapeOp>();
  if (!model || model.getResultType().getRank() != 3 ||
      model.getReassociationIndices()[1].size() != 1 ||
      model.getReassociationIndices()[2].size() != 1)
    return {};
  SmallVector<ReassociationIndices> groups = model.getReassociationIndices();
  ArrayRef<int64_t> batch = model.getSrcType().getShape().drop_back(2);
  for (Tensor &operand : operands) {
    auto joined = operand.getDefiningOp<tensor::CollapseShapeOp>();
    if (joined && joined.getReassociationIndices() == groups &&
        joined.getSrcType().getShape().drop_back(2) == batch) {
      operand = cast<Tensor>(Value(joined.getSrc()));
      continue;
    }
    Shape shape = getShape(builder, model.getSrc());
    llvm::copy(llvm::drop_begin(getShape(builder, operand)), shape.end() - 2);
    RankedTensorType type =
        getTensorType(shape, operand.getType().getElementType());
    Value same = builder.createOrFold<tensor::CastOp>(
        tensor::CollapseShapeOp::inferCollapsedType(type, groups), operand);
    operand = cast<Tensor>(Value(
        tensor::ExpandShapeOp::create(builder, type, same, groups, shape)));
  }
  return groups;
}

LogicalResult red::importTmTensorAttention(Operation *op) {
  FailureOr<SmallVector<Tensor>> operands = getTensors(op, 4, 5);
  if (failed(operands))
    return failure();
  for (auto [number, each] : llvm::enumerate(*operands)) {
    RankedTensorType type = each.getType();
    bool isMask = number == 3 && operands->size() == 5;
    if (type.getRank() < 2 ||
        type.getRank() != operands->front().getType().getRank() ||
        !isSupportedElementType(type.getElementType()) ||
        !(type.getElementType().isFloat() ||
          (isMask && type.getElementType().isInteger(1))))
      return expected(op, "matrices of floats, or stacks of them of one rank");
  }

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type element = operands->pop_back_val().getType().getElementType();
  SmallVector<ReassociationIndices> batch = splitBatch(builder, *operands);
  Tensor queries = (*operands)[0];
  Tensor keys = (*operands)[1];
  Tensor values = (*operands)[2];
  Tensor mask = operands->size() == 4 ? operands->back() : Tensor();
  int64_t rank = queries.getType().getRank();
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
  Value sums = MatmulOp::create(builder, getTensorType(shape, working), weights,
                                widen(values, false), nullptr);
  // As in PyTorch, each sum starts from +0.
  Value result =
      createMap(builder, shape, element, {{sums}}, [&](ValueRange x) {
        Lanes sum(builder, x[0]);
        return convertFloat(sum.like(0) + sum, element);
      });
  if (!batch.empty())
    result = tensor::CollapseShapeOp::create(builder, result, batch);
  return replace(op, {result});
}

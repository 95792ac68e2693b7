#include "red/Transforms/Common/Reshape.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

Value red::reshape(OpBuilder &builder, Value tensor, ArrayRef<int64_t> shape) {
  auto source = cast<RankedTensorType>(tensor.getType());
  RankedTensorType target = source.clone(shape);
  if (source == target)
    return tensor;
  auto groups = getReassociationIndicesForReshape(source, target);
  if (!groups)
    return reshape(builder, reshape(builder, tensor, source.getNumElements()),
                   shape);
  if (target.getRank() < source.getRank())
    return tensor::CollapseShapeOp::create(builder, tensor.getLoc(), target,
                                           tensor, *groups);
  return tensor::ExpandShapeOp::create(builder, tensor.getLoc(), target, tensor,
                                       *groups);
}

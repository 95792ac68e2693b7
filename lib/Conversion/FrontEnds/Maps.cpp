#include "Maps.h"

#include "Conversion/LinalgToRed/Positions.h"
#include "red/Transforms/Common/Extents.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::red;

Shape red::getShape(ImplicitLocOpBuilder &builder, Value tensor) {
  Shape shape;
  for (auto [axis, extent] :
       llvm::enumerate(cast<ShapedType>(tensor.getType()).getShape())) {
    // Asking an earlier tensor leaves this one free to be fused away.
    shape.push_back(Extent(tensor, static_cast<int64_t>(axis)).get(builder));
    if (ShapedType::isDynamic(extent))
      shape.back() = getValueOrCreateConstantIndexOp(builder, builder.getLoc(),
                                                     shape.back());
  }
  return shape;
}

RankedTensorType red::getTensorType(ArrayRef<OpFoldResult> shape,
                                    Type element) {
  return RankedTensorType::get(decomposeMixedValues(shape).first, element);
}

RankedTensorType red::getResizedType(Tensor tensor, int64_t axis,
                                     OpFoldResult extent) {
  SmallVector<int64_t> shape(tensor.getType().getShape());
  shape[axis] = getConstantIntValue(extent).value_or(ShapedType::kDynamic);
  return tensor.getType().clone(shape);
}

Tensor red::createMap(ImplicitLocOpBuilder &builder,
                      ArrayRef<OpFoldResult> shape, Type element,
                      ArrayRef<MapInput> inputs,
                      function_ref<Value(ValueRange)> compute) {
  AffineMap identity = builder.getMultiDimIdentityMap(shape.size());
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const MapInput &input : inputs) {
    tensors.push_back(input.tensor);
    maps.push_back(input.axes ? AffineMap::getMultiDimMapWithTargets(
                                    shape.size(),
                                    llvm::to_vector_of<unsigned>(*input.axes),
                                    builder.getContext())
                              : identity);
  }
  maps.push_back(identity);
  Value empty = tensor::EmptyOp::create(builder, shape, element);
  auto map = linalg::GenericOp::create(
      builder, empty.getType(), tensors, empty, maps,
      SmallVector<utils::IteratorType>(shape.size(),
                                       utils::IteratorType::parallel),
      [](OpBuilder &, Location, ValueRange) {});
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(map.getBody());
  linalg::YieldOp::create(builder,
                          compute(map.getBody()->getArguments().drop_back()));
  return cast<Tensor>(map.getResult(0));
}

SmallVector<Value> red::getPoint(ImplicitLocOpBuilder &builder, size_t rank) {
  return llvm::map_to_vector(llvm::seq(rank), [&](size_t axis) -> Value {
    return linalg::IndexOp::create(builder, axis);
  });
}

Lanes red::convertInteger(ImplicitLocOpBuilder &builder, Value number,
                          Type type, bool isUnsigned) {
  if (isUnsigned)
    return {builder, convertScalarToDtype(builder, builder.getLoc(), number,
                                          type, /*isUnsignedCast=*/true)};
  return {builder, getValueOrCreateCastToIndexLike(builder, builder.getLoc(),
                                                   type, number)};
}

Value red::computeIf(ImplicitLocOpBuilder &builder, Condition condition,
                     Value otherwise, function_ref<Value()> compute) {
  if (condition.isTrue() || condition.isFalse())
    return condition.isTrue() ? compute() : otherwise;
  auto branch =
      scf::IfOp::create(builder, otherwise.getType(), condition.get(builder),
                        /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, compute());
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, otherwise);
  return branch.getResult(0);
}

Tensor red::takeAlong(ImplicitLocOpBuilder &builder, Tensor source,
                      Tensor positions, int64_t axis) {
  Type element = source.getType().getElementType();
  // A front end's argsort sorts 0, 1, 2 and so on along with the keys.
  std::optional<Counter> counter = findCountedAxis(source);
  bool counts = counter && counter->loop == axis && element.isInteger() &&
                counter->bits >= element.getIntOrFloatBitWidth();
  if (counts && element == positions.getType().getElementType())
    return positions;
  auto take = [&](ValueRange position) -> Value {
    if (counts)
      return convertInteger(builder, position[0], element);
    SmallVector<Value> point = getPoint(builder, source.getType().getRank());
    point[axis] = convertInteger(builder, position[0], builder.getIndexType());
    return tensor::ExtractOp::create(builder, source, point);
  };
  return createMap(builder, getShape(builder, positions), element,
                   {{positions}}, take);
}

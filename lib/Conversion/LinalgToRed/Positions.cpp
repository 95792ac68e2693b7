#include "Positions.h"

#include "Obstacles.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::red;

static std::optional<unsigned> getDim(AffineMap map, unsigned axis) {
  if (auto dim = dyn_cast<AffineDimExpr>(map.getResult(axis)))
    return dim.getPosition();
  return std::nullopt;
}

std::optional<Counter> red::findCountedAxis(Value tensor) {
  DenseIntElementsAttr constant;
  if (matchPattern(tensor, m_Constant(&constant))) {
    int64_t stride = constant.getNumElements();
    for (auto [axis, extent] : llvm::enumerate(constant.getType().getShape())) {
      stride /= std::max<int64_t>(extent, 1);
      int64_t period = extent;
      if (llvm::all_of(llvm::enumerate(constant), [&](const auto &element) {
            return element.value().getSExtValue() ==
                   static_cast<int64_t>(element.index()) / stride % period;
          }))
        return Counter{static_cast<unsigned>(axis)};
    }
  }
  auto producer = tensor.getDefiningOp<linalg::LinalgOp>();
  if (!producer || producer.getNumReductionLoops() != 0)
    return std::nullopt;
  auto result = cast<OpResult>(tensor);
  AffineMap map = producer.getIndexingMapMatchingResult(result);
  std::optional<Counter> counter =
      findCounter(producer, producer.getBlock()->getTerminator()->getOperand(
                                result.getResultNumber()));
  if (!counter || !map.isPermutation())
    return std::nullopt;
  return Counter{*map.getResultPosition(
                     getAffineDimExpr(counter->loop, tensor.getContext())),
                 counter->bits};
}

std::optional<Counter> red::findCounter(linalg::LinalgOp op, Value value) {
  unsigned bits = 64;
  while (true) {
    if (!value.getType().isIntOrIndex())
      return std::nullopt;
    if (value.getType().isInteger())
      bits = std::min(bits, value.getType().getIntOrFloatBitWidth());
    if (!isa_and_present<arith::IndexCastOp, arith::IndexCastUIOp,
                         arith::TruncIOp, arith::ExtSIOp, arith::ExtUIOp>(
            value.getDefiningOp()))
      break;
    value = value.getDefiningOp()->getOperand(0);
  }
  if (value.getParentBlock() != op.getBlock())
    return std::nullopt;
  if (auto index = value.getDefiningOp<linalg::IndexOp>())
    return Counter{static_cast<unsigned>(index.getDim()), bits};

  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument)
    return std::nullopt;
  OpOperand *operand = op.getMatchingOpOperand(argument);
  std::optional<Counter> source = findCountedAxis(operand->get());
  std::optional<unsigned> loop =
      source ? getDim(op.getMatchingIndexingMap(operand), source->loop)
             : std::nullopt;
  if (!loop)
    return std::nullopt;
  return Counter{*loop, std::min(bits, source->bits)};
}

Value red::redoSlices(OpBuilder &builder, linalg::LinalgOp op,
                      ArrayRef<OpFoldResult> extents, unsigned output,
                      Value positions, Value isWrong) {
  Location loc = op.getLoc();
  AffineMap outputMap = op.getMatchingIndexingMap(op.getDpsInitOperand(output));
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  auto getNumber = [&](int64_t number) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, number);
  };
  SmallVector<Value> point(extents.size(), getNumber(0));
  Value length =
      getValueOrCreateConstantIndexOp(builder, loc, extents[reduced.front()]);

  auto read = [&](OpOperand &operand) -> Value {
    if (op.isScalar(&operand))
      return operand.get();
    auto indices = llvm::map_to_vector(
        op.getMatchingIndexingMap(&operand).getResults(),
        [&](AffineExpr index) {
          return affine::expandAffineExpr(builder, loc, index, point, {});
        });
    return tensor::ExtractOp::create(builder, loc, operand.get(), indices);
  };
  auto step = [&](OpBuilder &, Location, Value counter, ValueRange previous) {
    point[reduced.front()] = counter;
    IRMapping known;
    known.map(op.getRegionOutputArgs(), previous);
    for (OpOperand *input : op.getDpsInputOperands())
      known.map(op.getMatchingBlockArgument(input), read(*input));
    for (Operation &inner : op.getBlock()->without_terminator())
      if (auto index = dyn_cast<linalg::IndexOp>(inner))
        known.map(index.getResult(), point[index.getDim()]);
      else
        builder.clone(inner, known);
    scf::YieldOp::create(
        builder, loc,
        llvm::map_to_vector(
            op.getBlock()->getTerminator()->getOperands(),
            [&](Value value) { return known.lookupOrDefault(value); }));
  };
  auto redo = [&](OpBuilder &, Location) {
    SmallVector<Value> starts =
        llvm::map_to_vector(op.getDpsInitsMutable(), read);
    auto loop = scf::ForOp::create(builder, loc, getNumber(0), length,
                                   getNumber(1), starts, step);
    scf::YieldOp::create(builder, loc, loop.getResult(output));
  };

  unsigned rank = outputMap.getNumResults();
  AffineMap identity = builder.getMultiDimIdentityMap(rank);
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    for (unsigned axis = 0; axis < rank; ++axis)
      if (std::optional<unsigned> dim = getDim(outputMap, axis))
        point[*dim] = linalg::IndexOp::create(builder, loc, axis);
    auto choice = scf::IfOp::create(
        builder, loc, elements[0], redo, [&](OpBuilder &, Location) {
          scf::YieldOp::create(builder, loc, elements[1]);
        });
    linalg::YieldOp::create(builder, loc, choice.getResults());
  };
  auto redone = linalg::GenericOp::create(
      builder, loc, positions.getType(), isWrong, positions,
      ArrayRef{identity, identity},
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      body);
  redone->setAttr(kRedoesSlicesAttrName, builder.getUnitAttr());
  return redone.getResult(0);
}

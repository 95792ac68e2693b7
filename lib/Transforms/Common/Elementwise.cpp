#include "red/Transforms/Common/Elementwise.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

static bool isPlainTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() &&
         isSupportedElementType(tensor.getElementType());
}

bool red::isReshape(Operation *op) {
  return isa_and_present<tensor::CastOp, tensor::ExpandShapeOp,
                         tensor::CollapseShapeOp>(op);
}

static TypedAttr getSplatConstant(Value tensor) {
  SplatElementsAttr splat;
  if (!matchPattern(tensor, m_Constant(&splat)))
    return nullptr;
  return splat.getSplatValue<TypedAttr>();
}

static Value getYielded(linalg::LinalgOp op, OpResult result) {
  return op.getBlock()->getTerminator()->getOperand(result.getResultNumber());
}

Indices Elementwise::Source::locate(const Indices &result) const {
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr index) {
    return index.replaceDimsAndSymbols(result, {});
  });
}

LogicalResult Elementwise::matchLinalg() {
  auto op = cast<linalg::LinalgOp>(result.getOwner());
  if (!op.hasPureTensorSemantics() || op.getNumReductionLoops() != 0 ||
      !isMemoryEffectFree(op) ||
      !op.getIndexingMapMatchingResult(result).isPermutation() ||
      findObstacle(getYielded(op, result), op.getBlock()))
    return failure();
  AffineMap toLoops =
      inversePermutation(op.getIndexingMapMatchingResult(result));
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    AffineMap map = op.getMatchingIndexingMap(operand);
    if (op.isScalar(operand) || !op.payloadUsesValueFromOperand(operand))
      continue;
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return failure();
    sources.push_back({operand->get(), map.compose(toLoops)});
    arguments.push_back(op.getMatchingBlockArgument(operand));
  }
  return success();
}

/// Only axes of extent 1 may come or go.
LogicalResult Elementwise::matchReshape() {
  Value source = result.getOwner()->getOperand(0);
  if (!isPlainTensor(source.getType()))
    return failure();
  ArrayRef<int64_t> from = cast<ShapedType>(source.getType()).getShape();
  ArrayRef<int64_t> to = cast<ShapedType>(result.getType()).getShape();
  Builder builder(result.getContext());
  if (isa<tensor::CastOp>(result.getOwner())) {
    sources.push_back({source, builder.getMultiDimIdentityMap(to.size())});
    return success();
  }
  if (from.size() - llvm::count(from, 1) != to.size() - llvm::count(to, 1))
    return failure();
  Indices indices;
  unsigned axis = 0;
  for (int64_t extent : from) {
    while (extent != 1 && to[axis] == 1)
      ++axis;
    indices.push_back(extent == 1 ? builder.getAffineConstantExpr(0)
                                  : builder.getAffineDimExpr(axis++));
  }
  // Otherwise a dynamic axis could be split or joined all the same.
  auto countsOne = [&](auto reshape, ArrayRef<int64_t> longer) {
    return llvm::all_of(reshape.getReassociationIndices(), [&](auto &group) {
      return llvm::count_if(group,
                            [&](int64_t dim) { return longer[dim] != 1; }) <= 1;
    });
  };
  auto expand = dyn_cast<tensor::ExpandShapeOp>(result.getOwner());
  if (expand
          ? !countsOne(expand, to)
          : !countsOne(cast<tensor::CollapseShapeOp>(result.getOwner()), from))
    return failure();
  sources.push_back(
      {source, AffineMap::get(to.size(), 0, indices, builder.getContext())});
  return success();
}

LogicalResult Elementwise::matchMappable() {
  Operation *op = result.getOwner();
  if (!OpTrait::hasElementwiseMappableTraits(op) || !isMemoryEffectFree(op) ||
      !isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    return failure();
  AffineMap identity = AffineMap::getMultiDimIdentityMap(
      cast<ShapedType>(result.getType()).getRank(), op->getContext());
  for (Value operand : op->getOperands())
    if (isa<TensorType>(operand.getType()))
      sources.push_back({operand, identity});
  return success();
}

std::optional<Elementwise> Elementwise::match(Value tensor) {
  auto result = dyn_cast<OpResult>(tensor);
  if (!result || !isPlainTensor(tensor.getType()))
    return std::nullopt;
  Elementwise found(result);
  Operation *op = result.getOwner();
  if (isa<tensor::SplatOp>(op) || getSplatConstant(tensor))
    return found;
  LogicalResult matched = isa<linalg::LinalgOp>(op) ? found.matchLinalg()
                          : isReshape(op)           ? found.matchReshape()
                                                    : found.matchMappable();
  if (failed(matched) || !llvm::all_of(found.sources, [](const Source &source) {
        return isPlainTensor(source.tensor.getType());
      }))
    return std::nullopt;
  return found;
}

std::optional<Elementwise> Elementwise::matchSplat(Value tensor) {
  std::optional<Elementwise> found = match(tensor);
  return found && found->sources.empty() ? found : std::nullopt;
}

bool Elementwise::isCheap() const {
  constexpr int64_t kMostCheapOps = 4;
  int64_t ops = 0;
  bool isSlow = false;
  result.getOwner()->walk([&](Operation *op) {
    if (!OpTrait::hasElementwiseMappableTraits(op))
      return;
    ++ops;
    isSlow |= isa<arith::DivFOp, arith::RemFOp>(op) || dividesIntegers(op) ||
              !(isa<arith::ArithDialect>(op->getDialect()) ||
                isa<math::AbsFOp, math::AbsIOp>(op));
  });
  return !isSlow && ops <= kMostCheapOps;
}

Value Elementwise::emit(Draft &draft, ValueRange elements) const {
  Operation *op = result.getOwner();
  ImplicitLocOpBuilder &builder = draft.getBuilder();
  if (TypedAttr constant = getSplatConstant(result))
    return arith::ConstantOp::create(builder, constant);
  if (auto splat = dyn_cast<tensor::SplatOp>(op))
    return draft.capture(splat.getInput());
  if (isReshape(op))
    return elements.front();

  IRMapping known;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    known.map(arguments, elements);
    for (OpOperand *operand : structured.getDpsInputOperands())
      if (structured.isScalar(operand) &&
          isSupportedElementType(operand->get().getType()))
        known.map(structured.getMatchingBlockArgument(operand),
                  draft.capture(operand->get()));
    return draft.import(getYielded(structured, result), structured.getBlock(),
                        known);
  }
  auto next = elements.begin();
  for (Value operand : op->getOperands())
    known.map(operand, isa<TensorType>(operand.getType())
                           ? *next++
                           : draft.capture(operand));
  Operation *copy = builder.clone(*op, known);
  for (Value each : copy->getResults())
    each.setType(getElementTypeOrSelf(each));
  return copy->getResult(result.getResultNumber());
}

Value Elementwise::emit(Draft &draft, const Indices &indices,
                        bool isLate) const {
  return emit(draft, llvm::map_to_vector(sources, [&](const Source &source) {
                return draft.read(source.tensor, source.locate(indices),
                                  isLate);
              }));
}

// Shapes and verifiers of `red.partial`, `red.merge` and `red.finish`. (Cn)
// cites a constraint in RedOps.td.

#include "Constraints.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Support/Index.h"

using namespace mlir;
using namespace mlir::red;

using Shape = SmallVector<Index>;
using ShapeFn = function_ref<Shape(Value)>;

static RankedTensorType getTensorType(Value value) {
  return cast<RankedTensorType>(value.getType());
}

//===----------------------------------------------------------------------===//
// Element types
//===----------------------------------------------------------------------===//

CombinerAttr red::getStateCombiner(ErrorFn error, Kind kind, Type input,
                                   Type field, bool isUnsigned, NanPolicy nan,
                                   Tie tie, bool isPartial) {
  Builder builder(input.getContext());
  KindInfo info = describe(kind);
  Type result = info.result == ResultRule::Position  ? builder.getI64Type()
                : info.result == ResultRule::Boolean ? builder.getI1Type()
                : info.isExtreme()                   ? input
                                                     : field;
  bool accumulates =
      info.result == ResultRule::Number || info.result == ResultRule::Float;
  Type acc = accumulates ? field : getDefaultAccumulator(kind, input, result);
  auto combiner = CombinerAttr::getChecked(error, builder.getContext(), kind,
                                           input, acc, result, isUnsigned, nan,
                                           tie, FloatAttr(), false, isPartial);
  if (!combiner || failed(verifyAccumulator(error, kind, input, acc, result)))
    return nullptr;
  return isPartial ? combiner.withCombinerTypes() : combiner;
}

/// The same, with the clauses of `op`.
template <typename Op>
static CombinerAttr readCombiner(Op op, ErrorFn error, Type input, Type field) {
  Kind kind = op.getKind();
  if (op.getK())
    kind = kind == Kind::Max ? Kind::ArgMax : Kind::ArgMin;
  // The state of unsigned integers may be floats.
  bool isUnsigned = op.getIsUnsigned() &&
                    (isa<PartialOp>(op.getOperation()) || !input.isFloat());
  return getStateCombiner(error, kind, input, field, isUnsigned, op.getNan(),
                          op.getTie(),
                          /*isPartial=*/!op.getK());
}

/// The type of the field after the count, on which all others depend.
static Type getValueType(ValueRange state) {
  return getElementTypeOrSelf(state[1]);
}

CombinerAttr PartialOp::getCombiner() {
  return readCombiner(
      *this, [&] { return emitOpError(); }, getElementTypeOrSelf(getInput()),
      getValueType(getResults()));
}

template <typename Op> static CombinerAttr getCombinerOfFields(Op op) {
  Type field = getValueType(op.getFields());
  return readCombiner(
      op, [&] { return op.emitOpError("has a state that fits no input: "); },
      field, field);
}

CombinerAttr MergeOp::getCombiner() { return getCombinerOfFields(*this); }

CombinerAttr FinishOp::getCombiner() {
  CombinerAttr state = getCombinerOfFields(*this);
  Type input = state.getInput();
  Type result = getElementTypeOrSelf(getResults().back());
  // The state of 8-bit floats is an `f32`, which the op then rounds.
  if (state.getInfo().isExtreme() && input.isFloat() && result.isFloat() &&
      isSupportedElementType(result))
    result = input;
  Type acc = state.getInfo().isExtreme()
                 ? getDefaultAccumulator(state.getKind(), input, result)
                 : state.getAcc();
  return CombinerAttr::getChecked([&] { return emitOpError(); }, getContext(),
                                  state.getKind(), input, acc, result,
                                  state.getIsUnsigned(), getNan(), getTie(),
                                  getCorrectionAttr(), false, false);
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

static FailureOr<llvm::SmallBitVector> resolvePartialAxes(PartialOp op) {
  Axes axes = op.getAxis();
  int64_t last = -1;
  return resolveAxes([&] { return op.emitOpError(); },
                     op.getInput().getType().getRank(),
                     op.getK() ? axes.value_or(last) : axes);
}

llvm::SmallBitVector PartialOp::getReducedAxes() {
  return *resolvePartialAxes(*this);
}

SmallVector<ValueRange> MergeOp::getStates() {
  SmallVector<ValueRange> states;
  for (size_t first = 0; first < getNumOperands(); first += getNumResults())
    states.push_back(getFields().slice(first, getNumResults()));
  return states;
}

std::optional<int64_t> MergeOp::getStackedAxis() {
  Axes axes = getAxis();
  if (!axes)
    return std::nullopt;
  int64_t axis = axes->front();
  return axis < 0 ? axis + getTensorType(getFields()[0]).getRank() : axis;
}

int64_t FinishOp::getPlacesAxis() {
  Axes axes = getAxis();
  int64_t axis = axes ? axes->front() : -1;
  return axis < 0 ? axis + getTensorType(getFields()[1]).getRank() : axis;
}

/// The shapes of a state with this count, whose slices had `candidates` for the
/// first `k` places.
template <typename Op>
static SmallVector<Shape> getStateShapes(Op op, const Shape &count,
                                         Index candidates) {
  SmallVector<Shape> shapes(op.getNumResults(), count);
  if (IntegerAttr k = op.getKAttr())
    for (Shape &shape : llvm::drop_begin(shapes))
      shape.push_back(k.getInt() == 0 ? 0 : min(candidates, k.getInt()));
  return shapes;
}

static SmallVector<Shape> getResultShapes(PartialOp op, ShapeFn getShape) {
  Shape whole = getShape(op.getInput());
  llvm::SmallBitVector reduced = op.getReducedAxes();
  return getStateShapes(
      op, getResultExtents<Index>(whole, reduced, op.getKeepdim(), 1),
      op.getK() ? whole[reduced.find_first()] : 0);
}

static SmallVector<Shape> getResultShapes(MergeOp op, ShapeFn getShape) {
  Shape count = getShape(op.getFields()[0]);
  Index candidates = 0;
  if (op.getK())
    for (ValueRange state : op.getStates())
      candidates = candidates + getShape(state[1]).back();
  if (std::optional<int64_t> axis = op.getStackedAxis()) {
    candidates = candidates * count[*axis];
    count.erase(count.begin() + *axis);
  }
  return getStateShapes(op, count, candidates);
}

static SmallVector<Shape> getResultShapes(FinishOp op, ShapeFn getShape) {
  Shape shape = getShape(op.getFields()[0]);
  if (IntegerAttr k = op.getKAttr())
    shape.insert(shape.begin() + op.getPlacesAxis(), k.getInt());
  return SmallVector<Shape>(op.getNumResults(), shape);
}

template <typename Op>
static LogicalResult reifyShapes(Op op, OpBuilder &outside,
                                 ReifiedRankedShapedTypeDims &reified) {
  ImplicitLocOpBuilder builder(op.getLoc(), outside);
  auto getShape = [&](Value tensor) -> Shape {
    return llvm::map_to_vector(
        tensor::getMixedSizes(builder, op.getLoc(), tensor),
        [&](OpFoldResult size) { return Index(&builder, size); });
  };
  for (const Shape &shape : getResultShapes(op, getShape))
    reified.push_back(llvm::map_to_vector(
        shape, [&](Index extent) { return extent.getFolded(builder); }));
  return success();
}

LogicalResult
PartialOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

LogicalResult
MergeOp::reifyResultShapes(OpBuilder &builder,
                           ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

LogicalResult
FinishOp::reifyResultShapes(OpBuilder &builder,
                            ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

template <typename Op> static LogicalResult verifyResultShapes(Op op) {
  auto getShape = [](Value tensor) -> Shape {
    return llvm::map_to_vector(
        getTensorType(tensor).getShape(), [](int64_t extent) {
          return ShapedType::isDynamic(extent) ? Index(nullptr, {}) : extent;
        });
  };
  for (auto [result, shape] :
       llvm::zip_equal(op.getResults(), getResultShapes(op, getShape))) {
    auto expected = llvm::map_to_vector(shape, [](Index extent) {
      return extent.getConstant().value_or(ShapedType::kDynamic);
    });
    if (failed(verifyResultShape([&] { return op.emitOpError(); },
                                 getTensorType(result), expected)))
      return failure();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

/// What the three ops check first: (C1), (C26), and that `state` has a value.
template <typename Op>
static LogicalResult verifyClauses(Op op, ValueRange state, bool needsOneAxis) {
  KindInfo info = describe(op.getKind());
  if (info.offeredBy == OfferedBy::InternalOps)
    return op.emitOpError("expected a public kind, found ")
           << stringifyKind(op.getKind());
  if (IntegerAttr k = op.getKAttr();
      k && (k.getInt() < 0 || !info.isExtreme() ||
            op.getNan() != NanPolicy::Propagate || op.getTie() != Tie::First))
    return op.emitOpError("expected a `k` from 0 on, with min or max and "
                          "without `nan` or `tie`");
  if (Axes axes = op.getAxis(); needsOneAxis && axes && axes->size() != 1)
    return op.emitOpError("expected one axis, found ") << axes->size();
  if (state.size() < 2)
    return op.emitOpError(
               "expected a count and at least one more field, found ")
           << state.size() << " in all";
  return verifyTensors(op, /*hasAxis=*/true, nullptr);
}

static LogicalResult verifyFieldTypes(Operation *op, ValueRange state,
                                      CombinerAttr combiner) {
  if (!combiner)
    return failure();
  auto found = llvm::map_to_vector(
      state, [](Value field) { return getElementTypeOrSelf(field); });
  SmallVector<Type, 2> expected = combiner.getStateTypes();
  bool isShort = combiner.hasRangeField() &&
                 llvm::equal(found, ArrayRef(expected).drop_back());
  if (!isShort && !llvm::equal(found, expected))
    return op->emitOpError("expected a state with fields of ")
           << TypeRange(expected) << "; found " << TypeRange(found);
  return success();
}

/// (C25) and (C27), for a state whose count must fit `model`.
template <typename Op>
static LogicalResult verifyOperandState(Op op, ValueRange state, Value model) {
  if (failed(verifyFieldTypes(op, state, getCombinerOfFields(op))))
    return failure();
  SmallVector<int64_t> shape(getTensorType(model).getShape());
  for (auto [number, field] : llvm::enumerate(state)) {
    RankedTensorType type = getTensorType(field);
    if (op.getK() && number == 1)
      shape.push_back(type.getRank() ? type.getShape().back()
                                     : ShapedType::kDynamic);
    if (failed(verifyCompatibleShape(type.getShape(), shape)))
      return op.emitOpError("expected ") << type.clone(shape) << " as field "
                                         << number << ", found " << type;
  }
  return success();
}

/// For an op whose `axis` is one of `field`.
template <typename Op> static LogicalResult verifyAxis(Op op, Value field) {
  return resolveAxes([&] { return op.emitOpError(); },
                     getTensorType(field).getRank(), op.getAxis());
}

LogicalResult PartialOp::verify() {
  return failure(
      failed(verifyClauses(*this, getResults(), getK().has_value())) ||
      failed(resolvePartialAxes(*this)) ||
      failed(verifyFieldTypes(*this, getResults(), getCombiner())) ||
      failed(verifyResultShapes(*this)));
}

LogicalResult MergeOp::verify() {
  if (failed(verifyClauses(*this, getFields(), /*needsOneAxis=*/true)) ||
      failed(verifyFieldTypes(*this, getResults(), getCombiner())))
    return failure();
  if (getAxis() ? getNumOperands() != getNumResults()
                : getNumOperands() % getNumResults() != 0)
    return emitOpError("expected ")
           << (getAxis() ? "one state" : "whole states") << " of "
           << getNumResults() << " fields, found " << getNumOperands()
           << " operands";
  for (ValueRange state : getStates())
    if (failed(verifyOperandState(*this, state, getFields()[0])))
      return failure();
  return failure(failed(verifyAxis(*this, getFields()[0])) ||
                 failed(verifyResultShapes(*this)));
}

static LogicalResult verifyQuantizedState(FinishOp op, Type input) {
  if (failed(verifyQuantizedTypes(op, op.getKind(), input,
                                  getElementTypeOrSelf(op.getResult(0)))))
    return failure();
  unsigned bits =
      describe(op.getKind()).isExtreme()
          ? cast<quant::QuantizedType>(input).getStorageTypeIntegralWidth()
          : 64;
  if (op.getK() || op.getCorrection() ||
      !getValueType(op.getFields()).isInteger(bits))
    return op.emitOpError("expected a state of i")
           << bits << ", and no `k` or `correction`, for " << input;
  return success();
}

/// (C29), and the type of the values.
static LogicalResult verifyTop(FinishOp op) {
  RankedTensorType values = getTensorType(op.getFields()[1]);
  int64_t places = values.getShape().back();
  if (int64_t k = op.getKAttr().getInt();
      ShapedType::isStatic(places) && places != k)
    return op.emitOpError("expected a state with ")
           << k << " places, found " << places;
  if (getElementTypeOrSelf(op.getResult(0)) != values.getElementType())
    return op.emitOpError("expected values of the state's type, ")
           << values.getElementType() << ", found " << op.getType(0);
  return verifyAxis(op, op.getFields()[1]);
}

LogicalResult FinishOp::verify() {
  if (failed(verifyClauses(*this, getFields(), /*needsOneAxis=*/true)) ||
      failed(verifyOperandState(*this, getFields(), getFields()[0])))
    return failure();
  if (unsigned expected = getK() ? 2 : 1; getNumResults() != expected)
    return emitOpError("expected ")
           << (getK() ? "values and positions" : "one result") << ", found "
           << getNumResults();
  if (getAxis() && !getK())
    return emitOpError("expected `axis` only with `k`");
  std::optional<Type> quantized = getQuantized();
  return failure((quantized ? failed(verifyQuantizedState(*this, *quantized))
                            : !getCombiner()) ||
                 (getK() && failed(verifyTop(*this))) ||
                 failed(verifyResultShapes(*this)));
}

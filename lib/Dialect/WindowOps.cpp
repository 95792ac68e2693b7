// Shapes and verifiers of the ops with windows, and the attribute that
// describes those. (Cn) cites a constraint in RedOps.td.

#include "Constraints.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

Index WindowAxis::countWindows(Index extent, bool ceil) const {
  // A moving window keeps the very value of the extent, which fusion compares.
  if (stride == 1 && before + after == getSpan() - 1 && !ceil)
    return extent;
  Index room = extent + (before + after - getSpan() + (ceil ? stride - 1 : 0));
  Index last = max(room, 0) / stride;
  Condition startsTooLate = ceil && last * stride >= extent + before;
  return select(room < 0, 0, select(startsTooLate, last, last + 1));
}

//===----------------------------------------------------------------------===//
// WindowAttr
//===----------------------------------------------------------------------===//

WindowAttr WindowAttr::get(MLIRContext *context, ArrayRef<WindowAxis> axes,
                           ArrayAttr fill) {
  auto list = [&](int64_t WindowAxis::*number) {
    return DenseI64ArrayAttr::get(
        context, llvm::map_to_vector(axes, std::mem_fn(number)));
  };
  return getChecked(silently(context), context, list(&WindowAxis::size),
                    list(&WindowAxis::stride), list(&WindowAxis::dilation),
                    list(&WindowAxis::before), list(&WindowAxis::after),
                    /*ceil=*/false, /*count_padding=*/false,
                    /*min_count=*/int64_t{0}, fill);
}

/// (C37), for the list of one clause.
static LogicalResult verifyList(ErrorFn error, StringRef clause,
                                DenseI64ArrayAttr list, int64_t numAxes) {
  if (list.size() != numAxes)
    return error() << "expected a number in `" << clause << "` for each of the "
                   << numAxes << " axes, found " << list.size();
  int64_t least = clause == "before" || clause == "after" ? 0 : 1;
  for (int64_t number : list.asArrayRef())
    if (number < least || number > kLargestWindow)
      return error() << "expected `" << clause << "` from " << least << " to "
                     << kLargestWindow << ", found " << number;
  return success();
}

LogicalResult WindowAttr::verify(ErrorFn error, DenseI64ArrayAttr size,
                                 DenseI64ArrayAttr stride,
                                 DenseI64ArrayAttr dilation,
                                 DenseI64ArrayAttr before,
                                 DenseI64ArrayAttr after, bool, bool,
                                 int64_t minCount, ArrayAttr) {
  if (size.empty())
    return error() << "expected at least one axis, found none";
  for (auto [clause, list] : {std::pair("size", size),
                              {"stride", stride},
                              {"dilation", dilation},
                              {"before", before},
                              {"after", after}})
    if (failed(verifyList(error, clause, list, size.size())))
      return failure();
  int64_t places = 1;
  int64_t covered = 1;
  for (auto [own, apart] :
       llvm::zip_equal(size.asArrayRef(), dilation.asArrayRef())) {
    places *= own;
    int64_t span = WindowAxis{own, 1, apart}.getSpan();
    if (span > kLargestWindow / covered)
      return error() << "expected a window that spans at most "
                     << kLargestWindow << " elements, found a larger one";
    covered *= span;
  }
  if (minCount < 0 || minCount > places) // (C39)
    return error() << "expected `min_count` from 0 to " << places << ", found "
                   << minCount;
  return success();
}

SmallVector<WindowAxis> WindowAttr::getAxes() const {
  return llvm::map_to_vector(llvm::seq(getSize().size()), [&](int64_t i) {
    return WindowAxis{getSize()[i], getStride()[i], getDilation()[i],
                      getBefore()[i], getAfter()[i]};
  });
}

int64_t WindowAttr::countPlaces() const {
  return llvm::product_of(getSize().asArrayRef());
}

bool WindowAttr::mayLackElements() const {
  return !getFill() &&
         (getCeil() || llvm::any_of(getAxes(), [](const WindowAxis &axis) {
            return axis.before + axis.after > 0;
          }));
}

//===----------------------------------------------------------------------===//
// The public ops
//===----------------------------------------------------------------------===//

static constexpr int64_t kLastAxis = -1;

/// The axes of `op` in the order of its clauses, counted from the start.
template <typename Op> static SmallVector<int64_t> listAxes(Op op) {
  int64_t rank = getFirstType(op).getRank();
  ArrayRef<int64_t> given = op.getAxis().value_or(kLastAxis);
  return llvm::map_to_vector(
      given, [&](int64_t axis) { return axis < 0 ? axis + rank : axis; });
}

/// The windows of `op`, with their axes in ascending order. Null, after an
/// error, if the clauses do not describe any.
template <typename Op> static WindowAttr readWindow(Op op) {
  auto error = [&] { return op.emitOpError(); };
  SmallVector<int64_t> axes = listAxes(op);
  bool areValid = true;
  auto sort = [&](StringRef clause, DenseI64ArrayAttr given, int64_t absent) {
    SmallVector<int64_t> sorted(axes.size(), absent);
    areValid =
        areValid &&
        (!given || succeeded(verifyList(error, clause, given,
                                        static_cast<int64_t>(axes.size()))));
    for (size_t i = 0; given && areValid && i < axes.size(); ++i)
      sorted[llvm::count_if(axes, [&](int64_t a) { return a < axes[i]; })] =
          given[i];
    return DenseI64ArrayAttr::get(op.getContext(), sorted);
  };
  std::array lists{sort("size", op.getSizeAttr(), 1),
                   sort("stride", op.getStrideAttr(), 1),
                   sort("dilation", op.getDilationAttr(), 1),
                   sort("before", op.getBeforeAttr(), 0),
                   sort("after", op.getAfterAttr(), 0)};
  if (!areValid)
    return nullptr;
  IntegerAttr minCount = op.getMinCountAttr();
  return WindowAttr::getChecked(
      error, op.getContext(), lists[0], lists[1], lists[2], lists[3], lists[4],
      op.getCeil(), op->hasAttr("count_padding"),
      minCount ? minCount.getInt() : int64_t{0}, ArrayAttr());
}

/// (C38): `extents` with the number of windows along each axis of `op`.
template <typename Op>
static SmallVector<Index> countWindows(Op op, SmallVector<Index> extents) {
  llvm::SmallBitVector axes = op.getReducedAxes();
  for (auto [window, axis] :
       llvm::zip(op.getWindow().getAxes(), llvm::to_vector(axes.set_bits())))
    extents[axis] = window.countWindows(extents[axis], op.getCeil());
  return extents;
}

template <typename Op>
static LogicalResult reifyShapes(Op op, OpBuilder &outer,
                                 ReifiedRankedShapedTypeDims &shapes) {
  ImplicitLocOpBuilder builder(op.getLoc(), outer);
  auto extents = llvm::map_to_vector(
      tensor::getMixedSizes(builder, op.getLoc(), op->getOperand(0)),
      [&](OpFoldResult size) { return Index(&builder, size); });
  shapes.append(op->getNumResults(),
                llvm::map_to_vector(countWindows(op, extents), [&](Index each) {
                  return each.getFolded(builder);
                }));
  return success();
}

/// Checks what all these ops have, and gives the shape of their results.
template <typename Op>
static FailureOr<SmallVector<int64_t>> verifyWindows(Op op) {
  auto error = [&] { return op.emitOpError(); };
  RankedTensorType input = getFirstType(op);
  if (failed(verifyTensors(op, /*hasAxis=*/true, nullptr)) ||
      failed(resolveAxes(error, input.getRank(),
                         op.getAxis().value_or(kLastAxis))) ||
      !readWindow(op))
    return failure();
  for (Type result : op->getResultTypes()) // (C39)
    if (op.getWindow().getMinCount() > 1 &&
        !getElementTypeOrSelf(result).isFloat())
      return error() << "expected `min_count` of at most 1 for a result that "
                        "has no NaN, found "
                     << op.getWindow().getMinCount();
  auto extents = llvm::map_to_vector(input.getShape(), [](int64_t extent) {
    return ShapedType::isStatic(extent) ? extent : Index(nullptr, Value());
  });
  return llvm::map_to_vector(countWindows(op, extents), [](Index extent) {
    return extent.getConstant().value_or(ShapedType::kDynamic);
  });
}

WindowAttr WindowOp::getWindow() { return readWindow(*this); }
WindowAttr WindowWithOp::getWindow() { return readWindow(*this); }
WindowAttr WindowQuantileOp::getWindow() { return readWindow(*this); }

LogicalResult
WindowOp::reifyResultShapes(OpBuilder &builder,
                            ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

LogicalResult WindowWithOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

LogicalResult WindowQuantileOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

CombinerAttr WindowOp::getCombiner() {
  Type input = getElementTypeOrSelf(getInput());
  Type result = getType().getElementType();
  return CombinerAttr::getChecked(
      [&] { return emitOpError(); }, getContext(), getKind(), input,
      getAcc().value_or(getDefaultAccumulator(getKind(), input, result)),
      result, getIsUnsigned(), getNan(), getTie(), getCorrectionAttr(), false,
      false);
}

LogicalResult WindowOp::verify() {
  auto error = [&] { return emitOpError(); };
  KindInfo info = describe(getKind());
  if (info.offeredBy == OfferedBy::InternalOps)
    return error() << "expected a public kind, found "
                   << stringifyKind(getKind());
  if (getCountPadding() && info.finish != Finish::DivideByCount) // (C40)
    return error() << "expected mean for `count_padding`, found "
                   << stringifyKind(getKind());
  FailureOr<SmallVector<int64_t>> shape = verifyWindows(*this);
  CombinerAttr combiner = failed(shape) ? nullptr : getCombiner();
  if (!combiner || failed(verifyResultShape(error, getType(), *shape)))
    return failure();
  if (combiner.findsPosition() &&
      failed(verifyLastPosition(error, getWindow().countPlaces(),
                                combiner.getResult())))
    return failure();
  return verifyAccumulator(error, getKind(), combiner.getInput(),
                           combiner.getAcc(), combiner.getResult());
}

LogicalResult WindowWithOp::verify() {
  if (failed(verifyFieldCount(*this)))
    return failure();
  FailureOr<SmallVector<int64_t>> shape = verifyWindows(*this);
  return failure(failed(shape) || failed(verifyFields(*this, *shape)));
}

LogicalResult WindowQuantileOp::verify() {
  auto error = [&] { return emitOpError(); };
  Type result = getType().getElementType();
  if (getQ().getType().getRank() != 0 || !result.isFloat()) // (C49)
    return error() << "expected a q with no axis and a float result, found "
                   << getQ().getType() << " and " << result;
  FailureOr<SmallVector<int64_t>> shape = verifyWindows(*this);
  return failure(failed(shape) ||
                 failed(verifyOrderedInput(*this, getIsUnsigned())) ||
                 failed(verifyFractions(*this, getQ().getType())) ||
                 failed(verifyElementType(error, result, "result")) ||
                 failed(verifyResultShape(error, getType(), *shape)));
}

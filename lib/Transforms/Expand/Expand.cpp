#include "Expand.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Combiner/Scaling.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

Slices::Slices(RewriterBase &rewriter, Operation *op,
               const llvm::SmallBitVector &reduced, bool keepdim, Value input)
    : rewriter(rewriter), op(op), input(input ? input : op->getOperand(0)),
      reducedDims(llvm::to_vector_of<int64_t>(reduced.set_bits())),
      whole(rewriter.getMultiDimIdentityMap(reduced.size()).getResults()),
      result(getResultExtents<AffineExpr>(whole, reduced, keepdim,
                                          rewriter.getAffineConstantExpr(0))) {
  rewriter.setInsertionPoint(op);
  extents = tensor::getMixedSizes(rewriter, op->getLoc(), this->input);
  resultExtents = getResultExtents<OpFoldResult>(extents, reduced, keepdim,
                                                 rewriter.getIndexAttr(1));
}

void Slices::addResultLoop(OpFoldResult extent, int64_t axis) {
  result.insert(result.begin() + axis,
                rewriter.getAffineDimExpr(extents.size()));
  resultExtents.insert(resultExtents.begin() + axis, extent);
  extents.push_back(extent);
}

Index Slices::countElements(ImplicitLocOpBuilder &outside) const {
  Index elements = 1;
  for (int64_t dim : reducedDims)
    elements = elements * Index(&outside, extents[dim]);
  return elements;
}

CombineOp Slices::combineInput(Draft &draft, CombinerAttr combiner) const {
  combiner = combiner.withCombinerTypes();
  Lanes term(draft.getBuilder(), draft.read(input, whole, /*isLate=*/false));
  return CombineOp::create(draft.getBuilder(),
                           term.cast<arith::ExtFOp>(combiner.getInput()),
                           combiner);
}

RankOp Slices::rankInput(Draft &draft, Type position, bool descends,
                         bool isUnsigned) const {
  Lanes element(draft.getBuilder(), draft.read(input, whole, /*isLate=*/false));
  Value term = element.cast<arith::ExtFOp>(getCombinerType(element.getType()));
  return RankOp::create(draft.getBuilder(), getCombinerType(position),
                        term.getType(), term, descends, isUnsigned);
}

static void writeNew(const Slices &slices, Draft &draft, Value element,
                     Type type, ArrayRef<OpFoldResult> extents,
                     const Indices &indices) {
  if (!type)
    type = element.getType();
  if (type.isFloat())
    element = convertFloat({draft.getBuilder(), element}, type);
  draft.write(element,
              tensor::EmptyOp::create(slices.rewriter, slices.op->getLoc(),
                                      extents, type),
              indices);
}

void Slices::writeResult(Draft &draft, Value element, Type type) const {
  writeNew(*this, draft, element, type, resultExtents, result);
}

void Slices::writeWhole(Draft &draft, Value element, Type type) const {
  writeNew(*this, draft, element, type, extents, whole);
}

Fields StageBody::reducePartly(Kind kind, Lanes term, NanPolicy nan) {
  Type type = term.getType();
  auto combiner = CombinerAttr::get(type.getContext(), kind, type, type, type,
                                    /*is_unsigned=*/false, nan, Tie::First, {},
                                    /*with_element=*/false, /*partial=*/true);
  return llvm::map_to_vector<4>(
      CombineOp::create(draft.getBuilder(), term, combiner).getResults(),
      [&](Value field) { return wrap(field); });
}

ScaledState StageBody::reduceScaled(Kind kind, Lanes term, NanPolicy nan) {
  Fields state = reducePartly(kind, term, nan);
  Type type = term.getType();
  // A rescue chooses an exponent for which both of these are normal.
  Lanes exponent = state.pop_back_val();
  Lanes count = describe(kind).needsCount() && nan == NanPolicy::Ignore
                    ? state[0].cast<arith::SIToFPOp>(type)
                    : getLength(type);
  return {count, Fields(ArrayRef(state).drop_front()),
          raiseTwo(exponent.like(0) - exponent, type),
          raiseTwo(exponent, type)};
}

Value StageBody::countOutside(Type type) {
  ImplicitLocOpBuilder outside(slices.op->getLoc(), slices.op);
  return Lanes::index(outside, type, 1, slices.countElements(outside));
}

Lanes StageBody::getShare(Type type) {
  ImplicitLocOpBuilder outside(slices.op->getLoc(), slices.op);
  Lanes length(outside, countOutside(type));
  return wrap(draft.capture(
      outside.createOrFold<arith::DivFOp>(length.like(1), length)));
}

Lanes StageBody::getShareOfRoot(Type type) {
  ImplicitLocOpBuilder outside(slices.op->getLoc(), slices.op);
  Lanes length(outside, countOutside(type));
  return wrap(draft.capture(outside.createOrFold<arith::DivFOp>(
      length.like(1), outside.createOrFold<math::SqrtOp>(length))));
}

LayerExpansion::LayerExpansion(RewriterBase &rewriter, Operation *op,
                               const llvm::SmallBitVector &axes)
    : slices(rewriter, op, axes, /*keepdim=*/false),
      result(getElementTypeOrSelf(op->getResult(0))) {
  auto isDouble = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
  bool hasDouble =
      isDouble(result) || llvm::any_of(op->getOperandTypes(), isDouble);
  working = hasDouble ? rewriter.getF64Type() : rewriter.getF32Type();
}

SmallVector<Value>
LayerExpansion::reduce(function_ref<Fields(StageBody &)> find) {
  Draft draft = slices.draftReduction();
  StageBody body(slices, draft, working, /*isMap=*/false);
  for (Lanes found : find(body))
    slices.writeResult(draft, found);
  return draft.build().getResults();
}

void LayerExpansion::finishWithSlices(
    function_ref<Lanes(StageBody &)> compute) {
  replaceRefined(slices.rewriter, slices.op, reduce([&](StageBody &at) {
                   return Fields{convertFloat(compute(at), result)};
                 }));
}

void LayerExpansion::finishWithElements(
    function_ref<Lanes(StageBody &)> compute) {
  Draft draft = slices.draftMap();
  StageBody body(slices, draft, working, /*isMap=*/true);
  slices.writeWhole(draft, compute(body), result);
  replaceRefined(slices.rewriter, slices.op, draft.build().getResults());
}

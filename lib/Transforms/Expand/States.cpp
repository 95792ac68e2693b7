// `red.partial` becomes a reduction that stops short of its last step, and
// `red.finish` a map that takes that step.

#include "Expand.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Transforms/Common/Elementwise.h"

using namespace mlir;
using namespace mlir::red;

static SmallVector<OpFoldResult> getSizesAt(RewriterBase &rewriter,
                                            Operation *place, Value tensor) {
  rewriter.setInsertionPoint(place);
  return tensor::getMixedSizes(rewriter, place->getLoc(), tensor);
}

FieldMap::FieldMap(RewriterBase &rewriter, Operation *place, Value model)
    : extents(getSizesAt(rewriter, place, model)),
      draft(rewriter, place, Form::Map, extents, {}),
      indices(rewriter.getMultiDimIdentityMap(extents.size()).getResults()),
      rewriter(rewriter) {}

Fields FieldMap::read(ValueRange state) {
  return llvm::map_to_vector<4>(state, [&](Value field) {
    // A count is often the same for all slices, and then needs no memory.
    auto splat = field.getDefiningOp<tensor::SplatOp>();
    return Lanes(draft.getBuilder(),
                 splat ? draft.capture(splat.getInput())
                       : draft.read(field, indices, /*isLate=*/true));
  });
}

void FieldMap::write(Value element, Type type) {
  if (!type)
    type = element.getType();
  if (type.isFloat())
    element = convertFloat({draft.getBuilder(), element}, type);
  draft.write(
      element,
      tensor::EmptyOp::create(rewriter, element.getLoc(), extents, type),
      indices);
}

std::unique_ptr<KindCombiner> red::createStateCombiner(CombinerAttr attr) {
  return KindCombiner::create(attr, {{/*fusedMultiplyAdd=*/true,
                                      /*halfConversion=*/true}});
}

static void dropUnreadOutputs(RewriterBase &rewriter, GenericOp op) {
  auto isRead = [](Value result) { return !result.use_empty(); };
  SmallVector<Value> kept =
      llvm::filter_to_vector(SmallVector<Value>(op.getResults()), isRead);
  if (kept.empty() || kept.size() == op.getNumResults())
    return;
  Draft draft(rewriter, op, op);
  for (auto [result, element, output] : llvm::zip_equal(
           op.getResults(), draft.append(op), op.getOutputsMutable()))
    if (isRead(result))
      draft.write(element, output.get(),
                  draft.getIndices(op, output.getOperandNumber()));
  rewriter.replaceAllUsesWith(kept, draft.build().getResults());
  SmallVector<Value> outputs = op.getOutputs();
  rewriter.eraseOp(op);
  for (Value output : outputs)
    if (output.use_empty())
      rewriter.eraseOp(output.getDefiningOp());
}

void red::replaceStateOp(RewriterBase &rewriter, Operation *op,
                         ValueRange values) {
  resolveExtents(rewriter, op);
  auto maker = values.back().getDefiningOp<GenericOp>();
  // With one state to merge, the values are the op's own operands.
  bool isOwn = maker && maker->use_empty();
  SmallVector<Value> splats = llvm::filter_to_vector(
      SmallVector<Value>(op->getOperands()), [](Value operand) {
        return Elementwise::matchSplat(operand).has_value();
      });
  rewriter.setInsertionPoint(op);
  for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
    if (!result.use_empty())
      rewriter.replaceAllUsesWith(result,
                                  rewriter.createOrFold<tensor::CastOp>(
                                      op->getLoc(), result.getType(), value));
  rewriter.eraseOp(op);
  if (isOwn)
    dropUnreadOutputs(rewriter, maker);
  eraseIfUnread(rewriter, splats);
}

GenericOp red::findTop(Slices &slices, CombinerAttr ranking, int64_t k) {
  ImplicitLocOpBuilder builder(slices.op->getLoc(), slices.op);
  Index length(&builder, slices.extents[slices.reducedDims.front()]);
  slices.addResultLoop((k == 0 ? 0 : min(length, k)).getFolded(builder),
                       static_cast<int64_t>(slices.result.size()));
  Draft draft = slices.draft(Form::Sort);
  RankOp sorted =
      slices.rankInput(draft, ranking.getResult(), ranking.prefersLarger(),
                       ranking.getIsUnsigned());
  slices.writeResult(draft, sorted.getElement(), ranking.getInput());
  slices.writeResult(draft, sorted.getPosition());
  return draft.build();
}

static void expandTop(Slices &slices, PartialOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Index length(&builder, slices.extents[slices.reducedDims.front()]);
  Value count = tensor::SplatOp::create(
      builder, Lanes::index(builder, builder.getI64Type(), 1, length),
      slices.resultExtents);
  GenericOp top = findTop(slices, op.getCombiner(), op.getKAttr().getInt());
  replaceStateOp(slices.rewriter, op,
                 {count, top.getResult(0), top.getResult(1)});
  eraseIfUnread(slices.rewriter, count);
}

void red::expandState(RewriterBase &rewriter, PartialOp op) {
  Slices slices(rewriter, op, op.getReducedAxes(), op.getKeepdim());
  if (op.getK())
    return expandTop(slices, op);
  Draft draft = slices.draftReduction();
  Fields state = llvm::map_to_vector<4>(
      slices.combineInput(draft, op.getCombiner()).getResults(),
      [&](Value field) { return Lanes(draft.getBuilder(), field); });
  if (op.getNumResults() < state.size())
    state = createStateCombiner(op.getCombiner())->shortenPublic(state);
  for (Lanes field : state)
    slices.writeResult(draft, field);
  replaceStateOp(rewriter, op, draft.build().getResults());
}

/// Moves the places to their axis.
static void finishTop(RewriterBase &rewriter, FinishOp op) {
  FieldMap map(rewriter, op, op.getFields()[1]);
  Fields top = map.read(op.getFields().drop_front());
  map.extents.back() = rewriter.getIndexAttr(op.getKAttr().getInt());
  auto moveLast = [&](auto &list) {
    std::rotate(list.begin() + op.getPlacesAxis(), list.end() - 1, list.end());
  };
  moveLast(map.extents);
  moveLast(map.indices);
  Type position = getElementTypeOrSelf(op.getResult(1));
  map.write(top[0]);
  map.write(top[1].cast<arith::TruncIOp>(getCombinerType(position)), position);
  replaceStateOp(rewriter, op, map.draft.build().getResults());
}

void red::expandState(RewriterBase &rewriter, FinishOp op) {
  if (op.getK())
    return finishTop(rewriter, op);
  if (op.getQuantized())
    return expandQuantized(rewriter, op);
  FieldMap map(rewriter, op, op.getFields()[1]);
  std::unique_ptr<KindCombiner> combiner =
      createStateCombiner(op.getCombiner().withCombinerTypes());
  map.write(combiner->finishPublic(map.readComplete(op.getFields(), *combiner)),
            getElementTypeOrSelf(op.getResult(0)));
  replaceStateOp(rewriter, op, map.draft.build().getResults());
}

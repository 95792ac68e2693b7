#include "OwnMerge.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::red;

static SetVector<Value> getCaptures(linalg::LinalgOp op) {
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(op->getRegions(), captures);
  return captures;
}

ValueRange red::getLaterFields(linalg::LinalgOp op) {
  ValueRange inputs = op.getRegionInputArgs();
  bool hasShapeInput = inputs.size() == op.getRegionOutputArgs().size() + 1 &&
                       inputs.back().use_empty();
  return inputs.drop_back(hasShapeInput);
}

std::string red::explainNoMerge(linalg::LinalgOp op) {
  if (!llvm::equal(getLaterFields(op).getTypes(),
                   ValueRange(op.getRegionOutputArgs()).getTypes()))
    return "a merge needs one input for each output, of the same element type";
  if (op.getRegionOutputArgs().size() > kMostFields)
    return "a merge has at most " + std::to_string(kMostFields) + " outputs";
  for (Operation &inner : op.getBlock()->without_terminator())
    if (StringRef flaw = findFlawInMerge(&inner); !flaw.empty())
      return ("'" + inner.getName().getStringRef() + "' " + flaw).str();
  for (Value outer : getCaptures(op))
    if (!matchPattern(outer, m_Constant()) ||
        !isLaneWise(outer.getDefiningOp()))
      return "a merge can use only scalar constants from outside its body";
  return {};
}

/// Copies the body of `op`, with `earlier` for its accumulators and `later` for
/// the elements of its inputs. Gives what the copy would yield.
static SmallVector<Value> copyBody(OpBuilder &builder, linalg::LinalgOp op,
                                   ValueRange earlier, ValueRange later) {
  IRMapping known;
  known.map(op.getRegionOutputArgs(), earlier);
  known.map(getLaterFields(op), later);
  for (Value constant : getCaptures(op))
    builder.clone(*constant.getDefiningOp(), known);
  for (Operation &inner : op.getBlock()->without_terminator())
    builder.clone(inner, known);
  return llvm::map_to_vector(op.getBlock()->getTerminator()->getOperands(),
                             [&](Value value) { return known.lookup(value); });
}

SmallVector<Value> red::emitOwnMerge(ImplicitLocOpBuilder &builder,
                                     linalg::LinalgOp op, ValueRange terms,
                                     ValueRange starts) {
  // An empty slice keeps its start values, so any identity will do.
  auto zeros = llvm::map_to_vector(terms, [&](Value term) -> Attribute {
    return builder.getZeroAttr(term.getType());
  });
  auto combine = CombineWithOp::create(builder, terms.getTypes(), terms,
                                       claimsCommutativity(op),
                                       builder.getArrayAttr(zeros));
  OpBuilder inside(builder.getContext());
  Block *merge = inside.createBlock(&combine.getMerge());
  for (Value term : llvm::concat<Value>(terms, terms))
    merge->addArgument(term.getType(), op.getLoc());
  ValueRange fields = merge->getArguments();
  YieldOp::create(inside, op.getLoc(),
                  copyBody(inside, op, fields.take_front(terms.size()),
                           fields.take_back(terms.size())));
  return copyBody(builder, op, starts, combine.getResults());
}

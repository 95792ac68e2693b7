#include "Factories.h"

using namespace mlir;
using namespace mlir::red;

static bool isShift(CombineOp combine) {
  Type input = combine.getTerm().getType();
  return combine->hasAttr(kShiftAttrName) &&
         combine.getCombiner().getKind() == Kind::Max &&
         (input.isF32() || input.isF64());
}

std::unique_ptr<Combiner> Combiner::create(CombinerOpInterface op,
                                           const CombinerOptions &options) {
  if (auto own = dyn_cast<CombineWithOp>(op.getOperation()))
    return createOwnMerge(own, options);
  auto combine = cast<CombineOp>(op.getOperation());
  return (isShift(combine) ? createShift : KindCombiner::create)(
      combine.getCombiner(), options);
}

CombinerTraits Combiner::getTraits() const {
  // The identity shows the fields of a state. Its ops are thrown away.
  Block scratch;
  ImplicitLocOpBuilder builder(UnknownLoc::get(context), context);
  builder.setInsertionPointToStart(&scratch);
  CombinerTraits traits;
  for (Lanes field : identity(builder, 1)) {
    traits.stateTypes.push_back(field.getType());
    traits.laneBits = std::max<int64_t>(traits.laneBits, field.getBits());
    traits.accumulatorBits += field.getBits();
  }
  return traits;
}

Fields Combiner::unlessMasked(const Step &step, Fields next,
                              const Fields &previous) {
  if (step.mask)
    for (auto [field, old] : llvm::zip_equal(next, previous))
      field = select(step.mask, field, old);
  return next;
}

#include "Factories.h"

using namespace mlir;
using namespace mlir::red;

std::unique_ptr<Combiner> Combiner::create(CombinerAttr attr,
                                           const CombinerOptions &options) {
  assert(!attr.sorts() && "a sort has no combiner");
  switch (attr.getInfo().merge) {
  case Merge::Add:
  case Merge::Multiply:
    return createSum(attr, options);
  case Merge::Min:
  case Merge::Max:
    return attr.findsPosition() ? createPosition(attr, options)
                                : createExtreme(attr, options);
  case Merge::And:
  case Merge::Or:
  case Merge::Xor:
    return createTruth(attr, options);
  case Merge::LogAddExp:
    return createLogSumExp(attr, options);
  case Merge::Moments:
    return createVariance(attr, options);
  }
  llvm_unreachable("every merge has a combiner");
}

Fields Combiner::unlessMasked(const Step &step, Fields next,
                              const Fields &previous) {
  if (step.mask)
    for (auto [field, old] : llvm::zip_equal(next, previous))
      field = select(step.mask, field, old);
  return next;
}

std::unique_ptr<Combiner> red::createExtremeOf(CombinerAttr attr, Kind kind,
                                               const CombinerOptions &options) {
  Type type = attr.getInput();
  return createExtreme(
      CombinerAttr::get(attr.getContext(), kind, type,
                        getDefaultAccumulator(kind, type, type), type,
                        attr.getIsUnsigned(), attr.getNan(), Tie::First, {},
                        false, false),
      options);
}

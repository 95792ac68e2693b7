#include "Kinds.h"

using namespace mlir;
using namespace mlir::red;

std::unique_ptr<Combiner> Combiner::create(CombinerAttr attr,
                                           const CombinerOptions &options) {
  switch (attr.getKind()) {
  case Kind::Sum:
  case Kind::Prod:
  case Kind::Mean:
  case Kind::SumSq:
  case Kind::L1:
  case Kind::L2:
  case Kind::LogSum:
  case Kind::SumAndCount:
    return createSum(attr, options);
  case Kind::Min:
  case Kind::Max:
    return createExtreme(attr, options);
  case Kind::ArgMin:
  case Kind::ArgMax:
    return createPosition(attr, options);
  case Kind::Any:
  case Kind::All:
  case Kind::BitAnd:
  case Kind::BitOr:
  case Kind::BitXor:
    return createTruth(attr, options);
  case Kind::Var:
  case Kind::Std:
    return createVariance(attr, options);
  case Kind::LogSumExp:
    return createLogSumExp(attr, options);
  case Kind::Ascending:
  case Kind::Descending:
    break;
  }
  llvm_unreachable("every kind that reduces has a combiner");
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
                        false),
      options);
}

#include "Factories.h"

#include "red/Combiner/Scaling.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

std::unique_ptr<KindCombiner>
KindCombiner::create(CombinerAttr attr, const CombinerOptions &options) {
  switch (attr.getInfo().merge) {
  case Merge::Add:
    return createSum(attr, options);
  case Merge::Multiply:
    return attr.hasRangeField() && options.products != Products::Plain
               ? createProduct(attr, options)
               : createSum(attr, options);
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

Fields SweepingCombiner::lift(const Fields &terms) const {
  Sweep first{0, terms[0].size(), /*sharesSlice=*/false, /*isShort=*/true};
  return sweepLeaf(*this, first, [&](Sweep sweep, const Fields &earlier) {
    Fields one = step(sweep, start(terms[0].getBuilder(), sweep),
                      {terms, 0, earlier, {}});
    return std::pair(settle(sweep, one), Leaf{1, 1});
  });
}

Lanes red::onlyIf(Condition condition, Lanes lanes) {
  return select(condition, lanes, lanes.like(0));
}

Lanes red::doubtSquares(Lanes total, Index elements, RaisedFlags raised,
                        Lanes mayHideTerms) {
  // Each square that underflows errs by up to half of the least subnormal. From
  // this total on, all those errors together stay below its own rounding.
  Type type = total.getElementType();
  Lanes safe = Lanes::index(total.getBuilder(), type, total.size(), elements) *
               total.like(std::ldexp(1.0, FloatRange(type).lowest + 2));
  Lanes isZero = total == total.like(0);
  // A small total other than 0 is doubtful whatever the flags say. A rescue may
  // change its last bit, which must not depend on whether a target has flags.
  return ((magnitude(total) < safe) & ~isZero) |
         onlyIf(raised.overflow, ~isFinite(total)) |
         onlyIf(raised.underflow,
                mayHideTerms ? isZero & mayHideTerms : isZero);
}

std::unique_ptr<KindCombiner>
red::createExtremeOf(CombinerAttr attr, Kind kind,
                     const CombinerOptions &options) {
  Type type = attr.getInput();
  return createExtreme(
      CombinerAttr::get(attr.getContext(), kind, type,
                        getDefaultAccumulator(kind, type, type), type,
                        attr.getIsUnsigned(), attr.getNan(), Tie::First, {},
                        false, false),
      options);
}

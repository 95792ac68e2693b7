// The largest magnitude in a slice, which is a NaN if any element that counts
// is one. It tells whether a doubtful total can be rescued, and at what scale.

#include "Factories.h"

#include "red/Combiner/Scaling.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class Peak final : public KindCombiner {
public:
  Peak(CombinerAttr attr, const CombinerOptions &options)
      : KindCombiner(attr, options) {}

  Fields lift(const Fields &terms) const override {
    Lanes size = magnitude(to(attr.getAcc(), terms[0]));
    return {attr.ignoresNan() ? plainMax(size, size.like(0)) : size};
  }

  /// One plain maximum both skips a NaN and merges.
  Fields step(Sweep sweep, const Fields &accumulator,
              const Step &step) const override {
    if (!attr.ignoresNan())
      return KindCombiner::step(sweep, accumulator, step);
    Lanes size = magnitude(to(attr.getAcc(), step.getTerm()));
    return unlessMasked(step, {plainMax(size, accumulator[0])}, accumulator);
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    return {Lanes::number(builder, attr.getAcc(), lanes, 0)};
  }

  /// Without their signs, floats are ordered as their bits are, NaNs last.
  Fields merge(const Fields &a, const Fields &b) const override {
    if (hasFloatMaximum())
      return {a[0].apply<arith::MaximumFOp>(b[0], arith::FastMathFlags::nsz)};
    return {plainMax(a[0].bitcast(), b[0].bitcast()).bitcast(attr.getAcc())};
  }

  Lanes getResult(const Fields &state, Index) const override {
    return state[0];
  }
};
} // namespace

std::unique_ptr<Combiner> KindCombiner::createPeak() const {
  return std::make_unique<Peak>(attr, options);
}

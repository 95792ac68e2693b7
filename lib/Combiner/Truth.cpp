// any and all. The state is an integer of the input's width, nonzero for true,
// so no lane is narrowed before the end.

#include "Kinds.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class Truth final : public Combiner {
public:
  Truth(CombinerAttr attr, const CombinerOptions &options)
      : Combiner(attr, options), stateType(getIntegerType(getInputBits())) {}

  CombinerTraits getTraits() const override {
    CombinerTraits traits;
    traits.laneBits = traits.accumulatorBits = getInputBits();
    traits.stateTypes = {stateType};
    return traits;
  }

  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    return identity(builder, sweep.lanes);
  }

  Fields step(Sweep, const Fields &accumulator,
              const Step &step) const override {
    Lanes x = step.element;
    Lanes bits = x.isFloat() ? getMagnitudeBits(x) : to(stateType, x);
    // For `all`, a NaN is true, which is as good as absent.
    if (attr.ignoresNan() && isAny())
      bits = select(hasNanBits(x), bits.like(0), bits);
    return unlessMasked(step, merge(accumulator, {bits}), accumulator);
  }

  Fields join(Sweep, const Fields &a, const Fields &b) const override {
    return merge(a, b);
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    return {Lanes::number(builder, stateType, lanes, isAny() ? 0 : -1)};
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    return {isAny() ? a[0] | b[0] : a[0].apply<arith::MinUIOp>(b[0])};
  }

  Lanes finish(const Fields &state, Index) const override {
    return state[0] != state[0].like(0);
  }

private:
  bool isAny() const { return attr.getKind() == Kind::Any; }

  IntegerType stateType;
};
} // namespace

std::unique_ptr<Combiner> red::createTruth(CombinerAttr attr,
                                           const CombinerOptions &options) {
  return std::make_unique<Truth>(attr, options);
}

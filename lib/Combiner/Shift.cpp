// The maximum that a softmax subtracts. A NaN reaches its results through the
// differences anyway, so this one skips NaNs, and takes a single instruction.

#include "Factories.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class Shift final : public Combiner {
public:
  Shift(CombinerAttr attr, const CombinerOptions &options)
      : Combiner(attr, options) {}

  CombinerTraits getTraits() const override {
    CombinerTraits traits;
    traits.laneBits = traits.accumulatorBits = getInputBits();
    traits.stateTypes = {attr.getInput()};
    return traits;
  }

  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    return identity(builder, sweep.lanes);
  }

  Fields step(Sweep, const Fields &accumulator,
              const Step &step) const override {
    return unlessMasked(step, merge({step.element}, accumulator), accumulator);
  }

  Fields join(Sweep, const Fields &a, const Fields &b) const override {
    return merge(a, b);
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    return {getIdentityAs(builder, attr.getInput(), lanes)};
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    return {options.instructions.floatMaximum
                ? a[0].apply<arith::MaxNumFOp>(b[0])
                : plainMax(a[0], b[0])};
  }

  /// Which of two zeros has won depends on the order, so both become +0.
  Lanes finish(const Fields &state, Index) const override {
    return to(attr.getResult(), state[0] + state[0].like(0));
  }
};
} // namespace

std::unique_ptr<Combiner> red::createShift(CombinerAttr attr,
                                           const CombinerOptions &options) {
  return std::make_unique<Shift>(attr, options);
}

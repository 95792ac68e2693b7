// The maximum that a softmax subtracts. A NaN reaches its results through the
// differences anyway, so this one skips NaNs, and takes a single instruction.

#include "Factories.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class Shift final : public KindCombiner {
public:
  Shift(CombinerAttr attr, const CombinerOptions &options)
      : KindCombiner(attr, options) {}

  Fields lift(const Fields &terms) const override {
    return merge(terms, identity(terms[0].getBuilder(), terms[0].size()));
  }

  /// `merge` skips a NaN only in its first operand.
  Fields step(Sweep, const Fields &accumulator,
              const Step &step) const override {
    return unlessMasked(step, merge(step.terms, accumulator), accumulator);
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
  Lanes getResult(const Fields &state, Index) const override {
    return to(attr.getResult(), state[0] + state[0].like(0));
  }
};
} // namespace

std::unique_ptr<KindCombiner> red::createShift(CombinerAttr attr,
                                               const CombinerOptions &options) {
  return std::make_unique<Shift>(attr, options);
}

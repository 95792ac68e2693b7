// logsumexp. The first sweep finds a leaf's maximum and the second sums
// e^(x - max), which is the state. A maximum that is not finite is the answer,
// so the sum never has to carry a NaN or an infinity.

#include "Factories.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class LogSumExp final : public Combiner {
public:
  LogSumExp(CombinerAttr attr, const CombinerOptions &options)
      : Combiner(attr, options),
        maximum(createExtremeOf(attr, Kind::Max, options)) {}

  CombinerTraits getTraits() const override {
    CombinerTraits traits;
    traits.sweeps = traits.serialSweeps = 2;
    traits.stepsAtOnce = 4;
    traits.laneBits = attr.getAcc().getIntOrFloatBitWidth();
    traits.accumulatorBits =
        std::max(traits.laneBits, maximum->getTraits().accumulatorBits);
    traits.stateTypes = {attr.getAcc(), attr.getAcc()};
    return traits;
  }

  bool isExactIn(Sweep sweep) const override { return sweep.number == 0; }

  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    if (usesKeys(sweep))
      return maximum->start(builder, sweep);
    return {Lanes::number(builder, attr.getAcc(), sweep.lanes,
                          sweep.number == 0 ? -kInfinity : -0.0)};
  }

  Fields step(Sweep sweep, const Fields &accumulator,
              const Step &step) const override {
    Lanes terms = step.element;
    if (!usesKeys(sweep))
      terms = to(attr.getAcc(), terms);
    if (sweep.number == 1)
      terms = exp(terms - concatenate(Fields(terms.size() / sweep.lanes,
                                             step.context[0])));
    Fields next = accumulator;
    Step own = step;
    for (int64_t first = 0; first < terms.size(); first += sweep.lanes) {
      own.element = terms.slice(first, sweep.lanes);
      next = usesKeys(sweep)
                 ? maximum->step(sweep, next, own)
                 : unlessMasked(step, join(sweep, next, {own.element}), next);
    }
    return next;
  }

  Fields settle(Sweep sweep, const Fields &accumulator) const override {
    return usesKeys(sweep) ? maximum->settle(sweep, accumulator) : accumulator;
  }

  Fields join(Sweep sweep, const Fields &a, const Fields &b) const override {
    if (usesKeys(sweep))
      return maximum->join(sweep, a, b);
    if (sweep.number == 1)
      return {a[0] + b[0]};
    // The sign of a zero maximum changes no term and no result.
    return {a[0].apply<arith::MaximumFOp>(b[0], arith::FastMathFlags::nsz)};
  }

  Fields conclude(Sweep sweep, const Fields &partial, const Fields &context,
                  const Leaf &) const override {
    if (sweep.number == 1)
      return {context[0], partial[0]};
    if (!usesKeys(sweep))
      return partial;
    Lanes top = to(attr.getAcc(), maximum->finish(partial, 1));
    return {attr.ignoresNan() ? plainMax(top, top.like(-kInfinity)) : top};
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    Lanes zero = Lanes::number(builder, attr.getAcc(), lanes, 0);
    return {zero.like(-kInfinity), zero};
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    Lanes bLeads = (b[0] > a[0]) | ~isNumber(b[0]);
    Lanes top = select(bLeads, b[0], a[0]);
    Lanes scale = exp(select(bLeads, a[0], b[0]) - top);
    return {top,
            select(bLeads, b[1], a[1]) + select(bLeads, a[1], b[1]) * scale};
  }

  Lanes finish(const Fields &state, Index) const override {
    // Under a finite maximum the sum holds a 1; under any other it must only
    // be harmless.
    Lanes sum = plainMax(state[1], state[1].like(1));
    return to(attr.getResult(), state[0] + logarithm(sum));
  }

private:
  /// Whether this sweep finds the maximum as `max` does, by integer keys,
  /// because the target has no instruction for it.
  bool usesKeys(Sweep sweep) const {
    return sweep.number == 0 && !hasFloatMaximum();
  }

  Lanes exp(Lanes x) const { return expOfNonPositive(x, options.instructions); }

  std::unique_ptr<Combiner> maximum;
};
} // namespace

std::unique_ptr<Combiner> red::createLogSumExp(CombinerAttr attr,
                                               const CombinerOptions &options) {
  return std::make_unique<LogSumExp>(attr, options);
}

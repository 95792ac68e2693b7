// logsumexp. The first sweep finds a leaf's maximum m, and the second sums
// e^(x - m). The state is m and the *rest*: that sum without the 1 of the
// maximum itself, which would swallow the e^-20 of [0, -20].
//
// The rest is multiplied by `kLift`, so that no term that matters is subnormal.
// A NaN among the elements makes the rest a NaN, and leaves the maximum alone.

#include "Factories.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "red/Combiner/Scaling.h"

using namespace mlir;
using namespace mlir::red;

static constexpr double kLift = LiftedExp::kLift;

namespace {
class LogSumExp final : public SweepingCombiner {
public:
  LogSumExp(CombinerAttr attr, const CombinerOptions &options)
      : SweepingCombiner(attr, options) {}

  CombinerTraits getTraits() const override {
    CombinerTraits traits;
    traits.sweeps = traits.serialSweeps = 2;
    traits.stepsAtOnce = 4;
    traits.laneBits = attr.getAcc().getIntOrFloatBitWidth();
    traits.accumulatorBits = 2 * traits.laneBits;
    traits.stateTypes = {attr.getAcc(), attr.getAcc()};
    return traits;
  }

  bool isExactIn(Sweep sweep) const override { return sweep.number == 0; }

  /// Sweep 0: the maximum.
  /// Sweep 1: the sum of the terms that are not set apart, and their count.
  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    Lanes zero = Lanes::number(builder, attr.getAcc(), sweep.lanes, 0);
    if (sweep.number == 0)
      return {zero.like(getFloatIdentity(info.merge))};
    return {zero, zero.bitcast().like(0)};
  }

  Fields step(Sweep sweep, const Fields &accumulator,
              const Step &step) const override {
    Lanes x = to(attr.getAcc(), step.getTerm());
    Fields next = accumulator;
    if (sweep.number == 0) {
      for (int64_t first = 0; first < x.size(); first += sweep.lanes)
        next = unlessMasked(
            step, join(sweep, {x.slice(first, sweep.lanes)}, next), next);
      return next;
    }
    Lanes apart = sweep.isSerial ? step.context[0]
                                 : getElementToSetApart(step.context[0]);
    Lanes top = concatenate(Fields(x.size() / sweep.lanes, step.context[0]));
    LiftedExp terms(x - top, !attr.ignoresNan(), options.instructions);
    if (!sweep.sharesSlice || sweep.isShort || sweep.lanes == 1)
      return addTerms(accumulator, step, terms, x, apart);

    // Most long rows have nothing to set apart, and LLVM gives them a loop of
    // their own.
    ImplicitLocOpBuilder &builder = x.getBuilder();
    auto yield = [&](const Fields &sums) {
      scf::YieldOp::create(builder, ValueRange{sums[0], sums[1]});
    };
    auto branch = scf::IfOp::create(
        builder, holdsInAnyLane(isNumber(apart)).get(builder),
        [&](OpBuilder &, Location) {
          yield(addTerms(accumulator, step, terms, x, apart));
        },
        [&](OpBuilder &, Location) {
          yield(addTerms(accumulator, step, terms, x, {}));
        });
    return {{builder, branch.getResult(0)}, {builder, branch.getResult(1)}};
  }

  /// In sweep 0, only `a` may be a NaN, which loses.
  Fields join(Sweep sweep, const Fields &a, const Fields &b) const override {
    if (sweep.number == 1)
      return {a[0] + b[0], a[1] + b[1]};
    return {options.instructions.floatMaximum
                ? a[0].apply<arith::MaxNumFOp>(b[0])
                : plainMax(a[0], b[0])};
  }

  Fields conclude(Sweep sweep, const Fields &partial, const Fields &context,
                  const Leaf &leaf) const override {
    if (sweep.number == 0)
      return partial;
    // Each element that was set apart has a term of 1, and the rest lacks one.
    Lanes added = partial[1]
                      .cast<arith::TruncIOp>(getIntegerType(32))
                      .cast<arith::SIToFPOp>(attr.getAcc());
    Lanes ties = Lanes::index(added.getBuilder(), attr.getAcc(), added.size(),
                              leaf.elements - 1) -
                 added;
    return {context[0], timesUnit(partial[0]) + ties * ties.like(kLift)};
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    Lanes zero = Lanes::number(builder, attr.getAcc(), lanes, 0);
    return {zero.like(getFloatIdentity(info.merge)), zero};
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    Lanes bLeads = (b[0] > a[0]) | ~isNumber(b[0]);
    Lanes top = select(bLeads, b[0], a[0]);
    LiftedExp share(select(bLeads, a[0], b[0]) - top, /*keepsNan=*/false,
                    options.instructions);
    Lanes other = lower(select(bLeads, a[1], b[1])) + top.like(1);
    return {top, select(bLeads, b[1], a[1]) +
                     other * (timesUnit(share.series) * share.power)};
  }

  /// One element is its own maximum, which spares the `exp` of a `lift`.
  Fields extend(const Fields &state, Lanes term) const override {
    Lanes x = to(attr.getAcc(), term);
    Lanes isNan = ~isNumber(x);
    return merge(state,
                 {select(isNan, x.like(-kInfinity), x),
                  attr.ignoresNan() ? x.like(0) : select(isNan, x, x.like(0))});
  }

  Lanes getResult(const Fields &state, Index) const override {
    return to(attr.getResult(),
              state[0] + logOfOnePlusNonNegative(lower(state[1])));
  }

  /// The maximum, the whole sum, and the rest. Which zero is the maximum, and
  /// the rest beside an infinite one, depend on the order, so neither shows.
  Fields toPublic(const Fields &state) const override {
    Lanes zero = state[0].like(0);
    Lanes top = select(isNumber(state[1]), state[0] + zero, state[1]);
    Lanes rest = select(isFinite(top), lower(state[1]), zero);
    return {top, select(top > top.like(-kInfinity), rest + rest.like(1), zero),
            rest};
  }

  Fields fromPublic(const Fields &values, Lanes) const override {
    return {values[0], values[2] * values[2].like(kLift)};
  }

private:
  /// For a row: the maximum, if its 1 must stay out of the sum, and otherwise a
  /// NaN. From a magnitude of 1 on, the result has no place for the digits that
  /// it costs.
  static Lanes getElementToSetApart(Lanes top) {
    Lanes isNeeded = (magnitude(top) < top.like(1)) | ~isFinite(top);
    return select(isNeeded, top, top.like(kNan));
  }

  /// Adds the `terms` of the elements `x`, which may be several steps' worth.
  /// It leaves out those of elements that equal `apart`, if that is given.
  Fields addTerms(Fields sums, const Step &step, const LiftedExp &terms,
                  Lanes x, Lanes apart) const {
    int64_t lanes = sums[0].size();
    for (int64_t first = 0; first < x.size(); first += lanes) {
      Lanes series = terms.series.slice(first, lanes);
      Lanes power = terms.power.slice(first, lanes);
      auto add = [&](Lanes factor) {
        return multiplyAdd(factor, power, sums[0], options.instructions);
      };
      Fields next{add(series), sums[1] + sums[1].like(1)};
      if (apart) {
        Lanes isAdded = x.slice(first, lanes) != apart;
        // A vector is masked more cheaply than blended. An infinity less itself
        // is then still in the power, but a CPU's NaN makes that 0.
        next = {lanes == 1 ? select(isAdded, next[0], sums[0])
                           : add(select(isAdded, series, series.like(0))),
                sums[1] -
                    isAdded.cast<arith::ExtSIOp>(sums[1].getElementType())};
      }
      sums = unlessMasked(step, next, sums);
    }
    return sums;
  }

  Lanes timesUnit(Lanes x) const {
    return x * x.like(LiftedExp::getUnit(x, options.instructions));
  }
  static Lanes lower(Lanes lifted) { return lifted * lifted.like(1 / kLift); }
};
} // namespace

std::unique_ptr<KindCombiner>
red::createLogSumExp(CombinerAttr attr, const CombinerOptions &options) {
  return std::make_unique<LogSumExp>(attr, options);
}

// min and max.
//
// Floats compare as integer *keys* that rise with the value, -0 below +0. The
// NaNs of both signs are rotated to the end that wins, or under `nan = ignore`
// to the end that loses. So every float format and NaN rule costs one integer
// min or max to merge, and is exact in any order.

#include "Factories.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class Extreme final : public SweepingCombiner {
public:
  Extreme(CombinerAttr attr, const CombinerOptions &options)
      : SweepingCombiner(attr, options),
        keyType(getIntegerType(getInputBits())) {}

  CombinerTraits getTraits() const override {
    CombinerTraits traits;
    traits.laneBits = getInputBits();
    traits.accumulatorBits = traits.laneBits * (canKeepCandidates() ? 3 : 1);
    traits.stateTypes = {keyType};
    traits.keepsCandidates = canKeepCandidates();
    return traits;
  }

  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    Fields key = identity(builder, sweep.lanes);
    if (!canKeepCandidates() || sweep.isShort)
      return key;
    return {key[0].like(APInt::getSignedMinValue(keyType.getWidth())),
            key[0].like(0), key[0].like(-1)};
  }

  Fields step(Sweep, const Fields &accumulator,
              const Step &step) const override {
    if (accumulator.size() == 1)
      return unlessMasked(step, merge(accumulator, {toKey(step.getTerm())}),
                          accumulator);
    Lanes bits = step.getTerm().bitcast();
    return unlessMasked(step,
                        {accumulator[0].apply<arith::MaxSIOp>(bits),
                         accumulator[1].apply<arith::MaxUIOp>(bits),
                         accumulator[2].apply<arith::MinUIOp>(bits)},
                        accumulator);
  }

  Fields settle(Sweep, const Fields &accumulator) const override {
    if (accumulator.size() == 1)
      return accumulator;
    auto getKey = [&](size_t candidate) {
      return Fields{toKey(accumulator[candidate].bitcast(attr.getInput()))};
    };
    Lanes best = merge(merge(getKey(0), getKey(1)), getKey(2))[0];
    // Only in a lane that took no element is the maximum below the minimum.
    Lanes hasElements =
        accumulator[1].apply<arith::MaxUIOp>(accumulator[2]) == accumulator[1];
    return {
        select(hasElements, best, identity(best.getBuilder(), best.size())[0])};
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    return {getIdentityAs(builder, keyType, lanes)};
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    if (!attr.zeroExtends())
      return {attr.prefersLarger() ? plainMax(a[0], b[0])
                                   : plainMin(a[0], b[0])};
    return {attr.prefersLarger() ? a[0].apply<arith::MaxUIOp>(b[0])
                                 : a[0].apply<arith::MinUIOp>(b[0])};
  }

  Lanes getResult(const Fields &state, Index elements) const override {
    Lanes key = state[0];
    if (!attr.getInput().isFloat())
      return to(attr.getResult(), to(attr.getInput(), key));
    Lanes bits = flipNegatives(key - getNanRotation(key));
    // Here the losing key is a NaN, as a slice of NaNs needs.
    if (attr.ignoresNan())
      bits = select(elements == 0, getLosingInfinity(key).bitcast(), bits);
    return to(attr.getResult(), bits.bitcast(attr.getInput()));
  }

  Fields toPublic(const Fields &state) const override {
    return {getResult(state, 1)};
  }

  Fields fromPublic(const Fields &values, Lanes) const override {
    return {toKey(values[0])};
  }

  Lanes finishCounted(const Fields &state, Lanes count, Lanes) const override {
    if (!attr.ignoresNan())
      return getResult(state, 1);
    return select(count == count.like(0), getResult(state, 0),
                  getResult(state, 1));
  }

  Fields getResultsOfOne(Lanes element) const override {
    return {to(attr.getResult(), to(attr.getInput(), element))};
  }

private:
  /// Of the raw bits, the signed maximum is the largest positive float or NaN,
  /// the unsigned maximum the largest negative one, and the unsigned minimum
  /// the nearest to 0 if all have one sign. The answer is among those three,
  /// which spares computing keys in the loop.
  bool canKeepCandidates() const {
    return attr.getInput().isFloat() && !attr.ignoresNan() &&
           getInputBits() <= 32;
  }

  Lanes getLosingInfinity(Lanes model) const {
    return getIdentityAs(model.getBuilder(), attr.getInput(), model.size());
  }

  /// Turns sign and magnitude into two's complement order, and back.
  static Lanes flipNegatives(Lanes bits) {
    return bits ^ (shiftRightSigned(bits, bits.getBits() - 1) >> 1);
  }

  /// Adding this wraps the NaNs at one end of the keys around to the other.
  Lanes getNanRotation(Lanes key) const {
    APInt nans = APInt::getLowBitsSet(
        key.getBits(),
        cast<FloatType>(attr.getInput()).getFPMantissaWidth() - 1);
    return key.like(attr.prefersLarger() == attr.ignoresNan() ? nans : -nans);
  }

  Lanes toKey(Lanes element) const {
    if (!element.isFloat())
      return to(keyType, element);
    Lanes ordered = flipNegatives(element.bitcast());
    return ordered + getNanRotation(ordered);
  }

  IntegerType keyType;
};
} // namespace

std::unique_ptr<KindCombiner>
red::createExtreme(CombinerAttr attr, const CombinerOptions &options) {
  return std::make_unique<Extreme>(attr, options);
}

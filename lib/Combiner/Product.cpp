// Products of floats, which round as if exponents had no limit.
//
// A product can leave the range and come back, as that of [2, 0.5] * 200 does
// in every lane. Its value would not even show that it had lost digits on the
// way. So its state is a float and an integer exponent, and each multiplication
// first moves most of both factors' exponents into that integer.

#include "Factories.h"

#include "red/Combiner/Scaling.h"

using namespace mlir;
using namespace mlir::red;

/// The exponent field of a power of two that takes `x` near 1: into [1, 16) if
/// it is normal. That is the complement of its own field, but for the last two
/// bits, which make the power normal whatever `x` is.
static Lanes getCounterweight(Lanes x) {
  unsigned fractionBits = FloatRange(x.getElementType()).fractionBits;
  Lanes bits = x.bitcast();
  unsigned width = bits.getBits();
  return (~bits &
          bits.like(APInt::getBitsSet(width, fractionBits + 2, width - 1))) |
         bits.like(APInt::getOneBitSet(width, fractionBits + 1));
}

namespace {
class Product final : public SweepingCombiner {
public:
  Product(CombinerAttr attr, const CombinerOptions &options)
      : SweepingCombiner(attr, options), range(attr.getAcc()),
        movesExponents(options.products == Products::Unbounded) {}

  CombinerTraits getTraits() const override {
    CombinerTraits traits;
    traits.laneBits = attr.getAcc().getIntOrFloatBitWidth();
    traits.accumulatorBits = traits.laneBits;
    traits.stateTypes = {attr.getAcc(), getIntegerType(64)};
    traits.multipliesFloats = true;
    return traits;
  }

  /// Within a leaf, the exponent is as narrow as the float.
  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    Lanes one = getIdentityAs(builder, attr.getAcc(), sweep.lanes);
    if (!movesExponents)
      return {one};
    return {one, one.bitcast().like(0)};
  }

  Fields step(Sweep, const Fields &accumulator,
              const Step &step) const override {
    Lanes x = to(attr.getAcc(), step.getTerm());
    if (attr.ignoresNan())
      x = select(isNumber(x), x, x.like(getFloatIdentity(info.merge)));
    return unlessMasked(step, multiply(accumulator, x), accumulator);
  }

  Fields conclude(Sweep, const Fields &partial, const Fields &,
                  const Leaf &) const override {
    if (!movesExponents)
      return {partial[0], getZeroExponent(partial[0])};
    return {partial[0], partial[1].cast<arith::ExtSIOp>(getIntegerType(64))};
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    Lanes one = getIdentityAs(builder, attr.getAcc(), lanes);
    return {one, getZeroExponent(one)};
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    Fields merged = multiply(a, b[0]);
    if (movesExponents)
      merged[1] = merged[1] + b[1];
    return merged;
  }

  Lanes getResult(const Fields &state, Index) const override {
    return to(attr.getResult(), movesExponents
                                    ? scaleByPowerOfTwo(state[0], state[1])
                                    : state[0]);
  }

  /// One product has many states. The public one has no exponent if it can do
  /// without, and otherwise a float from 1 up to 2.
  Fields toPublic(const Fields &state) const override {
    SplitFloat split(state[0]);
    Lanes zero = state[1].like(0);
    Lanes exponent = select(split.hasExponent, state[1] + split.exponent, zero);
    Lanes isNormal = (exponent.like(range.lowest) <= exponent) &
                     (exponent <= exponent.like(range.highest));
    return {split.fraction *
                raiseTwo(select(isNormal, exponent, zero), attr.getAcc()),
            select(isNormal, zero, exponent)};
  }

  Fields getResultsOfOne(Lanes element) const override {
    if (attr.ignoresNan() ||
        !holdsEveryValue(attr.getResult(), attr.getInput()))
      return {};
    return {to(attr.getResult(), element)};
  }

private:
  Fields multiply(Fields product, Lanes factor) const {
    if (!movesExponents) {
      product[0] = product[0] * factor;
      return product;
    }
    Lanes first = getCounterweight(product[0]);
    Lanes second = getCounterweight(factor);
    Lanes moved = first.like(2 * range.highest) -
                  ((first + second) >> range.fractionBits);
    return {(product[0] * first.bitcast(attr.getAcc())) *
                (factor * second.bitcast(attr.getAcc())),
            product[1] +
                moved.cast<arith::ExtSIOp>(product[1].getElementType())};
  }

  FloatRange range;
  bool movesExponents;
};
} // namespace

std::unique_ptr<KindCombiner>
red::createProduct(CombinerAttr attr, const CombinerOptions &options) {
  return std::make_unique<Product>(attr, options);
}

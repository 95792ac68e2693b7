// The kinds that add or multiply: a term for each element, one total, and a
// last step. A mean that ignores NaNs also counts. Most products of floats are
// in Product.cpp instead.

#include "Factories.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "red/Combiner/Scaling.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class Sum final : public SweepingCombiner {
public:
  Sum(CombinerAttr attr, const CombinerOptions &options)
      : SweepingCombiner(attr, options),
        totalType(roundsToHalf() ? Float32Type::get(attr.getContext())
                                 : attr.getAcc()),
        runType(totalType), partialType(totalType) {
    // Small integers add exactly in narrow lanes: kMaxSteps of them in twice
    // their width, and a whole leaf in 32 bits.
    unsigned termBits = getInputBits() * (squares() ? 2 : 1);
    if (!addsBooleans() &&
        (attr.getInput().isFloat() || multiplies() || termBits > 16))
      return;
    // Booleans stay as wide as the elements that they come from.
    unsigned runBits = addsBooleans() ? std::max(16U, termBits) : 2 * termBits;
    unsigned accBits = totalType.getIntOrFloatBitWidth();
    runType = getIntegerType(std::min(runBits, accBits));
    partialType = getIntegerType(std::min(std::max(32U, runBits), accBits));
  }

  CombinerTraits getTraits() const override {
    CombinerTraits traits;
    traits.laneBits = runType.getIntOrFloatBitWidth();
    traits.accumulatorBits = traits.laneBits * (counts() ? 2 : 1);
    traits.stateTypes = {totalType};
    if (counts())
      traits.stateTypes.push_back(getCountType());
    traits.mayNeedRescue = scalesElements() && !addsBooleans();
    traits.addsSquares = squares();
    return traits;
  }

  /// Small integers add exactly within a leaf, even into a float.
  bool isExactIn(Sweep) const override { return runType.isInteger(); }

  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    if (sweep.mayPack && sweep.sharesSlice) {
      if (addsBytes() && sweep.lanes % 16 == 0 &&
          sweep.lanes <= options.instructions.byteSumLanes)
        return {Lanes::number(builder, getIntegerType(64), sweep.lanes / 8, 0)};
      if (runType.isInteger(32) && getInputBits() <= 16 && !multiplies() &&
          !squaresUnsignedWords())
        return {Lanes::number(builder, runType, sweep.lanes / 2, 0)};
    }
    return getNeutralFields(builder, sweep.lanes, runType, runType);
  }

  Fields step(Sweep, const Fields &accumulator,
              const Step &given) const override {
    Step step = given;
    if (addsBooleans())
      step.terms = {indicateNonzero(step.getTerm())};
    Lanes total = accumulator[0];
    if (total.size() < step.getTerm().size())
      return {total +
              addNeighbours(step, step.getTerm().size() / total.size())};
    Lanes x = to(runType, step.getTerm());
    Lanes term = getTerm(x);
    if (attr.ignoresNan() && x.isFloat())
      term = select(isNumber(x), term, term.like(getFloatIdentity(info.merge)));
    Fields next{combine(total, term)};
    if (counts())
      next.push_back(accumulator[1] +
                     select(isNumber(x), x.like(1), x.like(0)));
    return unlessMasked(step, next, accumulator);
  }

  Fields settle(Sweep, const Fields &accumulator) const override {
    Fields partial = accumulator;
    partial[0] = toSigned(partialType, partial[0]);
    return partial;
  }

  Fields conclude(Sweep, const Fields &partial, const Fields &,
                  const Leaf &) const override {
    Fields state{toSigned(totalType, partial[0])};
    if (counts())
      state.push_back(to(getCountType(), partial[1]));
    return state;
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    return getNeutralFields(builder, lanes, totalType, getCountType());
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    Fields merged{combine(a[0], b[0])};
    if (counts())
      merged.push_back(a[1] + b[1]);
    return merged;
  }

  Lanes getResult(const Fields &state, Index elements) const override {
    if (info.finish == Finish::DivideByCount)
      return finishTotal(divide(state, elements));
    return finishTotal(select(
        elements == 0, state[0].like(getFloatIdentity(info.merge)), state[0]));
  }

  Lanes finishCounted(const Fields &state, Lanes count,
                      Lanes exponent) const override {
    Lanes total = state[0];
    if (info.finish != Finish::DivideByCount)
      return finishTotal(select(count == count.like(0),
                                total.like(getFloatIdentity(info.merge)),
                                total),
                         exponent);
    return finishTotal(
        divideBy(total, total.isFloat()
                            ? count.cast<arith::SIToFPOp>(getCountType())
                            : plainMax(count, count.like(1))),
        exponent);
  }

  Lanes isDoubtful(const Fields &state, Index elements,
                   RaisedFlags raised) const override {
    if (squares())
      return doubtSquares(state[0], elements, raised, {});
    return onlyIf(raised.overflow && elements > 1, ~isFinite(state[0]));
  }

  Fields redo(const Fields &, Lanes, Lanes exponent,
              AddUp addUp) const override {
    return {addUp(1, [&](Lanes x) { return Fields{getTerm(x)}; })[0], exponent};
  }

  Fields toPublic(const Fields &state) const override { return {state[0]}; }

  Fields fromPublic(const Fields &values, Lanes count) const override {
    if (!counts())
      return values;
    return {values[0], count.cast<arith::SIToFPOp>(getCountType())};
  }

  std::optional<size_t> findCountField() const override {
    return counts() ? std::optional<size_t>(1) : std::nullopt;
  }

  Lanes findCount(const Fields &state) const override {
    return counts() ? state[1] : Lanes();
  }

  Fields getAllResults(const Fields &state, Index elements) const override {
    Fields results{getResult(state, elements)};
    if (info.finish == Finish::AppendCount)
      results.push_back(Lanes::index(state[0].getBuilder(), getCountType(),
                                     state[0].size(), elements));
    return results;
  }

  Fields getResultsOfOne(Lanes element) const override {
    bool keepsValue =
        info.term == Term::Value && (info.finish == Finish::Nothing ||
                                     info.finish == Finish::DivideByCount);
    if (!keepsValue || attr.ignoresNan() ||
        !holdsEveryValue(attr.getResult(), attr.getInput()))
      return {};
    return {to(attr.getResult(), element)};
  }

private:
  bool multiplies() const { return info.merge == Merge::Multiply; }
  bool squares() const { return info.term == Term::Square; }
  bool addsBooleans() const { return info.term == Term::IsNonzero; }
  bool takesMagnitude() const {
    return info.term == Term::Magnitude && !attr.zeroExtends();
  }
  bool counts() const {
    return info.finish == Finish::DivideByCount && attr.ignoresNan();
  }
  bool roundsToHalf() const {
    return attr.getAcc().isF16() || attr.getAcc().isBF16();
  }
  /// The widening multiply-add takes signed numbers only.
  bool squaresUnsignedWords() const {
    return squares() && getInputBits() == 16 && attr.zeroExtends();
  }
  bool addsBytes() const {
    return getInputBits() == 8 && !multiplies() && !squares();
  }

  /// A sum starts from -0, because adding +0 would turn a -0 into +0. So spare
  /// lanes change no bit.
  Fields getNeutralFields(ImplicitLocOpBuilder &builder, int64_t lanes,
                          Type totalType, Type countType) const {
    Fields fields{
        Lanes::number(builder, totalType, lanes,
                      multiplies() ? getFloatIdentity(info.merge) : -0.0)};
    if (counts())
      fields.push_back(Lanes::number(builder, countType, lanes, 0));
    return fields;
  }

  /// A narrow total never overflows its lane, even as a signed number.
  Lanes toSigned(Type type, Lanes total) const {
    return convert(total, type, options.instructions);
  }

  Lanes combine(Lanes a, Lanes b) const {
    Lanes total = multiplies() ? a * b : a + b;
    // Rounding to `f32` first cannot change how a step rounds to a half.
    return roundsToHalf() ? to(totalType, to(attr.getAcc(), total)) : total;
  }

  /// 1 or 0, as an integer of the element's width.
  Lanes indicateNonzero(Lanes x) const {
    Lanes bits = x.isFloat() ? getMagnitudeBits(x)
                             : to(getIntegerType(getInputBits()), x);
    if (attr.ignoresNan())
      bits = select(hasNanBits(x), bits.like(0), bits);
    return bits.apply<arith::MinUIOp>(bits.like(1));
  }

  Lanes getTerm(Lanes x) const {
    if (squares())
      return x * x;
    if (takesMagnitude())
      return x.isFloat() ? x.apply<math::AbsFOp>() : x.apply<math::AbsIOp>();
    return x;
  }

  /// The sum of the terms of each `count` neighbours.
  Lanes addNeighbours(const Step &step, int64_t count) const {
    Lanes x = to(getIntegerType(getInputBits()), step.getTerm());
    if (step.mask)
      x = select(step.mask, x, x.like(0));
    // For AVX-512, LLVM 22 can loop forever on the form below if the squares
    // are those of a comparison.
    if (squares() && x.size() >= 8 && options.instructions.byteSumLanes != 0)
      return sumSquaresOfPairs(to(getIntegerType(16), x), options.instructions);
    if (count == 2) {
      // The form that LLVM turns into a widening multiply-add.
      Lanes terms = getTerm(to(runType, x));
      auto pick = [&](int64_t parity) {
        return terms.shuffle(terms, terms.size() / 2,
                             [&](int64_t i) { return 2 * i + parity; });
      };
      return pick(0) + pick(1);
    }
    if (attr.zeroExtends() || info.term != Term::Value)
      return sumEightBytes(getTerm(x));
    Lanes biased = sumEightBytes(x ^ x.like(128));
    return biased - biased.like(8 * 128);
  }

  Lanes divide(const Fields &state, Index elements) const {
    Lanes total = state[0];
    auto getDivisor = [&](Type type, Index number) {
      return Lanes::index(total.getBuilder(), type, total.size(), number);
    };
    if (counts())
      return divideBy(total, state[1]);
    if (!total.isFloat())
      return divideBy(total, getDivisor(totalType, max(elements, 1)));
    // Where the count fits in `f32`, dividing in `f64` gives the same bits.
    bool fits = (elements <= 1 << 24).isTrue();
    return divideBy(total,
                    getDivisor(fits ? totalType : getCountType(), elements));
  }

  /// In the type of `count`.
  Lanes divideBy(Lanes total, Lanes count) const {
    if (total.isFloat())
      return to(totalType, to(count.getElementType(), total) / count);
    return attr.zeroExtends() ? total.apply<arith::DivUIOp>(count)
                              : total.apply<arith::DivSIOp>(count);
  }

  /// A mean's total has already been divided. If there is an `exponent`, the
  /// elements were divided by 2 to that power.
  Lanes finishTotal(Lanes total, Lanes exponent = {}) const {
    switch (info.finish) {
    case Finish::SquareRoot:
      total = total.apply<math::SqrtOp>();
      if (exponent)
        total = scaleByPowerOfTwo(total, exponent);
      break;
    case Finish::Logarithm:
      total = exponent ? getScaledLogarithm(total, exponent) : logarithm(total);
      break;
    case Finish::DivideByCount:
      if (exponent)
        total = scaleBounded(total, exponent);
      break;
    case Finish::Nothing:
    case Finish::AppendCount:
    case Finish::Locate:
      if (exponent)
        total = scaleByPowerOfTwo(total, squares() ? exponent << 1 : exponent);
      break;
    }
    return to(attr.getResult(), total);
  }

  /// The logarithm of the scale is added only to a large one, which it cannot
  /// cancel.
  static Lanes getScaledLogarithm(Lanes total, Lanes exponent) {
    Lanes whole = scaleByPowerOfTwo(total, exponent);
    Lanes fits = isFinite(whole);
    Lanes ofScale = exponent.cast<arith::SIToFPOp>(total.getElementType()) *
                    total.like(llvm::numbers::ln2);
    return logarithm(select(fits, whole, total)) +
           select(fits, total.like(0), ofScale);
  }

  /// The types of a total in a state, in one lane of a leaf, and in a whole
  /// leaf.
  Type totalType;
  Type runType;
  Type partialType;
};
} // namespace

std::unique_ptr<KindCombiner> red::createSum(CombinerAttr attr,
                                             const CombinerOptions &options) {
  return std::make_unique<Sum>(attr, options);
}

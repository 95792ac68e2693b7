// var and std: corrected two-pass within a leaf, Chan's formula between leaves.
//
// The first sweep finds a pivot near the leaf's mean. The second sums the
// deviations from it and their squares. A mean stays split into that pivot and
// a small offset, because one float near 10^4 cannot hold it closely enough.
//
// A pivot that is the mean of only m of the n elements loses at most log2(n /
// m) bits. So the first sweep may be short, and a serial leaf needs none. Its
// pivot is the median of three elements, which is never a lone outlier. A leaf
// too short for rounds loses few bits even to an outlier, and takes its first.

#include "Factories.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "red/Combiner/Scaling.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

/// The rows that a round of a column's leaf takes.
static constexpr int64_t kRowsInRound = 4;

static Lanes getMedian(Lanes a, Lanes b, Lanes c) {
  return plainMax(plainMin(a, b), plainMin(plainMax(a, b), c));
}

namespace {
class Variance : public SweepingCombiner {
public:
  Variance(CombinerAttr attr, const CombinerOptions &options)
      : SweepingCombiner(attr, options) {}

  CombinerTraits getTraits() const override {
    Type acc = attr.getAcc();
    CombinerTraits traits;
    traits.sweeps = 2;
    traits.startsWithSample = !attr.ignoresNan();
    traits.laneBits = acc.getIntOrFloatBitWidth();
    traits.accumulatorBits = traits.laneBits * (attr.ignoresNan() ? 4 : 3);
    traits.stateTypes = {getCountType(), acc, acc, acc};
    traits.mayNeedRescue = traits.addsSquares = true;
    return traits;
  }

  /// Sweep 0: sum, lowest, highest and, if NaNs are ignored, count.
  /// Sweep 1: the sums of deviations and of their squares.
  /// Serial: those two, the pivot and, if NaNs are ignored, count.
  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    Lanes zero = Lanes::number(builder, attr.getAcc(), sweep.lanes, -0.0);
    if (sweep.number == 1)
      return {zero, zero};
    Fields fields = sweep.isSerial ? Fields{zero, zero, zero.like(kNan)}
                                   : Fields{zero, zero.like(kInfinity),
                                            zero.like(-kInfinity)};
    if (attr.ignoresNan())
      fields.push_back(zero);
    return fields;
  }

  Fields startColumn(Emitter &emitter, Sweep sweep, Index rounds,
                     function_ref<Fields(Index)> readRow) const override {
    Fields fields = start(emitter, sweep);
    if (rounds.is(0) || isExactIn(sweep))
      return fields;
    auto read = [&](Index round, int64_t quarter) {
      return to(attr.getAcc(), readRow(round + rounds * quarter)[0]);
    };
    if (!attr.ignoresNan()) {
      Lanes first = read(0, 0);
      Lanes second = read(0, 1);
      fields[2] = getMedian(first, second, read(0, 2));
      return fields;
    }
    // The first three numbers of each lane, the latest first.
    Fields found = emitter.loopUntil(
        0, rounds, 1, {Fields(3, fields[2])},
        [](const State &state) {
          return holdsInEachLane(isNumber(state[0][2]));
        },
        [&](Index round, State state) {
          Fields &own = state[0];
          for (int64_t quarter = 0; quarter < kRowsInRound; ++quarter) {
            Lanes x = read(round, quarter);
            Lanes takes = isNumber(x) & ~isNumber(own[2]);
            own = {select(takes, x, own[0]), select(takes, own[0], own[1]),
                   select(takes, own[1], own[2])};
          }
          return state;
        })[0];
    fields[2] = select(isNumber(found[2]),
                       getMedian(found[0], found[1], found[2]), found[0]);
    return fields;
  }

  Fields step(Sweep sweep, const Fields &accumulator,
              const Step &step) const override {
    Lanes x = to(attr.getAcc(), step.getTerm());
    auto ifPresent = [&](Lanes term) {
      return attr.ignoresNan() ? select(isNumber(x), term, x.like(0)) : term;
    };
    if (sweep.isSerial) {
      Fields next = accumulator;
      if (!sweep.isInRounds)
        next[2] = select(isNumber(next[2]), next[2], x);
      Lanes deviation = ifPresent(x - next[2]);
      next[0] = next[0] + deviation;
      next[1] = next[1] + deviation * deviation;
      if (attr.ignoresNan())
        next[3] = next[3] + ifPresent(x.like(1));
      return unlessMasked(step, next, accumulator);
    }
    Fields terms;
    if (sweep.number == 1) {
      Lanes deviation = ifPresent(x - step.context[0]);
      terms = {deviation, deviation * deviation};
    } else {
      terms = {ifPresent(x), x, x, ifPresent(x.like(1))};
    }
    return unlessMasked(step, join(sweep, accumulator, terms), accumulator);
  }

  Fields join(Sweep sweep, const Fields &a, const Fields &b) const override {
    if (sweep.number == 1)
      return {a[0] + b[0], a[1] + b[1]};
    // A NaN makes the result NaN whatever the pivot, and the sign of a zero
    // pivot changes no square.
    if (hasFloatMaximum())
      return {a[0] + b[0],
              a[1].apply<arith::MinimumFOp>(b[1], arith::FastMathFlags::nsz),
              a[2].apply<arith::MaximumFOp>(b[2], arith::FastMathFlags::nsz)};
    Fields joined{a[0] + b[0], plainMin(b[1], a[1]), plainMax(b[2], a[2])};
    if (attr.ignoresNan())
      joined.push_back(a[3] + b[3]);
    return joined;
  }

  /// The context is the pivot and the count.
  Fields conclude(Sweep sweep, const Fields &partial, const Fields &context,
                  const Leaf &leaf) const override {
    Lanes sum = partial[0];
    Lanes count = !attr.ignoresNan()
                      ? Lanes::index(sum.getBuilder(), attr.getAcc(),
                                     sum.size(), leaf.elements)
                  : sweep.number == 0 ? partial[3]
                                      : context[1];
    // Clamped, the pivot of equal values is that value, even if their sum
    // rounds or overflows; so their variance is exactly 0.
    if (sweep.number == 0 && !sweep.isSerial)
      return {plainMin(plainMax(sum / count, partial[1]), partial[2]), count};
    return getState(count, sweep.isSerial ? partial[2] : context[0], partial);
  }

  /// The count, pivot, offset and sum of squared deviations from the mean.
  /// With a count of 0 the rest mean nothing.
  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    Lanes zero = Lanes::number(builder, attr.getAcc(), lanes, 0);
    return {Lanes::number(builder, getCountType(), lanes, 0), zero, zero, zero};
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    Lanes count = a[0] + b[0];
    Lanes countA = to(attr.getAcc(), a[0]);
    Lanes countB = to(attr.getAcc(), b[0]);
    Lanes gap = (b[1] - a[1]) + (b[2] - a[2]);
    Lanes shift = gap * (countB / to(attr.getAcc(), count));
    Fields merged{count, a[1], a[2] + shift,
                  (a[3] + b[3]) + gap * shift * countA};
    Lanes aIsEmpty = countA == countA.like(0);
    Lanes bIsEmpty = countB == countB.like(0);
    for (size_t i = 1; i < merged.size(); ++i)
      merged[i] = select(aIsEmpty, b[i], select(bIsEmpty, a[i], merged[i]));
    return merged;
  }

  /// Welford's step. The first element becomes the pivot.
  Fields extend(const Fields &state, Lanes term) const override {
    Lanes x = to(attr.getAcc(), term);
    Lanes count = state[0] + state[0].like(1);
    Lanes before = to(attr.getAcc(), state[0]);
    Lanes pivot = select(before == before.like(0), x, state[1]);
    Lanes gap = (x - pivot) - state[2];
    Lanes shift = gap / to(attr.getAcc(), count);
    Fields next{count, pivot, state[2] + shift,
                state[3] + gap * shift * before};
    if (!attr.ignoresNan())
      return next;
    return unlessMasked({{}, 0, {}, isNumber(x)}, next, state);
  }

  Lanes getResult(const Fields &state, Index) const override {
    return finishCounted(state, {}, {});
  }

  Lanes finishCounted(const Fields &state, Lanes,
                      Lanes exponent) const override {
    Lanes count = state[0];
    Lanes zero = count.like(0);
    Lanes divisor = count - count.like(attr.getCorrectionValue());
    Lanes isDefined = (divisor > zero) & (count > zero);
    Lanes result =
        plainMax(state[3].like(0), state[3]) /
        to(attr.getAcc(), select(isDefined, divisor, count.like(kNan)));
    if (info.finish == Finish::SquareRoot)
      result = result.apply<math::SqrtOp>();
    if (exponent)
      result = info.finish == Finish::SquareRoot
                   ? scaleBounded(result, exponent)
                   : scaleByPowerOfTwo(result, exponent << 1);
    return to(attr.getResult(), result);
  }

  /// Near a moderate pivot, no deviation is small enough for its square to be
  /// 0.
  Lanes isDoubtful(const Fields &state, Index elements,
                   RaisedFlags raised) const override {
    Lanes pivot = state[1];
    Lanes isSmall =
        magnitude(pivot) <
        pivot.like(std::ldexp(1.0, -FloatRange(attr.getAcc()).moderate));
    return onlyIf(elements > 1,
                  doubtSquares(state[3], elements, raised, isSmall));
  }

  /// The old pivot lies among the elements, whatever has overflowed.
  Fields redo(const Fields &values, Lanes count, Lanes exponent,
              AddUp addUp) const override {
    count = count.cast<arith::SIToFPOp>(attr.getAcc());
    Lanes old =
        values[0] * raiseTwo(exponent.like(0) - exponent, attr.getAcc());
    Lanes pivot =
        old + addUp(1, [&](Lanes x) { return Fields{x - old}; })[0] / count;
    Fields redone =
        toPublic(getState(count, pivot, addUp(2, [&](Lanes x) {
                            Lanes deviation = x - pivot;
                            return Fields{deviation, deviation * deviation};
                          })));
    redone.push_back(exponent);
    // Equal elements keep their state, as they do where flags clear the doubt.
    Lanes areEqual = redone[2] == pivot.like(0);
    for (auto [field, before] : llvm::zip_equal(redone, values))
      field = select(areEqual, before, field);
    return redone;
  }

  /// The sign of a zero mean depends on the schedule. Adding 0 clears it, so
  /// that it cannot reach the zeros of a norm or a gradient.
  Fields toPublic(const Fields &state) const override {
    Lanes zero = state[1].like(0);
    return {state[1] + zero, state[2] + zero, state[3]};
  }

  Fields fromPublic(const Fields &values, Lanes count) const override {
    return {count.cast<arith::SIToFPOp>(getCountType()), values[0], values[1],
            values[2]};
  }

  std::optional<size_t> findCountField() const override { return 0; }

  Lanes findCount(const Fields &state) const override {
    return attr.ignoresNan() ? state[0] : Lanes();
  }

  Fields getResultsOfOne(Lanes element) const override {
    // By their bits, which for halves needs no conversion.
    auto getBits = [&](double number) {
      APInt bits =
          FloatAttr::get(attr.getResult(), number).getValue().bitcastToAPInt();
      return Lanes::constant(
          element.getBuilder(),
          IntegerAttr::get(getIntegerType(bits.getBitWidth()), bits),
          element.size());
    };
    Lanes bits = getBits(attr.getCorrectionValue() < 1 ? 0 : kNan);
    if (element.isFloat())
      bits =
          select(getMagnitudeBits(element) < element.like(kInfinity).bitcast(),
                 bits, getBits(kNan));
    return {bits.bitcast(attr.getResult())};
  }

protected:
  /// `sums` are those of the deviations from `pivot`, and of their squares.
  Fields getState(Lanes count, Lanes pivot, const Fields &sums) const {
    Lanes offset = sums[0] / count;
    return {to(getCountType(), count), pivot, offset,
            sums[1] - sums[0] * offset};
  }
};

/// Sums the bytes of a leaf and their squares as integers, which is exact and
/// takes one sweep. The pivot comes afterwards: the integer nearest to the
/// mean.
class ByteVariance final : public Variance {
public:
  using Variance::Variance;

  CombinerTraits getTraits() const override {
    CombinerTraits traits = Variance::getTraits();
    traits.sweeps = 1;
    traits.startsWithSample = false;
    traits.laneBits = 32;
    traits.accumulatorBits = 64;
    return traits;
  }

  bool isExactIn(Sweep) const override { return true; }

  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    bool packs = sweep.mayPack && sweep.sharesSlice &&
                 options.instructions.byteSumLanes != 0;
    return {
        Lanes::number(builder, getIntegerType(packs ? 16 : 32), sweep.lanes, 0),
        Lanes::number(builder, getIntegerType(32),
                      sweep.lanes / (packs ? 2 : 1), 0)};
  }

  Fields step(Sweep sweep, const Fields &accumulator,
              const Step &step) const override {
    Lanes x = to(accumulator[0].getElementType(), step.getTerm());
    if (step.mask)
      x = select(step.mask, x, x.like(0));
    return join(sweep, accumulator,
                {x, isPacked(accumulator)
                        ? sumSquaresOfPairs(x, options.instructions)
                        : x * x});
  }

  Fields settle(Sweep, const Fields &accumulator) const override {
    if (!isPacked(accumulator))
      return accumulator;
    Lanes sums = accumulator[0].cast<arith::ExtSIOp>(getIntegerType(32));
    int64_t half = sums.size() / 2;
    return {sums.slice(0, half) + sums.slice(half, half), accumulator[1]};
  }

  Fields join(Sweep, const Fields &a, const Fields &b) const override {
    return {a[0] + b[0], a[1] + b[1]};
  }

  Fields conclude(Sweep, const Fields &partial, const Fields &,
                  const Leaf &leaf) const override {
    Lanes sum = partial[0];
    ImplicitLocOpBuilder &builder = sum.getBuilder();
    auto getCount = [&](Type type) {
      return Lanes::index(builder, type, sum.size(), leaf.elements);
    };
    Lanes total = sum.cast<arith::SIToFPOp>(builder.getF32Type());
    Lanes mean = total * (total.like(1) / getCount(builder.getF32Type()));
    // Adding this rounds to an integer, and leaves it in the low bits.
    Lanes rounder = total.like(0x1.8p23);
    Lanes pivot = (mean + rounder).bitcast() - rounder.bitcast();
    Lanes deviations = sum - pivot * getCount(sum.getElementType());
    Lanes squares = partial[1] - pivot * (sum + deviations);
    auto toFloat = [&](Lanes x) {
      return convert(x, attr.getAcc(), options.instructions);
    };
    return getState(getCount(attr.getAcc()), toFloat(pivot),
                    {toFloat(deviations), toFloat(squares)});
  }

private:
  /// Whether each lane of the squares takes two elements.
  static bool isPacked(const Fields &accumulator) {
    return accumulator[1].size() < accumulator[0].size();
  }
};
} // namespace

std::unique_ptr<KindCombiner>
red::createVariance(CombinerAttr attr, const CombinerOptions &options) {
  if (attr.getInput().isInteger(8) && !attr.ignoresNan())
    return std::make_unique<ByteVariance>(attr, options);
  return std::make_unique<Variance>(attr, options);
}

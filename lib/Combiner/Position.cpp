// argmin and argmax. The state is a key and its logical position; inside a
// leaf the position is an element number, as narrow as the key.

#include "Factories.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class Position : public SweepingCombiner {
public:
  Position(CombinerAttr attr, const CombinerOptions &options)
      : SweepingCombiner(attr, options),
        numberType(getIntegerType(std::max(
            options.instructions.wordLanes ? 16U : 8U, getInputBits()))),
        keyType(attr.getInput().isFloat() && getInputBits() >= 32
                    ? attr.getInput()
                    : numberType),
        positionType(getIntegerType(options.hasShortSlices ? 32 : 64)) {}

  CombinerTraits getTraits() const override {
    CombinerTraits traits;
    traits.laneBits = numberType.getWidth();
    traits.accumulatorBits = 2 * traits.laneBits;
    traits.needsAscendingSteps = true;
    // An integer's limit would decide too, but is too rare to look for.
    traits.canBeDecided =
        prefersFirst() &&
        (attr.getInput().isFloat() ? !attr.ignoresNan()
                                   : attr.getInput().isInteger(1));
    if (attr.getInput().isInteger(1)) {
      traits.undecidingElement = !attr.prefersLarger();
      traits.isDecidedSoon = traits.canBeDecided;
    }
    traits.stateTypes = {keyType, positionType};
    return traits;
  }

  /// If no element beats the losing key, all equal it and number 0 is right.
  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    if (!stepsInWords())
      return {getLosingKey(builder, sweep.lanes),
              Lanes::number(builder, numberType, sweep.lanes, 0)};
    return {getLosingFloat(builder, builder.getF32Type(), sweep.lanes),
            Lanes::number(builder, builder.getI32Type(), sweep.lanes, 0)};
  }

  Fields step(Sweep sweep, const Fields &accumulator,
              const Step &step) const override {
    Lanes key = stepsInWords()
                    ? to(Float32Type::get(attr.getContext()), step.getTerm())
                    : toKey(step.getTerm());
    Lanes number = getNumbers(sweep, step, getIntegerType(key.getBits()));
    if (accumulator.empty())
      return {key, number};
    return takeLater(accumulator, key, number, step.mask);
  }

  Fields joinLater(Sweep, const Fields &a, const Fields &b) const override {
    return takeLater(a, b[0], b[1], {});
  }

  Fields conclude(Sweep, const Fields &partial, const Fields &,
                  const Leaf &leaf) const override {
    Lanes position = to(positionType, partial[1]);
    if (!leaf.positionStep.is(1))
      position = position * getPosition(position, leaf.positionStep);
    return {stepsInWords() ? wordToKey(partial[0]) : partial[0], position};
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    Lanes losing = Lanes::number(builder, positionType, lanes, -1);
    return {getLosingKey(builder, lanes),
            prefersFirst() ? losing >> 1 : losing};
  }

  Fields advance(const Fields &state, Index distance) const override {
    return {state[0], state[1] + getPosition(state[1], distance)};
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    Lanes winsTie = prefersFirst() ? b[1] < a[1] : b[1] > a[1];
    Lanes wins = beats(b[0], a[0]) | (winsTie & ~beats(a[0], b[0]));
    return {select(wins, b[0], a[0]), select(wins, b[1], a[1])};
  }

  Lanes getResult(const Fields &state, Index) const override {
    return to(attr.getResult(), state[1]);
  }

  Fields getAllResults(const Fields &state, Index elements) const override {
    Fields results{getResult(state, elements)};
    if (attr.getWithElement())
      results.push_back(toElement(state[0]));
    return results;
  }

  Fields toPublic(const Fields &state) const override {
    return {toElement(state[0]), to(getIntegerType(64), state[1])};
  }

  Fields fromPublic(const Fields &values, Lanes) const override {
    return {toKey(values[0]), to(positionType, values[1])};
  }

  Fields getResultsOfOne(Lanes element) const override {
    Fields results{Lanes::number(element.getBuilder(), attr.getResult(),
                                 element.size(), 0)};
    if (attr.getWithElement())
      results.push_back(element);
    return results;
  }

  Lanes isDecided(const Fields &fields) const override {
    Lanes key = fields[0];
    if (key.isFloat())
      return ~isNumber(key);
    if (attr.getInput().isFloat())
      return key == ~getLosingKey(key.getBuilder(), key.size());
    return key == key.like(attr.prefersLarger() ? 1 : 0);
  }

  std::unique_ptr<Combiner> createScreen() const override;

protected:
  /// `f32` and `f64` are their own keys. The rest become signed integers that
  /// are equal exactly where the elements tie.
  Lanes toKey(Lanes element) const {
    if (keyType.isFloat())
      return element;
    if (!element.isFloat())
      return flipUnsigned(to(keyType, element));

    Lanes nanKey = getLosingKey(element.getBuilder(), element.size());
    return select(hasNanBits(element), attr.ignoresNan() ? nanKey : ~nanKey,
                  getOrderedBits(element));
  }

  bool prefersFirst() const { return attr.getTie() == Tie::First; }

  /// Those of the elements of `step` within their leaf. Bytes that share a
  /// slice have room only for the number of the step.
  static Lanes getNumbers(Sweep sweep, const Step &step, Type type) {
    ImplicitLocOpBuilder &builder = step.getTerm().getBuilder();
    int64_t lanes = step.getTerm().size();
    if (sweep.sharesSlice && type.isInteger(8))
      return Lanes::index(builder, type, lanes, step.first / lanes);
    Lanes first = Lanes::index(builder, type, lanes, step.first);
    return sweep.sharesSlice ? first + Lanes::iota(builder, type, lanes)
                             : first;
  }

  IntegerType numberType;
  Type keyType;
  IntegerType positionType;

private:
  /// A later element needs no comparison of numbers to settle a tie.
  Fields takeLater(const Fields &accumulator, Lanes key, Lanes number,
                   Lanes mask) const {
    Lanes best = accumulator[0];
    Lanes wins = prefersFirst() ? beats(key, best) : ~beats(best, key);
    if (mask)
      wins = wins & mask;
    // A plain extreme keeps the comparison off the path to the next step.
    if (key.isFloat() || mask)
      best = select(wins, key, best);
    else
      best = attr.prefersLarger() ? plainMax(key, best) : plainMin(key, best);
    return {best, select(wins, number, accumulator[1])};
  }

  /// Turns unsigned order into signed order, and back.
  Lanes flipUnsigned(Lanes key) const {
    if (!attr.zeroExtends() || !attr.getInput().isInteger(key.getBits()))
      return key;
    return key ^ key.like(APInt::getSignMask(key.getBits()));
  }

  /// An element that has this key. For a half, a zero is +0.
  Lanes toElement(Lanes key) const {
    if (keyType.isFloat() || !attr.getInput().isFloat())
      return to(attr.getInput(), flipUnsigned(key));
    Lanes sign = key.like(APInt::getSignMask(key.getBits()));
    Lanes bits = select(key < key.like(0), (key.like(0) - key) | sign, key);
    // The lowest key is a NaN's, and has no negative. The highest is one as is.
    return select(key == sign, ~sign, bits).bitcast(attr.getInput());
  }

  /// Whether narrow elements are compared as `f32` or in an `i32` within a
  /// leaf, so that only the leaf's best one is turned into a key.
  bool stepsInWords() const {
    return options.instructions.wordLanes && getInputBits() < 32;
  }

  Lanes wordToKey(Lanes word) const {
    return word.isFloat() ? toKey(to(attr.getInput(), word))
                          : word.cast<arith::TruncIOp>(keyType);
  }

  Lanes getPosition(Lanes model, Index position) const {
    return Lanes::index(model.getBuilder(), positionType, model.size(),
                        position);
  }

  Lanes getLosingFloat(ImplicitLocOpBuilder &builder, Type type,
                       int64_t lanes) const {
    return Lanes::constant(builder, attr.getNeutralElement(type), lanes);
  }

  Lanes getLosingKey(ImplicitLocOpBuilder &builder, int64_t lanes) const {
    if (keyType.isFloat())
      return getLosingFloat(builder, keyType, lanes);
    return Lanes::constant(
        builder, getIdentity(info.merge, keyType, /*isUnsigned=*/false), lanes);
  }

  /// Whether key `a` is strictly better than key `b`.
  Lanes beats(Lanes a, Lanes b) const {
    if (!a.isFloat())
      return attr.prefersLarger() ? a > b : a < b;
    Lanes betterOrNan = ~(attr.prefersLarger() ? a <= b : b <= a);
    return betterOrNan & isNumber(attr.ignoresNan() ? a : b);
  }
};

/// For keys of up to 16 bits. A word holds the key in its upper half and the
/// element's number in its lower, so that one `min` or `max` joins two.
class PositionInWord : public Position {
public:
  using Position::Position;

protected:
  static constexpr unsigned kKeyShift = 16;

  Fields joinWords(const Fields &a, const Fields &b) const {
    return {attr.prefersLarger() ? plainMax(a[0], b[0]) : plainMin(a[0], b[0])};
  }

  /// Makes the number that wins a tie the more extreme one, and undoes that.
  Lanes orderTies(Lanes number) const {
    if (attr.prefersLarger() != prefersFirst())
      return number;
    return number ^ number.like(kNumbers);
  }

  Lanes getNumber(Lanes word) const {
    return orderTies(word & word.like(kNumbers));
  }

private:
  static constexpr int32_t kNumbers = 0xffff;
};

/// On a CPU, steps keep to narrow lanes. Those of a row become words to join.
class ZippedPosition final : public PositionInWord {
public:
  using PositionInWord::PositionInWord;

  Fields settle(Sweep sweep, const Fields &accumulator) const override {
    if (!sweep.sharesSlice)
      return accumulator;
    Lanes key = accumulator[0];
    Lanes number = orderTies(accumulator[1]);
    if (key.getBits() == 16)
      return {zip(number, key)};
    // Below the key comes the number of the step, and then that of the lane.
    Lanes lane = orderTies(
        Lanes::iota(key.getBuilder(), key.getElementType(), key.size()));
    return {zip(zip(lane, lane.like(0)), zip(number, key))};
  }

  Fields join(Sweep sweep, const Fields &a, const Fields &b) const override {
    return sweep.sharesSlice ? joinWords(a, b) : merge(a, b);
  }

  Fields conclude(Sweep sweep, const Fields &partial, const Fields &context,
                  const Leaf &leaf) const override {
    if (!sweep.sharesSlice)
      return Position::conclude(sweep, partial, context, leaf);
    Lanes word = partial[0];
    unsigned bits = numberType.getWidth();
    Lanes key = (word >> (32 - bits)).cast<arith::TruncIOp>(keyType);
    Lanes number = getNumber(word);
    if (bits == 8) {
      Lanes byte = word.like(0xff);
      Lanes step = getNumber(word >> kKeyShift) & byte;
      // A lane without elements may have won a tie.
      number = plainMin(step * word.like(static_cast<double>(sweep.lanes)) +
                            (number & byte),
                        Lanes::index(word.getBuilder(), word.getElementType(),
                                     word.size(), leaf.elements - 1));
    }
    return Position::conclude(sweep, {key, number}, context, leaf);
  }

private:
  /// Lanes of twice the width, in the order that takes the fewest shuffles:
  /// first the lower half of each block, and then the upper.
  Lanes zip(Lanes low, Lanes high) const {
    int64_t lanes = low.size();
    int64_t half = std::min<int64_t>(kBlockBits / low.getBits(), lanes) / 2;
    return low
        .shuffle(high, 2 * lanes,
                 [&](int64_t i) {
                   int64_t pair = i % lanes / 2;
                   return i % 2 * lanes + pair / half * 2 * half +
                          i / lanes * half + pair % half;
                 })
        .regroup(getIntegerType(2 * low.getBits()));
  }
};

/// Where lanes are words anyway, a step is one `min` or `max` too.
class PackedPosition final : public PositionInWord {
public:
  using PositionInWord::PositionInWord;

  CombinerTraits getTraits() const override {
    CombinerTraits traits = Position::getTraits();
    traits.needsAscendingSteps = false;
    // An accumulator is not a state.
    traits.canBeDecided = false;
    return traits;
  }

  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    return {Lanes::constant(
        builder,
        getIdentity(info.merge, getIntegerType(32), /*isUnsigned=*/false),
        sweep.lanes)};
  }

  Fields step(Sweep sweep, const Fields &accumulator,
              const Step &step) const override {
    Type word = getIntegerType(32);
    Lanes key = toKey(step.getTerm()).cast<arith::ExtSIOp>(word);
    Lanes packed =
        (key << kKeyShift) | orderTies(getNumbers(sweep, step, word));
    return unlessMasked(step, join(sweep, accumulator, {packed}), accumulator);
  }

  Fields join(Sweep, const Fields &a, const Fields &b) const override {
    return joinWords(a, b);
  }

  Fields conclude(Sweep sweep, const Fields &partial, const Fields &context,
                  const Leaf &leaf) const override {
    return Position::conclude(
        sweep, {shiftRightSigned(partial[0], kKeyShift), getNumber(partial[0])},
        context, leaf);
  }
};

/// Finds each leaf's extreme with plain `min` or `max`, and not where it is.
class Screen final : public Position {
public:
  Screen(CombinerAttr attr, const CombinerOptions &options)
      : Position(attr, options),
        extreme(createExtremeOf(
            attr, attr.prefersLarger() ? Kind::Max : Kind::Min, options)) {}

  CombinerTraits getTraits() const override {
    CombinerTraits traits = extreme->getTraits();
    traits.keepsCandidates = false;
    traits.stateTypes = {keyType, positionType};
    return traits;
  }
  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    return extreme->start(builder, sweep);
  }
  Fields step(Sweep sweep, const Fields &accumulator,
              const Step &step) const override {
    return extreme->step(sweep, accumulator, step);
  }
  Fields settle(Sweep sweep, const Fields &accumulator) const override {
    return extreme->settle(sweep, accumulator);
  }
  Fields join(Sweep sweep, const Fields &a, const Fields &b) const override {
    return extreme->join(sweep, a, b);
  }
  Fields conclude(Sweep, const Fields &partial, const Fields &,
                  const Leaf &) const override {
    Lanes key = toKey(extreme->getResult(partial, 1));
    return {key, Lanes::number(key.getBuilder(), positionType, key.size(), 0)};
  }

private:
  std::unique_ptr<KindCombiner> extreme;
};
} // namespace

std::unique_ptr<Combiner> Position::createScreen() const {
  // Without 64-bit min and max instructions a screen would save nothing.
  if (getInputBits() == 64)
    return nullptr;
  return std::make_unique<Screen>(attr, options);
}

std::unique_ptr<KindCombiner>
red::createPosition(CombinerAttr attr, const CombinerOptions &options) {
  bool isNarrow = attr.getInput().getIntOrFloatBitWidth() < 32;
  if (isNarrow && !options.instructions.wordLanes)
    return std::make_unique<ZippedPosition>(attr, options);
  if (isNarrow && attr.getInput().isInteger())
    return std::make_unique<PackedPosition>(attr, options);
  return std::make_unique<Position>(attr, options);
}

// sin and cos as short series, after taking whole quarter turns off the angle.
// An `f32` needs no `f64` on the way, which some OpenCL devices lack.

#include "Trigonometry.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::red;

/// The binary digits of 2 / π after the point, enough for the largest `f64`.
static constexpr StringLiteral kTwoOverPi =
    "a2f9836e4e441529fc2757d1f534ddc0db6295993c439041fe5163abdebbc561"
    "b7246e3a424dd2e006492eea09d1921cfe1deb1cb129a73ee88235f52ebb4484"
    "e99c7026b45f7e413991d639835339f49c845f8bbdf9283b1ff897ffde05980f"
    "ef2f118b5a0a6d1f6d367ecf27cb09b74f463f669e5fea2d7527bac7ebe5f17b"
    "3d0739f78a5292ea6bfb5fb11f8d5d0856033046fc7b6bab";
/// Those of π / 4.
static constexpr uint64_t kQuarterPi = 0xc90fdaa22168c235;

/// Without fused multiply-add, the first two pieces of π / 2 must be so short
/// that their multiples are exact. They then suffice only for smaller angles,
/// and only if the rest is not tiny beside the angle.
static constexpr double kShortHalfPi[] = {0x1.92p0, 0x1.fb4p-12,
                                          0x1.4442d18469899p-24};
static constexpr double kLargestForShortPieces = 0x1p13;
static constexpr double kLeastRestForShortPieces = 0x1p-20;

namespace {
struct Format {
  unsigned fractionBits;
  int bias;
  /// Three floats whose sum is π / 2, and the angle up to which they suffice.
  std::array<double, 3> halfPi;
  double largestModerate;
  /// The last powers in the two series.
  int sineDegree;
  int cosineDegree;
};

/// An angle of `quarters` times π / 2, plus a `rest` of about π / 4 at most.
/// Only the two lowest bits of `quarters` count.
struct Angle {
  Lanes quarters;
  Lanes rest;
};
} // namespace

static Format getFormat(Lanes x) {
  if (x.getBits() == 32)
    return {23,     127, {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50},
            0x1p17, 9,   10};
  return {52,
          1023,
          {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
          0x1p30,
          17,
          16};
}

/// Cody and Waite's method.
static Angle reduceModerate(Lanes x, const Instructions &instructions) {
  Format format = getFormat(x);
  // Adding this number rounds to an integer, and leaves that in the low bits.
  Lanes rounder =
      x.like(std::ldexp(1.5, static_cast<int>(format.fractionBits)));
  Lanes rounded =
      multiplyAdd(x, x.like(2 * llvm::numbers::inv_pi), rounder, instructions);
  Lanes quarters = rounded - rounder;
  for (double piece : instructions.fusedMultiplyAdd
                          ? ArrayRef<double>(format.halfPi)
                          : ArrayRef(kShortHalfPi))
    x = multiplyAdd(quarters, x.like(-piece), x, instructions);
  return {rounded.bitcast(), x};
}

static Lanes multiplyHigh(Lanes a, Lanes b) {
  return {a.getBuilder(),
          arith::MulUIExtendedOp::create(a.getBuilder(), a, b).getHigh()};
}

/// The upper word of the pair `high` and `low`, once that is shifted left `by`
/// less than a word.
static Lanes shiftPair(Lanes high, Lanes low, Lanes by) {
  return high.apply<arith::ShLIOp>(by) |
         (low >> 1).apply<arith::ShRUIOp>(by.like(by.getBits() - 1) - by);
}

/// Three words of the digits of 2 / π, from digit `first` on, which is at most
/// `last`. The count starts a word before the point. Selects stand in for a
/// table, so that each lane can have other digits.
static SmallVector<Lanes> pickDigits(Lanes first, unsigned last) {
  unsigned bits = first.getBits();
  SmallVector<Lanes> words{first.like(0)};
  for (unsigned word = 0; word < last / bits + 3; ++word)
    words.push_back(first.like(
        APInt(bits, kTwoOverPi.substr(word * bits / 4, bits / 4), 16)));
  for (unsigned skip = llvm::bit_floor(last / bits); skip > 0; skip /= 2) {
    Lanes skips = (first & first.like(skip * bits)) != first.like(0);
    for (unsigned i = 0; i < skip + 3 && i + skip < words.size(); ++i)
      words[i] = select(skips, words[i + skip], words[i]);
  }
  return llvm::map_to_vector(llvm::seq(3), [&](int i) {
    return shiftPair(words[i], words[i + 1], first & first.like(bits - 1));
  });
}

/// Payne and Hanek's method, for any finite `x` from 1/2 on. It multiplies the
/// digits of x by just those of 2 / π that matter: earlier ones would add whole
/// turns, and later ones too little.
static Angle reduceAny(Lanes x) {
  Format format = getFormat(x);
  unsigned bits = x.getBits();
  Lanes whole = x.bitcast();
  Lanes one = whole.like(1);
  Lanes leading = one << format.fractionBits;
  Lanes digits = (whole & (leading - one)) | leading;
  int toFirst = static_cast<int>(bits - format.fractionBits) - format.bias - 2;
  SmallVector<Lanes> factor =
      pickDigits((whole >> format.fractionBits) + whole.like(toFirst),
                 2 * format.bias + toFirst);

  // These two words count quarter turns, with two bits before the point.
  Lanes middle = digits * factor[1];
  Lanes low = middle + multiplyHigh(digits, factor[2]);
  Lanes carries(x.getBuilder(),
                arith::CmpIOp::create(x.getBuilder(), arith::CmpIPredicate::ult,
                                      low, middle));
  Lanes high = digits * factor[0] + multiplyHigh(digits, factor[1]) +
               carries.cast<arith::ExtUIOp>(whole.getElementType());

  // A fraction from 1/2 on counts backward from the next quarter turn.
  Lanes backward = shiftRightSigned(high << 2, bits - 1);
  Lanes quarters = (high >> (bits - 2)) - backward;
  high = shiftPair(high, low, whole.like(2)) ^ backward;
  low = (low << 2) ^ backward;
  // No float is so near a quarter turn that all of `high` is 0.
  Lanes zeros = (high | one).apply<math::CountLeadingZerosOp>();
  Lanes radians =
      multiplyHigh(shiftPair(high, low, zeros),
                   whole.like(APInt(bits, kQuarterPi >> (64 - bits))));
  Lanes unit =
      ((whole.like(format.bias + 2.0 - bits) - zeros) << format.fractionBits) |
      (backward << (bits - 1));
  return {quarters, (radians >> 1).cast<arith::SIToFPOp>(x.getElementType()) *
                        unit.bitcast(x.getElementType())};
}

/// The series of sin, for an odd `degree`, or else of cos. `first` is its first
/// term, which is added last so that the others' errors hardly count.
static Lanes sumSeries(Lanes first, Lanes square, int degree,
                       const Instructions &instructions) {
  SmallVector<double> coefficients;
  double coefficient = 1;
  for (int power = 2 + degree % 2; power <= degree; power += 2)
    coefficients.push_back(coefficient /= -power * (power - 1));
  return multiplyAdd(first * square,
                     evaluatePolynomial(coefficients, square, instructions),
                     first, instructions);
}

/// `angle` stands for the magnitude of `x`.
static SineAndCosine evaluate(Lanes x, const Angle &angle,
                              const Instructions &instructions) {
  Format format = getFormat(x);
  Lanes square = angle.rest * angle.rest;
  Lanes sine = sumSeries(angle.rest, square, format.sineDegree, instructions);
  Lanes cosine =
      sumSeries(x.like(1), square, format.cosineDegree, instructions);
  // The bits of the sine of so many quarter turns, plus the rest.
  auto turn = [&](Lanes by) {
    Lanes isEven = (by & by.like(1)) == by.like(0);
    return select(isEven, sine, cosine).bitcast() ^
           ((by >> 1) << (x.getBits() - 1));
  };
  Lanes sign = x.bitcast() ^ getMagnitudeBits(x);
  Type type = x.getElementType();
  return {(turn(angle.quarters) ^ sign).bitcast(type),
          turn(angle.quarters + angle.quarters.like(1)).bitcast(type)};
}

// A lane's method depends on its own angle alone, so its neighbours change no
// bit. An infinity counts as moderate, and so leaves a NaN as its rest.
SineAndCosine red::sineAndCosine(Lanes x, const Instructions &instructions) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  Lanes size = x.apply<math::AbsFOp>();
  Angle moderate = reduceModerate(size, instructions);
  SineAndCosine usual = evaluate(x, moderate, instructions);
  Lanes isHard = (size < x.like(HUGE_VAL)) &
                 (instructions.fusedMultiplyAdd
                      ? size > x.like(getFormat(x).largestModerate)
                      : (size > x.like(kLargestForShortPieces)) |
                            (moderate.rest.apply<math::AbsFOp>() <
                             size * x.like(kLeastRestForShortPieces)));
  // The branch gives results, and not angles. Otherwise LLVM would put off the
  // series, and a GPU thread would hold the angles of all its elements at once.
  auto branch = scf::IfOp::create(
      builder, holdsInAnyLane(isHard).get(builder),
      [&](OpBuilder &, Location) {
        SineAndCosine exact = evaluate(x, reduceAny(size), instructions);
        scf::YieldOp::create(
            builder, ValueRange{select(isHard, exact.sine, usual.sine),
                                select(isHard, exact.cosine, usual.cosine)});
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(builder, ValueRange{usual.sine, usual.cosine});
      });
  return {{builder, branch.getResult(0)}, {builder, branch.getResult(1)}};
}

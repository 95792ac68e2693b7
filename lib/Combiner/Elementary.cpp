// exp and log as short series after range reduction. Upstream's expansions
// skip `f64` and get the logarithm of subnormals wrong.

#include "red/Combiner/Numerics.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::red;

namespace {
struct Format {
  unsigned fractionBits;
  int bias;
  /// ln 2 in two parts. The first is short, so its multiples are exact.
  double ln2High;
  /// Where e^x is still normal, with room to multiply by it.
  double lowestExponent;
  /// Series lengths that keep the truncation below 2 ulp.
  int expDegree;
  int logTerms;

  double getLn2Low() const {
    // What the double nearest to ln 2 lacks.
    constexpr double kRest = 2.3190468138462996e-17;
    return llvm::numbers::ln2 - ln2High + kRest;
  }
};
} // namespace

static Format getFormat(Lanes x) {
  return x.getBits() == 32 ? Format{23, 127, 0x1.62e4p-1, -60, 6, 4}
                           : Format{52, 1023, 0x1.62e42feep-1, -600, 13, 10};
}

/// Splits e^x into a series near 1 and, in the low bits of the second value,
/// the power of two that scales it.
static std::pair<Lanes, Lanes> splitExp(Lanes x, int degree,
                                        const Instructions &instructions) {
  auto multiplyAdd = [&](Lanes a, Lanes b, Lanes c) {
    return instructions.fusedMultiplyAdd ? a.apply<math::FmaOp>(b, c)
                                         : a * b + c;
  };
  Format format = getFormat(x);

  // x = k ln 2 + r. Adding this number rounds to k and leaves it in the low
  // bits.
  Lanes rounder =
      x.like(std::ldexp(1.5, static_cast<int>(format.fractionBits)));
  Lanes rounded = multiplyAdd(x, x.like(llvm::numbers::log2e), rounder);
  Lanes k = rounded - rounder;
  Lanes r = multiplyAdd(k, x.like(-format.ln2High), x);
  r = multiplyAdd(k, x.like(-format.getLn2Low()), r);

  auto coefficient = [&](int n) {
    double factorial = 1;
    for (int i = 2; i <= n; ++i)
      factorial *= i;
    return x.like(1 / factorial);
  };
  Lanes series = coefficient(degree);
  for (int n = degree - 1; n >= 0; --n)
    series = multiplyAdd(series, r, coefficient(n));
  return {series, rounded.bitcast()};
}

Lanes red::expOfNonPositive(Lanes x, const Instructions &instructions) {
  Format format = getFormat(x);
  auto [series, power] = splitExp(plainMax(x, x.like(format.lowestExponent)),
                                  format.expDegree, instructions);
  return (series.bitcast() + (power << format.fractionBits))
      .bitcast(x.getElementType());
}

Lanes red::exponential(Lanes x, const Instructions &instructions) {
  Format format = getFormat(x);
  // Beyond this the answer is 0 or infinity. A NaN passes the clamp.
  Lanes limit =
      x.like((format.bias + format.fractionBits + 2) * llvm::numbers::ln2);
  auto [series, power] =
      splitExp(plainMin(limit, plainMax(x.like(0) - limit, x)),
               format.expDegree + 1, instructions);
  // Two factors, each a normal number, reach subnormals and infinity too.
  auto getFactor = [&](Lanes exponent) {
    return ((exponent + exponent.like(format.bias)) << format.fractionBits)
        .bitcast(x.getElementType());
  };
  Lanes half = power >> 1;
  return series * getFactor(half) * getFactor(power - half);
}

Lanes red::logarithm(Lanes x) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr int kSubnormalShift = 64;
  Format format = getFormat(x);
  Type type = x.getElementType();
  Lanes isSubnormal = x < x.like(std::ldexp(1.0, 1 - format.bias));
  Lanes bits =
      select(isSubnormal, x * x.like(std::ldexp(1.0, kSubnormalShift)), x)
          .bitcast();

  // x = 2^k (1 + f), with 1 + f between the roots of 1/2 and of 2.
  Lanes exponent = shiftRightSigned(
      bits - x.like(llvm::numbers::inv_sqrt2).bitcast(), format.fractionBits);
  Lanes f =
      (bits - (exponent << format.fractionBits)).bitcast(type) - x.like(1);
  Lanes k = exponent.cast<arith::TruncIOp>(x.getBuilder().getI32Type())
                .cast<arith::SIToFPOp>(type);
  k = select(isSubnormal, k - x.like(kSubnormalShift), k);

  // log(1 + f) = 2 atanh(s) = f - s (f - tail). The exact f is added last.
  Lanes s = f / (f + x.like(2));
  Lanes square = s * s;
  Lanes tail = x.like(0);
  for (int n = format.logTerms; n >= 1; --n)
    tail = (tail + x.like(2.0 / (2 * n + 1))) * square;
  Lanes small = s * (f - tail) - k * x.like(format.getLn2Low());
  Lanes result = k * x.like(format.ln2High) + (f - small);

  result = select(x == x.like(kInfinity), x, result);
  Lanes ofNonPositive =
      select(x == x.like(0), x.like(-kInfinity), x.like(std::nan("")));
  return select(x > x.like(0), result, ofNonPositive);
}

// The functions of neural networks beyond exp and log. They use no
// branch and no table, so every lane takes the same steps on every target.

#include "red/Combiner/Numerics.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::red;

/// For `f32`, a minimax fit of erf(x) / x by a quotient of polynomials in x²,
/// up to where erf(x) rounds to 1. The lowest power comes first.
static constexpr double kErfLimit32 = 3.92;
static constexpr double kErfNumerator[] = {
    1.12837911, 0.164243236, 0.0502800234, 0.00283144135, 0.000291034434};
static constexpr double kErfDenominator[] = {1.0,
                                             0.478890091,
                                             0.104189597,
                                             0.0131596932,
                                             0.000997858355,
                                             3.81168975e-05,
                                             -3.65266999e-07,
                                             2.69065659e-09};
/// For `f64`, one of -log(erfc(x)) / x, weighted by the relative error in erf.
static constexpr double kErfLimit64 = 6;
static constexpr double kErfSeries64[] = {
    1.1283791670955126,      0.6366197723676118,      0.10277260330004748,
    -0.019128446962788457,   -0.00020919523347459384, 0.0016962105520434,
    -0.0005901469148675248,  2.5955535753375018e-05,  6.428923640214114e-05,
    -2.9322169764664733e-05, 2.7940130406657663e-06,  3.5666243302654426e-06,
    -2.431385997794886e-06,  8.547375812879525e-07,   -1.746113723610434e-07,
    8.576845736386428e-09,   7.71884224375257e-09,    -3.137971848442226e-09,
    6.783743681729868e-10,   -9.512663673335474e-11,  8.689151443546818e-12,
    -4.737325583707754e-13,  1.1755551183263096e-14};

/// From here on, tanh rounds to 1 in an `f64` too.
static constexpr double kTanhLimit = 20;

/// |x|, but at most `limit`. A NaN stays one.
static Lanes clampSize(Lanes x, double limit) {
  return plainMin(x.like(limit), x.apply<math::AbsFOp>());
}

Lanes red::hyperbolicTangent(Lanes x, const Instructions &instructions) {
  Lanes size = clampSize(x, kTanhLimit);
  Lanes grown = expMinusOneOfSmall(size + size, instructions);
  return (grown / (grown + x.like(2))).apply<math::CopySignOp>(x);
}

Lanes red::errorFunction(Lanes x, const Instructions &instructions) {
  if (x.getBits() == 32) {
    Lanes size = clampSize(x, kErfLimit32);
    Lanes square = size * size;
    Lanes above =
        evaluatePolynomial(kErfNumerator, square, instructions) * size;
    Lanes below = evaluatePolynomial(kErfDenominator, square, instructions);
    return plainMin(x.like(1), above / below).apply<math::CopySignOp>(x);
  }
  Lanes size = clampSize(x, kErfLimit64);
  Lanes series = evaluatePolynomial(kErfSeries64, size, instructions);
  // This is erfc(x) - 1, and so has the wrong sign.
  return expMinusOneOfSmall((series * size).apply<arith::NegFOp>(),
                            instructions)
      .apply<math::CopySignOp>(x);
}

Lanes red::logOfOnePlus(Lanes x) {
  Lanes one = x.like(1);
  Lanes sum = one + x;
  // What the sum has lost changes its logarithm by this much.
  Lanes correction = (x - (sum - one)) / sum;
  Lanes result =
      logarithm(sum) + select(isNumber(correction), correction, x.like(0));
  return select(sum == one, x, result);
}

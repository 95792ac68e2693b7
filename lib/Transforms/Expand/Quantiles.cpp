#include "Quantiles.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::red;

/// From this `f64` on, each whole number adds 1 to the bits. That converts to
/// and from `i64`, for which AVX2 has no instruction.
static constexpr double kWholeNumbers = 0x1p52;

static Lanes toDouble(Lanes count) {
  Lanes base = Lanes::number(count.getBuilder(),
                             count.getBuilder().getF64Type(), 1, kWholeNumbers);
  return (count + base.bitcast()).bitcast(base.getType()) - base;
}

static Lanes toInteger(Lanes whole) {
  Lanes base = whole.like(kWholeNumbers);
  return (whole + base).bitcast() - base.bitcast();
}

/// Where the quantile lies among `n` sorted elements, counted from 0. It may
/// lie between two of them, or beyond an end.
static Lanes findPosition(QuantileMethod method, Lanes q, Lanes n) {
  Lanes one = q.like(1);
  // The continuous methods of Hyndman and Fan differ in two numbers.
  auto spread = [&](double alpha, double beta) {
    Lanes shift = q * q.like(1 - alpha - beta) + q.like(alpha);
    return n * q + shift - one;
  };
  switch (method) {
  case QuantileMethod::Linear:
  case QuantileMethod::Midpoint:
    return (n - one) * q;
  case QuantileMethod::Lower:
    return ((n - one) * q).apply<math::FloorOp>();
  case QuantileMethod::Higher:
    return ((n - one) * q).apply<math::CeilOp>();
  case QuantileMethod::Nearest:
    return ((n - one) * q).apply<math::RoundEvenOp>();
  case QuantileMethod::InvertedCdf:
    return (n * q).apply<math::CeilOp>() - one;
  case QuantileMethod::ClosestObservation:
    return (n * q).apply<math::RoundEvenOp>() - one;
  case QuantileMethod::AveragedInvertedCdf:
    return n * q - one;
  case QuantileMethod::InterpolatedInvertedCdf:
    return spread(0, 1);
  case QuantileMethod::Hazen:
    return spread(0.5, 0.5);
  case QuantileMethod::Weibull:
    return spread(0, 0);
  case QuantileMethod::MedianUnbiased:
    return spread(1.0 / 3, 1.0 / 3);
  case QuantileMethod::NormalUnbiased:
    return spread(3.0 / 8, 3.0 / 8);
  }
  llvm_unreachable("every method has a position");
}

static Lanes isFinite(Lanes x) {
  return x.apply<math::AbsFOp>() < x.like(INFINITY);
}

static Lanes average(Lanes a, Lanes b) {
  Lanes half = a.like(0.5);
  Lanes sum = a + b;
  Lanes ofHalves = a * half;
  ofHalves = ofHalves + b * half;
  return select(isFinite(sum), sum * half, ofHalves);
}

/// The point that lies the `fraction`, an `f64`, of the way from `a` to `b`.
static Lanes interpolate(Lanes a, Lanes b, Lanes fraction) {
  Lanes ofB = convertFloat(fraction, a.getType());
  Lanes ofA = convertFloat(fraction.like(1) - fraction, a.getType());
  // Starting from the nearer end is exact at both, and never descends.
  Lanes distance = b - a;
  Lanes fromA = a + distance * ofB;
  Lanes fromB = b - distance * ofA;
  Lanes usual = select(fraction < fraction.like(0.5), fromA, fromB);
  // The distance is of no use if an end is infinite, or if it overflows.
  auto weigh = [](Lanes end, Lanes weight) {
    Lanes product = end * weight;
    return select(weight == weight.like(0), weight, product);
  };
  Lanes weighed = weigh(a, ofA);
  weighed = weighed + weigh(b, ofB);
  return select(isFinite(distance), usual, weighed);
}

Lanes red::computeQuantile(QuantileMethod method, Lanes q, Lanes count,
                           function_ref<Lanes(Lanes)> pick) {
  Lanes n = toDouble(count);
  Lanes one = n.like(1);
  auto pickAt = [&](Lanes whole) {
    Lanes inside = plainMin(whole, n - one);
    return pick(toInteger(plainMax(inside, n.like(0))));
  };
  Lanes position = findPosition(method, q, n);
  if (givesElement(method))
    return pickAt(position);

  Lanes below = position.apply<math::FloorOp>();
  Lanes a = pickAt(below);
  if (method == QuantileMethod::Midpoint)
    return average(a, pickAt(position.apply<math::CeilOp>()));
  Lanes fraction = position - below;
  if (method == QuantileMethod::AveragedInvertedCdf) {
    Lanes isOnElement = fraction == n.like(0);
    fraction = select(isOnElement, n.like(0.5), one);
  }
  return interpolate(a, pickAt(below + one), fraction);
}

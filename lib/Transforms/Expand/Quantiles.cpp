#include "Quantiles.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::red;

/// For 2^51 to each side of this `f64`, there are only whole numbers, and each
/// adds 1 to the bits. So a sum with it rounds, and converts to or from `i64`.
/// AVX2 has no instruction for the latter, and SSE2 and OpenCL's `f64` in
/// software have none for the former.
static constexpr double kWholeNumbers = 0x1.8p52;

static Lanes toDouble(Lanes count) {
  Lanes base = Lanes::number(count.getBuilder(),
                             count.getBuilder().getF64Type(), 1, kWholeNumbers);
  return (count + base.bitcast()).bitcast(base.getType()) - base;
}

static Lanes toInteger(Lanes whole) {
  Lanes base = whole.like(kWholeNumbers);
  return (whole + base).bitcast() - base.bitcast();
}

static Lanes roundToEven(Lanes x) {
  Lanes base = x.like(kWholeNumbers);
  return x + base - base;
}

static Lanes findFloor(Lanes x) {
  Lanes nearest = roundToEven(x);
  Lanes lower = nearest - x.like(1);
  return select(nearest > x, lower, nearest);
}

static Lanes findCeiling(Lanes x) {
  Lanes nearest = roundToEven(x);
  Lanes higher = nearest + x.like(1);
  return select(nearest < x, higher, nearest);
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
    return findFloor((n - one) * q);
  case QuantileMethod::Higher:
    return findCeiling((n - one) * q);
  case QuantileMethod::Nearest:
    return roundToEven((n - one) * q);
  case QuantileMethod::InvertedCdf:
    return findCeiling(n * q) - one;
  case QuantileMethod::ClosestObservation:
    return roundToEven(n * q) - one;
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

  Lanes below = findFloor(position);
  Lanes a = pickAt(below);
  if (method == QuantileMethod::Midpoint)
    return average(a, pickAt(findCeiling(position)));
  Lanes fraction = position - below;
  if (method == QuantileMethod::AveragedInvertedCdf) {
    Lanes isOnElement = fraction == n.like(0);
    fraction = select(isOnElement, n.like(0.5), one);
  }
  return interpolate(a, pickAt(below + one), fraction);
}

// Constant folding of the public ops.
//
// A folded op must give the bits that its kernel would, or equal slices would
// differ by whether they were constants. So a float reduction folds only when
// no order of evaluation can round before the final step.

#include "red/Dialect/RedOps.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/APSInt.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

/// Keeps compile time from growing with extents.
static constexpr int64_t kMaxFoldedElements = 1 << 16;
static constexpr auto kNearest = APFloat::rmNearestTiesToEven;

static const llvm::fltSemantics &getSemantics(Type type) {
  return cast<FloatType>(type).getFloatSemantics();
}

static APFloat convert(APFloat value, Type type) {
  bool losesInfo = false;
  value.convert(getSemantics(type), kNearest, &losesInfo);
  return value;
}

static double roundTo(Type type, double value) {
  return convert(APFloat(value), type).convertToDouble();
}

static APSInt getInteger(CombinerAttr combiner, Attribute element) {
  return APSInt(cast<IntegerAttr>(element).getValue(), combiner.zeroExtends());
}

static APFloat getFloat(CombinerAttr combiner, Attribute element, Type type) {
  if (auto number = dyn_cast<FloatAttr>(element))
    return convert(number.getValue(), type);
  APFloat value(getSemantics(type));
  value.convertFromAPInt(getInteger(combiner, element), !combiner.zeroExtends(),
                         kNearest);
  return value;
}

static bool isNan(Attribute element) {
  auto number = dyn_cast<FloatAttr>(element);
  return number && number.getValue().isNaN();
}

static bool isNonzero(Attribute element) {
  if (auto number = dyn_cast<FloatAttr>(element))
    return !number.getValue().isZero();
  return !cast<IntegerAttr>(element).getValue().isZero();
}

/// Whether `a` is a strictly better extreme than `b`.
static bool beats(CombinerAttr combiner, Attribute a, Attribute b) {
  if (isNan(a) || isNan(b))
    return isNan(a) != isNan(b) && isNan(a) != combiner.ignoresNan();
  if (!combiner.prefersLarger())
    std::swap(a, b);
  if (isa<IntegerAttr>(a))
    return getInteger(combiner, a) > getInteger(combiner, b);
  APFloat x = cast<FloatAttr>(a).getValue();
  APFloat y = cast<FloatAttr>(b).getValue();
  bool higherZero = x.isPosZero() && y.isNegZero();
  return x > y || (higherZero && !combiner.findsPosition());
}

static int64_t findExtreme(CombinerAttr combiner, ArrayRef<Attribute> slice) {
  size_t best = 0;
  for (size_t i = 1; i < slice.size(); ++i)
    if (combiner.getTie() == Tie::First
            ? beats(combiner, slice[i], slice[best])
            : !beats(combiner, slice[best], slice[i]))
      best = i;
  return static_cast<int64_t>(best);
}

static Attribute foldExtreme(CombinerAttr combiner, ArrayRef<Attribute> slice) {
  Attribute extreme = slice.empty()
                          ? getIdentity(combiner.getInfo().merge,
                                        getCombinerType(combiner.getInput()),
                                        combiner.zeroExtends())
                          : slice[findExtreme(combiner, slice)];
  Type type = combiner.getResult();
  if (type.isFloat())
    return FloatAttr::get(type, getFloat(combiner, extreme, type));
  return IntegerAttr::get(
      type,
      getInteger(combiner, extreme).extOrTrunc(type.getIntOrFloatBitWidth()));
}

/// Whether `element` is true. An ignored NaN is not.
static bool countsAsNonzero(CombinerAttr combiner, Attribute element) {
  return isNonzero(element) && !(combiner.ignoresNan() && isNan(element));
}

static APInt getIntegerTerm(CombinerAttr combiner, Attribute element) {
  unsigned bits = combiner.getAcc().getIntOrFloatBitWidth();
  auto getValue = [&]() -> APInt {
    return getInteger(combiner, element).extOrTrunc(bits);
  };
  switch (combiner.getInfo().term) {
  case Term::Value:
    return getValue();
  case Term::Square:
    return getValue() * getValue();
  case Term::Magnitude:
    return combiner.zeroExtends() ? getValue() : getValue().abs();
  case Term::IsNonzero:
    return APInt(bits, countsAsNonzero(combiner, element) ? 1 : 0);
  }
  llvm_unreachable("every term can be folded");
}

static double getFloatTerm(CombinerAttr combiner, Attribute element) {
  double x = getFloat(combiner, element, combiner.getAcc()).convertToDouble();
  switch (combiner.getInfo().term) {
  case Term::Value:
    return x;
  case Term::Square:
    return roundTo(combiner.getAcc(), x * x);
  case Term::Magnitude:
    return std::abs(x);
  case Term::IsNonzero:
    return isNonzero(element) ? 1 : 0;
  }
  llvm_unreachable("every term can be folded");
}

static Attribute foldIntegerSum(CombinerAttr combiner,
                                ArrayRef<Attribute> slice) {
  unsigned bits = combiner.getAcc().getIntOrFloatBitWidth();
  KindInfo info = combiner.getInfo();
  bool multiplies = info.merge == Merge::Multiply;
  APInt total = getIntegerIdentity(info.merge, bits, combiner.zeroExtends());
  for (Attribute element : slice) {
    APInt term = getIntegerTerm(combiner, element);
    total = multiplies ? total * term : total + term;
  }
  if (info.finish == Finish::DivideByCount && !slice.empty()) {
    APInt count(bits, slice.size());
    total = combiner.zeroExtends() ? total.udiv(count) : total.sdiv(count);
  }
  Type type = combiner.getResult();
  return IntegerAttr::get(type, total.trunc(type.getIntOrFloatBitWidth()));
}

/// The exponent of the lowest set bit of a finite, nonzero `value`.
static int getLowestBit(double value) {
  int exponent = 0;
  auto digits = static_cast<uint64_t>(
      std::ldexp(std::frexp(std::abs(value), &exponent), 53));
  return exponent - 53 + llvm::countr_zero(digits);
}

/// The sum, if that of every subset of `terms` is exact in `acc`.
static std::optional<double> sumExactly(ArrayRef<double> terms, FloatType acc) {
  double total = terms.empty() ? 0.0 : -0.0;
  double magnitude = 0;
  int lowestBit = std::numeric_limits<double>::max_exponent;
  for (double term : terms) {
    total += term;
    if (term == 0 || !std::isfinite(term))
      continue;
    magnitude += std::abs(term);
    lowestBit = std::min(lowestBit, getLowestBit(term));
  }
  int digits = static_cast<int>(acc.getFPMantissaWidth());
  if (magnitude >= std::ldexp(1.0, lowestBit + digits) ||
      std::isinf(roundTo(acc, magnitude)))
    return std::nullopt;
  return total;
}

/// The product, if that of every subset of `factors` is exact in `acc`.
static std::optional<double> multiplyExactly(ArrayRef<double> factors,
                                             FloatType acc) {
  double total = 1;
  double oddPart = 1;
  int shifts = 0;
  for (double factor : factors) {
    total *= factor;
    if (factor == 0 || !std::isfinite(factor))
      continue;
    oddPart *= std::ldexp(std::abs(factor), -getLowestBit(factor));
    shifts += std::abs(getLowestBit(factor));
  }
  int digits = static_cast<int>(acc.getFPMantissaWidth());
  if (oddPart >= std::ldexp(1.0, digits) ||
      shifts + digits > APFloat::semanticsMaxExponent(getSemantics(acc)))
    return std::nullopt;
  return total;
}

static Attribute foldFloatSum(CombinerAttr combiner,
                              ArrayRef<Attribute> slice) {
  auto acc = cast<FloatType>(combiner.getAcc());
  KindInfo info = combiner.getInfo();
  bool multiplies = info.merge == Merge::Multiply;
  SmallVector<double> terms;
  double count = 0;
  for (Attribute element : slice) {
    bool isIgnored = combiner.ignoresNan() && isNan(element);
    terms.push_back(isIgnored ? getFloatIdentity(info.merge)
                              : getFloatTerm(combiner, element));
    count += isIgnored ? 0 : 1;
  }
  std::optional<double> total =
      multiplies ? multiplyExactly(terms, acc) : sumExactly(terms, acc);
  if (!total)
    return {};
  double value = *total;
  switch (info.finish) {
  case Finish::Nothing:
    break;
  case Finish::DivideByCount:
    value = count == 0 ? std::nan("") : value / count;
    break;
  case Finish::SquareRoot:
    value = std::sqrt(value);
    break;
  // The kernel's logarithm may round otherwise than this machine's.
  case Finish::Logarithm:
  case Finish::AppendCount:
  case Finish::Locate:
    return {};
  }
  return FloatAttr::get(
      combiner.getResult(),
      convert(convert(APFloat(value), acc), combiner.getResult()));
}

/// For a public kind. Null if the slice does not fold.
static Attribute foldSlice(CombinerAttr combiner, ArrayRef<Attribute> slice) {
  MLIRContext *context = combiner.getContext();
  switch (combiner.getInfo().merge) {
  case Merge::Add:
  case Merge::Multiply:
    return combiner.getAcc().isFloat() ? foldFloatSum(combiner, slice)
                                       : foldIntegerSum(combiner, slice);
  case Merge::Min:
  case Merge::Max:
    if (combiner.findsPosition())
      return IntegerAttr::get(combiner.getResult(),
                              findExtreme(combiner, slice));
    return foldExtreme(combiner, slice);
  case Merge::And:
    return BoolAttr::get(context, llvm::all_of(slice, isNonzero));
  case Merge::Or:
    return BoolAttr::get(context, llvm::any_of(slice, [&](Attribute element) {
                           return countsAsNonzero(combiner, element);
                         }));
  case Merge::Xor:
  case Merge::LogAddExp:
  case Merge::Moments:
    return {};
  }
  llvm_unreachable("every merge has a case");
}

template <typename Op>
static Attribute foldReduction(Op op, Attribute operand) {
  auto input = dyn_cast_if_present<DenseElementsAttr>(operand);
  RankedTensorType type = op.getType();
  if (!input || op.getAxes() || !type.hasStaticShape() ||
      std::max(input.getNumElements(), type.getNumElements()) >
          kMaxFoldedElements)
    return {};

  // Row-major order leaves each slice in the order of its positions.
  ArrayRef<int64_t> shape = input.getType().getShape();
  llvm::SmallBitVector reduced = op.getReducedAxes();
  SmallVector<SmallVector<Attribute>> slices(type.getNumElements());
  for (auto [index, element] : llvm::enumerate(input.getValues<Attribute>())) {
    auto rest = static_cast<int64_t>(index);
    int64_t slice = 0;
    int64_t stride = 1;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      if (reduced[axis])
        continue;
      slice += rest % shape[axis] * stride;
      stride *= shape[axis];
    }
    slices[slice].push_back(element);
  }

  CombinerAttr combiner = op.getCombiner();
  SmallVector<Attribute> results;
  for (ArrayRef<Attribute> slice : slices)
    if (!results.emplace_back(foldSlice(combiner, slice)))
      return {};
  return DenseElementsAttr::get(type, results);
}

OpFoldResult ReduceOp::fold(FoldAdaptor adaptor) {
  if (isQuantized())
    return {};
  return foldReduction(*this, adaptor.getInput());
}

OpFoldResult ArgReduceOp::fold(FoldAdaptor adaptor) {
  return foldReduction(*this, adaptor.getInput());
}

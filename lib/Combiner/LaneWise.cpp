// Upstream would call a library for each lane of an `exp`, a `tanh`, or an op
// on narrow floats, and has no lowering or a wrong one for a few more ops. So
// those are expanded here, and narrow floats go through `f32`.

#include "red/Combiner/LaneWise.h"

#include "Powers.h"
#include "Trigonometry.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Dialect/RedOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

static bool hasSupportedTypes(Operation *op) {
  auto isSupported = [](Type type) {
    return isSupportedElementType(getElementTypeOrSelf(type));
  };
  return llvm::all_of(op->getOperandTypes(), isSupported) &&
         llvm::all_of(op->getResultTypes(), isSupported);
}

bool red::lacksLowering(Operation *op) {
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op))
    return narrowing.getRoundingmode() && hasSupportedTypes(op);
  if (isa<arith::AddUIExtendedOp>(op))
    return getElementTypeOrSelf(op->getOperand(0)).isIndex();
  return isa<math::ClampFOp, math::FPowIOp, math::IPowIOp, math::IsFiniteOp,
             math::IsInfOp, math::IsNaNOp, math::IsNormalOp, math::SincosOp>(
      op);
}

/// Rounds to nearest even, and then moves to a neighbour if `mode` wants that.
static Lanes narrow(Lanes x, Type type, arith::RoundingMode mode,
                    const Instructions &instructions) {
  Lanes bits = convert(x, type, instructions).bitcast();
  auto getSize = [&](Lanes narrowed) {
    Lanes wide =
        convert(narrowed.bitcast(type), x.getElementType(), instructions);
    // A type without infinities overflows to NaN.
    return select(isNumber(wide), wide.apply<math::AbsFOp>(), x.like(HUGE_VAL));
  };
  Lanes size = x.apply<math::AbsFOp>();
  Lanes rounded = getSize(bits);
  Lanes larger = bits + bits.like(1);
  Lanes inward = select(rounded > size, bits - bits.like(1), bits);
  Lanes outward = select(rounded < size, larger, bits);
  switch (mode) {
  case arith::RoundingMode::to_nearest_even:
    return bits.bitcast(type);
  case arith::RoundingMode::toward_zero:
    return inward.bitcast(type);
  case arith::RoundingMode::upward:
    return select(x > x.like(0), outward, inward).bitcast(type);
  case arith::RoundingMode::downward:
    return select(x > x.like(0), inward, outward).bitcast(type);
  case arith::RoundingMode::to_nearest_away:
    return select(size - rounded == getSize(larger) - size, larger, bits)
        .bitcast(type);
  }
  llvm_unreachable("every rounding mode has a case");
}

static Lanes isNormal(Lanes x) {
  const llvm::fltSemantics &format =
      cast<FloatType>(x.getElementType()).getFloatSemantics();
  Lanes size = getMagnitudeBits(x);
  return (size.like(APFloat::getSmallestNormalized(format).bitcastToAPInt()) <=
          size) &
         (size <= size.like(APFloat::getLargest(format).bitcastToAPInt()));
}

/// A kernel also divides in spare lanes and padding, which hold anything. Where
/// a division would trap, the source has no meaning, so it gets 0 / 1 instead.
static void keepFromTrapping(Operation *op, MutableArrayRef<Lanes> operands) {
  if (!dividesIntegers(op))
    return;
  Lanes &dividend = operands[0];
  Lanes &divisor = operands[1];
  Lanes traps = divisor == divisor.like(0);
  if (!isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op)) {
    unsigned bits = divisor.getBits();
    traps = traps | ((divisor == divisor.like(APInt::getAllOnes(bits))) &
                     (dividend == dividend.like(APInt::getSignMask(bits))));
  }
  dividend = select(traps, dividend.like(0), dividend);
  divisor = select(traps, divisor.like(1), divisor);
}

/// The exponent of `op`, if it is a constant for which a few multiplications
/// are as accurate as the other functions.
static std::optional<APInt> findSmallExponent(math::PowFOp op) {
  APFloat exponent(0.0);
  if (matchPattern(op.getRhs(), m_ConstantFloat(&exponent)))
    for (int64_t small = -1; small <= 4; ++small)
      if (exponent.isExactlyValue(static_cast<double>(small)))
        return APInt(32, small, /*isSigned=*/true);
  return std::nullopt;
}

bool red::isInlineFunction(Operation *op) {
  auto power = dyn_cast<math::PowFOp>(op);
  return hasSupportedTypes(op) &&
         (isa<math::CosOp, math::ErfOp, math::ExpM1Op, math::ExpOp,
              math::Log1pOp, math::LogOp, math::RsqrtOp, math::SincosOp,
              math::SinOp, math::TanhOp>(op) ||
          (power && findSmallExponent(power)));
}

static Lanes expandFunction(Operation *op, Lanes x,
                            const Instructions &instructions) {
  return TypeSwitch<Operation *, Lanes>(op)
      .Case([&](math::CosOp) { return sineAndCosine(x, instructions).cosine; })
      .Case([&](math::ErfOp) { return errorFunction(x, instructions); })
      .Case([&](math::ExpM1Op) { return expMinusOne(x, instructions); })
      .Case([&](math::ExpOp) {
        auto bits = op->getAttrOfType<IntegerAttr>(kProbabilityAttrName);
        return bits ? expOfProbability(x, bits.getValue().getSExtValue(),
                                       instructions)
                    : exponential(x, instructions);
      })
      .Case([&](math::Log1pOp) { return logOfOnePlus(x); })
      .Case([&](math::LogOp) { return logarithm(x); })
      .Case([&](math::RsqrtOp) { return x.like(1) / x.apply<math::SqrtOp>(); })
      .Case([&](math::SinOp) { return sineAndCosine(x, instructions).sine; })
      .Case([&](math::TanhOp) { return hyperbolicTangent(x, instructions); })
      .Case([&](math::PowFOp power) {
        std::optional<APInt> exponent = findSmallExponent(power);
        ImplicitLocOpBuilder &builder = x.getBuilder();
        return raiseToPower(
            x,
            Lanes::constant(builder,
                            IntegerAttr::get(builder.getI32Type(), *exponent),
                            x.size()),
            exponent);
      });
}

/// The results of an op that needs no op of its own name, or else nothing.
static Fields expand(Operation *op, ArrayRef<Lanes> operands,
                     const Instructions &instructions) {
  Lanes x = operands[0];
  if (isInlineFunction(op) && op->getNumResults() == 1)
    return {expandFunction(op, x, instructions)};
  bool isSupported = hasSupportedTypes(op);
  auto getSize = [&] { return x.apply<math::AbsFOp>(); };
  return TypeSwitch<Operation *, Fields>(op)
      // Its operand was loaded as positions.
      .Case([&](PositionOp) { return Fields{x}; })
      .Case([&](arith::ExtFOp) { return isSupported ? Fields{x} : Fields(); })
      .Case([&](arith::TruncFOp narrowing) -> Fields {
        if (!isSupported)
          return {};
        std::optional<arith::RoundingMode> mode = narrowing.getRoundingmode();
        return {mode ? narrow(x, getElementTypeOrSelf(narrowing.getType()),
                              *mode, instructions)
                     : x};
      })
      .Case([&](math::IsNaNOp) { return Fields{~isNumber(x)}; })
      .Case(
          [&](math::IsInfOp) { return Fields{getSize() == x.like(HUGE_VAL)}; })
      .Case([&](math::IsFiniteOp) {
        return Fields{getSize() < x.like(HUGE_VAL)};
      })
      .Case([&](math::IsNormalOp) { return Fields{isNormal(x)}; })
      .Case([&](math::ClampFOp) {
        return Fields{x.apply<arith::MinimumFOp>(operands[2])
                          .apply<arith::MaximumFOp>(operands[1])};
      })
      .Case([&](math::SincosOp) {
        if (!isSupported)
          return Fields{x.apply<math::SinOp>(), x.apply<math::CosOp>()};
        SineAndCosine both = sineAndCosine(x, instructions);
        return Fields{both.sine, both.cosine};
      })
      .Case<math::FPowIOp, math::IPowIOp>([&](auto power) {
        APInt constant;
        bool isKnown = matchPattern(power.getRhs(), m_ConstantInt(&constant));
        return Fields{raiseToPower(
            x, operands[1], isKnown ? std::optional(constant) : std::nullopt)};
      })
      .Default(Fields());
}

/// Lanes hold an `index` as an `i64`.
static Type getLaneType(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex() ? IntegerType::get(type.getContext(), 64) : type;
}

/// The type in which `op` computes on a value of `type`.
static Type getWorkingType(Operation *op, Type type) {
  Builder builder(op);
  type = getLaneType(type);
  // These must see the very bits, or are expanded later with their own types.
  if (!isNarrowFloat(type) ||
      isa<arith::BitcastOp, math::IsNormalOp, arith::ScalingExtFOp,
          arith::ScalingTruncFOp>(op))
    return type;
  // Rounding a sum to `f32` first could change how it rounds to a narrower
  // float.
  return isa<math::FmaOp>(op) ? builder.getF64Type() : builder.getF32Type();
}

Fields red::emitOnLanes(ImplicitLocOpBuilder &builder, Operation *op,
                        Fields operands, int64_t lanes,
                        const Instructions &instructions) {
  if (operands.empty())
    return {Lanes(builder, builder.clone(*op)->getResult(0)).splat(lanes)};
  if (Type type = operands.back().getElementType();
      isa<arith::SelectOp>(op) && isNarrowFloat(type))
    return {select(operands[0], operands[1].bitcast(), operands[2].bitcast())
                .bitcast(type)};

  for (Lanes &operand : operands)
    operand =
        convert(operand, getWorkingType(op, operand.getType()), instructions);
  keepFromTrapping(op, operands);
  Fields results = expand(op, operands, instructions);
  if (results.empty()) {
    Operation *copy = builder.clone(*op);
    copy->setOperands(llvm::to_vector_of<Value>(operands));
    for (Value own : copy->getResults()) {
      own.setType(getLanesType(getWorkingType(op, own.getType()), lanes));
      results.emplace_back(builder, own);
    }
  }
  for (auto [type, own] : llvm::zip_equal(op->getResultTypes(), results))
    own = convert(own, getLaneType(type), instructions);
  return results;
}

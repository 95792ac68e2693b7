// Conversions between element types. LLVM would call a helper for each lane of
// a 16-bit float, and round twice on the way down from `f64`. It has no 8-bit
// floats.

#include "red/Combiner/Numerics.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "red/Dialect/ElementTypes.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

namespace {
/// Where a float has its fields, and what they mean.
struct Format {
  explicit Format(Type type) {
    const llvm::fltSemantics &semantics =
        cast<FloatType>(type).getFloatSemantics();
    bits = type.getIntOrFloatBitWidth();
    fractionBits = static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1;
    minExponent = APFloat::semanticsMinExponent(semantics);
    firstSpecial = static_cast<int32_t>(
        APFloat::getLargest(semantics).bitcastToAPInt().getZExtValue() + 1);
  }

  /// How many more fraction bits `f32` has.
  unsigned getShift() const { return 23 - fractionBits; }
  /// What separates the exponent bias of `f32` from this one, in place.
  int32_t getRebias() const { return (126 + minExponent) << 23; }
  /// The distance between subnormals.
  double getUnit() const { return std::ldexp(1.0, minExponent - fractionBits); }
  int32_t getMagnitudeMask() const { return (1 << (bits - 1)) - 1; }

  unsigned bits;
  int fractionBits;
  int minExponent;
  /// The bits of the infinity, or of the NaN if the format has no infinity.
  int32_t firstSpecial;
};
} // namespace

Lanes red::getMagnitudeBits(Lanes value) {
  Lanes bits = value.bitcast();
  return bits & bits.like(APInt::getSignedMaxValue(bits.getBits()));
}

Lanes red::getOrderedBits(Lanes value) {
  Lanes sign = shiftRightSigned(value.bitcast(), value.getBits() - 1);
  return (getMagnitudeBits(value) ^ sign) - sign;
}

Lanes red::hasNanBits(Lanes value) {
  Lanes magnitude = getMagnitudeBits(value);
  auto type = cast<FloatType>(value.getElementType());
  return magnitude >
         magnitude.like(
             APFloat::getInf(type.getFloatSemantics()).bitcastToAPInt());
}

/// An 8-bit float's fields fit into those of an `f16`, which then lacks only a
/// power of two.
static Lanes widenThroughHalf(Lanes narrow) {
  Builder &builder = narrow.getBuilder();
  Format own(narrow.getElementType());
  Format half(builder.getF16Type());
  unsigned shift = half.fractionBits - own.fractionBits;
  Lanes bits = narrow.bitcast().cast<arith::ExtSIOp>(builder.getI16Type())
               << shift;
  if (own.firstSpecial << shift != half.firstSpecial) {
    Lanes magnitude = bits & bits.like(own.getMagnitudeMask() << shift);
    bits = select(magnitude < bits.like(own.firstSpecial << shift),
                  magnitude | (bits & bits.like(APInt::getSignMask(16))),
                  bits | bits.like(half.firstSpecial));
  }
  Lanes wide = bits.bitcast(builder.getF16Type())
                   .cast<arith::ExtFOp>(builder.getF32Type());
  if (own.minExponent == half.minExponent)
    return wide;
  return wide * wide.like(std::ldexp(1.0, own.minExponent - half.minExponent));
}

/// A narrow float as an `f32`.
static Lanes widen(Lanes narrow, const Instructions &instructions) {
  Builder &builder = narrow.getBuilder();
  Type f32 = builder.getF32Type();
  Format format(narrow.getElementType());
  if (narrow.getElementType().isF16() && instructions.halfConversion)
    return narrow.cast<arith::ExtFOp>(f32);
  if (format.bits == 8 && instructions.halfConversion)
    return widenThroughHalf(narrow);
  // AVX-512 puts zeros between the lanes in one instruction.
  if (format.getRebias() == 0 && narrow.size() >= 16 &&
      instructions.byteSumLanes == 64) {
    Lanes halves = narrow.bitcast();
    int64_t lanes = halves.size();
    return halves
        .shuffle(halves.like(0), 2 * lanes,
                 [&](int64_t i) { return i % 2 == 0 ? lanes : i / 2; })
        .regroup(f32);
  }
  Lanes bits = narrow.bitcast().cast<arith::ExtUIOp>(builder.getI32Type());
  if (format.getRebias() == 0)
    return (bits << format.getShift()).bitcast(f32);

  Lanes magnitude = bits & bits.like(format.getMagnitudeMask());
  Lanes normal =
      (magnitude << format.getShift()) + bits.like(format.getRebias());
  Lanes units = magnitude.cast<arith::SIToFPOp>(f32);
  Lanes subnormal = (units * units.like(format.getUnit())).bitcast();
  Lanes result = select(magnitude < bits.like(1 << format.fractionBits),
                        subnormal, normal);
  result = select(magnitude < bits.like(format.firstSpecial), result,
                  normal | units.like(HUGE_VAL).bitcast());
  return (result | ((bits ^ magnitude) << (32 - format.bits))).bitcast(f32);
}

/// Drops the low `count` bits, rounding to nearest even.
static Lanes shiftRounding(Lanes bits, unsigned count) {
  Lanes isOdd = (bits >> count) & bits.like(1);
  return (bits + bits.like((1 << (count - 1)) - 1) + isOdd) >> count;
}

/// An `f32` as a narrow float.
static Lanes narrow(Lanes value, Type type, const Instructions &instructions) {
  if ((type.isF16() && instructions.halfConversion) ||
      (type.isBF16() && instructions.bfloatRounding))
    return value.cast<arith::TruncFOp>(type);
  Format format(type);
  Lanes bits = value.bitcast();
  Lanes result;
  if (format.getRebias() == 0) {
    result = shiftRounding(bits, format.getShift());
  } else {
    Lanes magnitude = getMagnitudeBits(value);
    Lanes normal =
        plainMin(shiftRounding(magnitude - bits.like(format.getRebias()),
                               format.getShift()),
                 bits.like(format.firstSpecial));
    // Next to the anchor, an `f32` is as coarse as the narrow subnormals are.
    Lanes size = value.apply<math::AbsFOp>();
    Lanes anchor = value.like(format.getUnit() * 0x1p23);
    Lanes subnormal = (size + anchor).bitcast() - anchor.bitcast();
    result = select(size < value.like(std::ldexp(1.0, format.minExponent)),
                    subnormal, normal) |
             ((bits ^ magnitude) >> (32 - format.bits));
  }
  Lanes nan = bits.like(format.getMagnitudeMask());
  // `topk` gives 8-bit elements back by way of `f32`, and a NaN should keep its
  // bits.
  if (format.bits == 8)
    nan = ((bits >> format.getShift()) & nan) |
          ((bits >> 24) & bits.like(0x80)) |
          bits.like(format.firstSpecial | 1 << (format.fractionBits - 1));
  return select(isNumber(value), result, nan)
      .cast<arith::TruncIOp>(value.getBuilder().getIntegerType(format.bits))
      .bitcast(type);
}

/// `f64` to `f32`, with the last bit set if anything was lost. Rounding that
/// again to a narrow float is the same as rounding once.
static Lanes narrowToOdd(Lanes value) {
  Type f32 = value.getBuilder().getF32Type();
  Lanes nearest = value.cast<arith::TruncFOp>(f32);
  Lanes got =
      nearest.cast<arith::ExtFOp>(value.getElementType()).apply<math::AbsFOp>();
  Lanes wanted = value.apply<math::AbsFOp>();
  Lanes bits = nearest.bitcast();
  Lanes one = bits.like(1);
  bits = select(got > wanted, (bits - one) | one,
                select(got < wanted, bits | one, bits));
  return bits.bitcast(f32);
}

Lanes red::convert(Lanes value, Type element, const Instructions &instructions,
                   bool isUnsigned) {
  if (value.getElementType() == element)
    return value;
  Builder &builder = value.getBuilder();
  unsigned bits = element.getIntOrFloatBitWidth();
  if (element.isInteger()) {
    if (bits < value.getBits())
      return value.cast<arith::TruncIOp>(element);
    return isUnsigned ? value.cast<arith::ExtUIOp>(element)
                      : value.cast<arith::ExtSIOp>(element);
  }

  if (!value.isFloat()) {
    // Every CPU converts signed 32-bit integers quickly.
    bool isNarrow = value.getBits() < 32;
    if (isNarrow)
      value = convert(value, builder.getI32Type(), instructions, isUnsigned);
    Type wide = isNarrowFloat(element) ? builder.getF32Type() : element;
    value = isUnsigned && !isNarrow ? value.cast<arith::UIToFPOp>(wide)
                                    : value.cast<arith::SIToFPOp>(wide);
  } else if (isNarrowFloat(value.getElementType())) {
    value = widen(value, instructions);
  }
  if (isNarrowFloat(element))
    return narrow(value.getElementType().isF64() ? narrowToOdd(value) : value,
                  element, instructions);
  return bits < value.getBits() ? value.cast<arith::TruncFOp>(element)
                                : value.cast<arith::ExtFOp>(element);
}

Lanes red::sumEightBytes(Lanes bytes) {
  ImplicitLocOpBuilder &builder = bytes.getBuilder();
  StringRef name = "llvm.x86.avx512.psad.bw.512";
  if (bytes.size() < 64)
    name =
        bytes.size() == 32 ? "llvm.x86.avx2.psad.bw" : "llvm.x86.sse2.psad.bw";
  auto call = LLVM::CallIntrinsicOp::create(
      builder, VectorType::get(bytes.size() / 8, builder.getI64Type()),
      builder.getStringAttr(name), ValueRange{bytes, bytes.like(0)});
  return Lanes(builder, call.getResult(0));
}

Lanes red::sumSquaresOfPairs(Lanes words, const Instructions &instructions) {
  ImplicitLocOpBuilder &builder = words.getBuilder();
  int64_t lanes = std::min(words.size(), instructions.byteSumLanes / 2);
  StringRef name = "llvm.x86.avx512.pmaddw.d.512";
  if (lanes < 32)
    name = lanes == 16 ? "llvm.x86.avx2.pmadd.wd" : "llvm.x86.sse2.pmadd.wd";
  SmallVector<Lanes> parts;
  for (int64_t first = 0; first < words.size(); first += lanes) {
    Value part = words.slice(first, lanes);
    auto call = LLVM::CallIntrinsicOp::create(
        builder, VectorType::get(lanes / 2, builder.getI32Type()),
        builder.getStringAttr(name), ValueRange{part, part});
    parts.emplace_back(builder, call.getResult(0));
  }
  return concatenate(parts);
}

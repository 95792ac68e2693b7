// Conversions between element types. LLVM would call a helper for each lane of
// a half, and round twice on the way down from `f64`.

#include "red/Combiner/Numerics.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::red;

/// What separates the exponent bias of `f32` from that of `f16`, in place.
static constexpr int32_t kHalfRebias = (127 - 15) << 23;
/// `f32` has this many more fraction bits than `f16`.
static constexpr unsigned kHalfShift = 13;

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

static Lanes widenHalf(Lanes half, const Instructions &instructions) {
  Builder &builder = half.getBuilder();
  Type f32 = builder.getF32Type();
  if (half.getElementType().isF16() && instructions.halfConversion)
    return half.cast<arith::ExtFOp>(f32);
  Lanes bits = half.bitcast().cast<arith::ExtUIOp>(builder.getI32Type());
  if (half.getElementType().isBF16())
    return (bits << 16).bitcast(f32);

  Lanes magnitude = bits & bits.like(0x7fff);
  Lanes normal = (magnitude << kHalfShift) + bits.like(kHalfRebias);
  Lanes units = magnitude.cast<arith::SIToFPOp>(f32);
  Lanes subnormal = (units * units.like(0x1p-24)).bitcast();
  Lanes result = select(magnitude < bits.like(0x0400), subnormal, normal);
  result = select(magnitude < bits.like(0x7c00), result,
                  normal + bits.like(kHalfRebias));
  return (result | ((bits ^ magnitude) << 16)).bitcast(f32);
}

/// Drops the low `count` bits, rounding to nearest even.
static Lanes shiftRounding(Lanes bits, unsigned count) {
  Lanes isOdd = (bits >> count) & bits.like(1);
  return (bits + bits.like((1 << (count - 1)) - 1) + isOdd) >> count;
}

static Lanes narrowToHalf(Lanes value, Type half,
                          const Instructions &instructions) {
  if (half.isF16() && instructions.halfConversion)
    return value.cast<arith::TruncFOp>(half);
  Lanes bits = value.bitcast();
  Lanes result;
  if (half.isBF16()) {
    result = shiftRounding(bits, 16);
  } else {
    Lanes magnitude = getMagnitudeBits(value);
    Lanes normal =
        plainMin(shiftRounding(magnitude - bits.like(kHalfRebias), kHalfShift),
                 bits.like(0x7c00));
    // Next to 0.5, floats are as far apart as subnormal halves are.
    Lanes size = value.apply<math::AbsFOp>();
    Lanes anchor = value.like(0.5);
    Lanes subnormal = (size + anchor).bitcast() - anchor.bitcast();
    result = select(size < value.like(0x1p-14), subnormal, normal) |
             ((bits ^ magnitude) >> 16);
  }
  return select(isNumber(value), result, bits.like(0x7fff))
      .cast<arith::TruncIOp>(value.getBuilder().getI16Type())
      .bitcast(half);
}

/// `f64` to `f32`, with the last bit set if anything was lost. Rounding that
/// again to a half is the same as rounding once.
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
    Type wide = bits == 16 ? builder.getF32Type() : element;
    value = isUnsigned && !isNarrow ? value.cast<arith::UIToFPOp>(wide)
                                    : value.cast<arith::SIToFPOp>(wide);
  } else if (value.getBits() == 16) {
    value = widenHalf(value, instructions);
  }
  if (bits == 16)
    return narrowToHalf(value.getBits() == 64 ? narrowToOdd(value) : value,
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

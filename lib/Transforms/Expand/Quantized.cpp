// Quantized reductions: an exact one of the stored integers, and an epilogue.
//
// The epilogue works in `f64`, which holds every total. With equal scales only
// a mean's division rounds, and that cannot move a quotient onto a half or off
// one.

#include "Expand.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

using Quantized = quant::UniformQuantizedType;

static Type getStored(Quantized type) {
  return IntegerType::get(type.getContext(),
                          type.getStorageTypeIntegralWidth());
}

/// The same bits with another element type.
static Value retype(OpBuilder &builder, Location loc, Value value,
                    Type element) {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  if (getElementTypeOrSelf(value) == element)
    return value;
  return builder.createOrFold<quant::StorageCastOp>(
      loc, shaped ? shaped.clone(element) : element, value);
}

static Lanes toReal(Lanes integer, bool isSigned) {
  Builder &builder = integer.getBuilder();
  Type f64 = builder.getF64Type();
  // Every CPU converts signed 32-bit integers quickly.
  if (Type i32 = builder.getI32Type(); integer.getBits() < 32)
    return (isSigned ? integer.cast<arith::ExtSIOp>(i32)
                     : integer.cast<arith::ExtUIOp>(i32))
        .cast<arith::SIToFPOp>(f64);
  return isSigned ? integer.cast<arith::SIToFPOp>(f64)
                  : integer.cast<arith::UIToFPOp>(f64);
}

/// For a magnitude below 2^51. Few CPUs convert a vector of `i64`.
static Lanes smallToReal(Lanes integer) {
  ImplicitLocOpBuilder &builder = integer.getBuilder();
  Lanes anchor = Lanes::number(builder, builder.getF64Type(), 1, 0x1.8p52);
  return (integer + anchor.bitcast()).bitcast(builder.getF64Type()) - anchor;
}

namespace {
/// Converts between stored integers and *steps*: real numbers over a scale.
class Converter {
public:
  /// `makeNumber` gives a parameter of a type as an `f64`.
  explicit Converter(function_ref<Lanes(double)> makeNumber)
      : makeNumber(makeNumber) {}

  Lanes load(Lanes stored, Quantized type) const {
    return toReal(stored, type.isSigned()) - makeNumber(type.getZeroPoint());
  }

  /// `steps` of `scale` as a float, or stored as a quantized `type`.
  Lanes express(Lanes steps, double scale, Type type) const {
    auto quantized = dyn_cast<Quantized>(type);
    if (!quantized)
      return convertFloat(steps * makeNumber(scale), type);
    return store(steps * makeNumber(scale / quantized.getScale()), quantized);
  }

  Lanes store(Lanes steps, Quantized type) const {
    auto zeroPoint = static_cast<double>(type.getZeroPoint());
    double lowest = type.getStorageTypeMin() - zeroPoint;
    double highest = type.getStorageTypeMax() - zeroPoint;
    Lanes zero = steps.like(0);
    steps = select(isNumber(steps), steps, zero);
    // The conversion truncates, so halves go away from zero.
    steps = steps + select(steps < zero, steps.like(-0.5), steps.like(0.5));
    steps = plainMin(plainMax(steps, makeNumber(lowest)), makeNumber(highest));
    bool isSmall = std::max({-lowest, highest, std::abs(zeroPoint)}) < 0x1p31;
    Type integer = steps.getBuilder().getIntegerType(isSmall ? 32 : 64);
    return (steps.cast<arith::FPToSIOp>(integer) +
            makeNumber(zeroPoint).cast<arith::FPToSIOp>(integer))
        .cast<arith::TruncIOp>(getStored(type));
  }

private:
  function_ref<Lanes(double)> makeNumber;
};
} // namespace

/// The total of a slice's stored integers and their number, both as `f64`.
static std::pair<Lanes, Lanes> addUp(Draft &draft, const Slices &slices,
                                     Lanes stored, bool isSigned) {
  ImplicitLocOpBuilder &builder = draft.getBuilder();
  Index elements = 1;
  for (int64_t dim : slices.reducedDims)
    elements = elements * Index(nullptr, slices.extents[dim]);
  bool isShort = (elements < int64_t{1} << (31 - stored.getBits())).isTrue();
  ValueRange sum = draft.combine(stored, Kind::SumAndCount,
                                 builder.getIntegerType(isShort ? 32 : 64),
                                 NanPolicy::Propagate, !isSigned);
  Lanes total(builder, sum[0]);
  // No machine can read the 2^43 bytes that `smallToReal` would get wrong.
  return {!isShort && stored.getBits() == 8 ? smallToReal(total)
                                            : toReal(total, /*isSigned=*/true),
          Lanes(builder, sum[1])};
}

/// The result of a slice, given its smallest or largest stored integer, or else
/// the total of them and their `count` as `f64`.
static Lanes rescale(RewriterBase &rewriter, Draft &draft, Kind kind,
                     Quantized input, Type result, Lanes found, Lanes count) {
  ImplicitLocOpBuilder &builder = draft.getBuilder();
  // As operands, so that one kernel serves all scales and zero points.
  auto makeNumber = [&](double number) {
    return Lanes(builder, draft.pass(arith::ConstantOp::create(
                              rewriter, builder.getLoc(),
                              rewriter.getF64FloatAttr(number))));
  };
  Converter converter(makeNumber);
  if (describe(kind).isExtreme()) {
    if (result == input && !input.hasStorageTypeBounds())
      return found;
    return converter.express(converter.load(found, input), input.getScale(),
                             result);
  }
  Lanes steps = found - count * makeNumber(input.getZeroPoint());
  return converter.express(kind == Kind::Mean ? steps / count : steps,
                           input.getScale(), result);
}

void red::expandQuantized(RewriterBase &rewriter, ReduceOp op) {
  Location loc = op.getLoc();
  auto input = cast<Quantized>(getElementTypeOrSelf(op.getInput()));
  Type result = op.getType().getElementType();
  Slices slices(rewriter, op, op.getReducedAxes(), op.getKeepdim());
  Draft draft = slices.draftReduction();
  ImplicitLocOpBuilder &builder = draft.getBuilder();
  Lanes stored(builder, draft.read(retype(rewriter, loc, op.getInput(),
                                          getStored(input)),
                                   slices.whole, /*isLate=*/false));
  Lanes found;
  Lanes count;
  if (describe(op.getKind()).isExtreme())
    found = Lanes(builder,
                  draft.combine(stored, op.getKind(), stored.getType(),
                                NanPolicy::Propagate, !input.isSigned())[0]);
  else
    std::tie(found, count) = addUp(draft, slices, stored, input.isSigned());
  slices.writeResult(draft, rescale(rewriter, draft, op.getKind(), input,
                                    result, found, count));
  replaceRefined(rewriter, op,
                 retype(rewriter, loc, draft.build().getResult(0), result));
}

void red::expandQuantized(RewriterBase &rewriter, FinishOp op) {
  Type result = getElementTypeOrSelf(op.getResult(0));
  FieldMap map(rewriter, op, op.getFields()[1]);
  Fields state = map.read(op.getFields());
  if (!describe(op.getKind()).isExtreme())
    state = {toReal(state[0], /*isSigned=*/true),
             toReal(state[1], /*isSigned=*/true)};
  map.write(rescale(rewriter, map.draft, op.getKind(),
                    cast<Quantized>(op.getQuantizedAttr().getValue()), result,
                    state[1], state[0]));
  replaceStateOp(
      rewriter, op,
      retype(rewriter, op.getLoc(), map.draft.build().getResult(0), result));
}

LogicalResult red::expandQuantizedCast(RewriterBase &rewriter, Operation *op) {
  Location loc = op->getLoc();
  Value value = op->getOperand(0);
  Type result = getElementTypeOrSelf(op->getResult(0));
  bool quantizes = isa<quant::QuantizeCastOp>(op);
  auto type =
      dyn_cast<Quantized>(quantizes ? result : getElementTypeOrSelf(value));
  if (!type || !isSupportedElementType(getStored(type)) ||
      !isSupportedElementType(type.getExpressedType()) ||
      isa<UnrankedTensorType>(value.getType()))
    return op->emitOpError(
               "expected a scalar or a ranked tensor, with per-tensor and not "
               "per-axis quantization to whole bytes; found ")
           << value.getType() << " to " << op->getResult(0).getType();

  auto emit = [&](ImplicitLocOpBuilder &builder, Value element) -> Value {
    auto makeNumber = [&](double number) {
      return Lanes::number(builder, builder.getF64Type(), 1, number);
    };
    Converter converter(makeNumber);
    Lanes x(builder, element);
    if (quantizes)
      return converter.store(convertFloat(x, builder.getF64Type()) /
                                 makeNumber(type.getScale()),
                             type);
    return converter.express(converter.load(x, type), type.getScale(), result);
  };
  ImplicitLocOpBuilder builder(loc, op);
  if (!quantizes)
    value = retype(builder, loc, value, getStored(type));
  if (auto tensor = dyn_cast<RankedTensorType>(value.getType())) {
    Slices slices(rewriter, op, llvm::SmallBitVector(tensor.getRank()),
                  /*keepdim=*/false);
    Draft draft = slices.draftMap();
    slices.writeWhole(draft,
                      emit(draft.getBuilder(),
                           draft.read(value, slices.whole, /*isLate=*/true)));
    replaceRefined(rewriter, op,
                   retype(builder, loc, draft.build().getResult(0), result));
  } else {
    rewriter.replaceOp(op, retype(builder, loc, emit(builder, value), result));
  }
  return success();
}

#include "Constraints.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "red/Runtime/Entry.h"

using namespace mlir;
using namespace mlir::red;

using red_abi::kMaxRank;

FailureOr<llvm::SmallBitVector> red::resolveAxes(ErrorFn error, int64_t rank,
                                                 Axes axes) {
  llvm::SmallBitVector reduced(rank, !axes);
  for (int64_t axis : axes.value_or(ArrayRef<int64_t>())) {
    if (rank == 0)
      return error() << "expected no axis for an input of rank 0, found "
                     << axis;
    if (axis < -rank || axis >= rank)
      return error() << "expected an axis from " << -rank << " to " << rank - 1
                     << ", found " << axis;
    int64_t position = axis < 0 ? axis + rank : axis;
    if (reduced[position])
      return error() << "expected each axis once, found axis " << position
                     << " twice";
    reduced.set(position);
  }
  return reduced;
}

static LogicalResult verifyTensor(Operation *op, RankedTensorType type) {
  if (type.getRank() > kMaxRank)
    return op->emitOpError("expected a rank of at most ")
           << kMaxRank << ", found " << type.getRank();
  if (type.getEncoding())
    return op->emitOpError("expected a tensor without an encoding, found ")
           << type;
  int64_t elements = 1;
  for (int64_t extent : type.getShape())
    if (extent > 0 && llvm::MulOverflow(elements, extent, elements))
      return op->emitOpError("expected fewer than 2^63 elements, found ")
             << type;
  return success();
}

LogicalResult red::verifyTensors(Operation *op, bool hasAxis, Value axes) {
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (auto tensor = dyn_cast<RankedTensorType>(type);
          tensor && failed(verifyTensor(op, tensor)))
        return failure();
  if (!axes)
    return success();
  if (hasAxis)
    return op->emitOpError(
        "expected axes as an attribute or as an operand, found both");
  auto type = cast<RankedTensorType>(axes.getType());
  if (type.getRank() > 1 || !type.getElementType().isIntOrIndex() ||
      type.getElementType().isInteger(1))
    return op->emitOpError(
               "expected integers of rank 0 or 1 as the axes, found ")
           << type;
  return success();
}

LogicalResult red::verifyResultShape(ErrorFn error, RankedTensorType found,
                                     ArrayRef<int64_t> expected) {
  if (llvm::equal(found.getShape(), expected,
                  [](int64_t extent, int64_t wanted) {
                    return extent == wanted || ShapedType::isDynamic(extent);
                  }))
    return success();
  return error() << "expected the result type " << found.clone(expected)
                 << ", found " << found;
}

LogicalResult red::verifyLastPosition(ErrorFn error, int64_t elements,
                                      Type position) {
  if (elements - 1 <=
      llvm::maxIntN(getCombinerType(position).getIntOrFloatBitWidth()))
    return success();
  return error() << "expected a result that holds the last position, "
                 << elements - 1 << ", as a signed number; found " << position;
}

static LogicalResult verifyQuantizedType(Operation *op, Type type,
                                         StringRef role, unsigned mostBits) {
  if (isa<quant::UniformQuantizedPerAxisType,
          quant::UniformQuantizedSubChannelType>(type))
    return op->emitOpError("expected per-tensor quantization of the ")
           << role << ", found "
           << (isa<quant::UniformQuantizedPerAxisType>(type) ? "per-axis"
                                                             : "sub-channel")
           << " quantization: " << type;
  auto uniform = dyn_cast<quant::UniformQuantizedType>(type);
  if (!uniform)
    return op->emitOpError("expected !quant.uniform for the ")
           << role << ", found " << type;
  Type storage = uniform.getStorageType();
  unsigned bits = storage.getIntOrFloatBitWidth();
  if (!storage.isInteger() || bits < 8 || bits > mostBits ||
      !llvm::isPowerOf2_32(bits))
    return op->emitOpError("expected integers of 8 to ")
           << mostBits << " bits, a power of two, to store the " << role
           << "; found " << type;
  if (uniform.getZeroPoint() < std::numeric_limits<int32_t>::min() ||
      uniform.getZeroPoint() > std::numeric_limits<uint32_t>::max())
    return op->emitOpError("expected a zero point of at most 32 bits, found ")
           << type;
  return success();
}

LogicalResult red::verifyQuantizedTypes(Operation *op, Kind kind, Type input,
                                        Type result) {
  if (!describe(kind).takesQuantized())
    return op->emitOpError(
               "expected min, max, sum or mean for a quantized input, found ")
           << stringifyKind(kind);
  if (failed(verifyQuantizedType(op, input, "input", 16)))
    return failure();
  if (isa<quant::QuantizedType>(result)) {
    if (failed(verifyQuantizedType(op, result, "result", 32)))
      return failure();
  } else if (!result.isFloat() || !isSupportedElementType(result)) {
    return op->emitOpError("expected a quantized or float result for a "
                           "quantized input, found ")
           << result;
  }
  return success();
}

LogicalResult red::verifyQuantized(ReduceOp op) {
  if (failed(verifyQuantizedTypes(op, op.getKind(),
                                  op.getInput().getType().getElementType(),
                                  op.getType().getElementType())))
    return failure();
  if (op.getIsUnsigned())
    return op.emitOpError(
        "expected no `unsigned` for a quantized input, whose type has a sign");
  if (op.getAcc() && !op.getAcc()->isSignlessInteger(64))
    return op.emitOpError(
               "expected `acc` to be i64 for a quantized input, found ")
           << *op.getAcc();
  if (op.getCorrection())
    return op.emitOpError("expected var or std for `correction`, found ")
           << stringifyKind(op.getKind());
  return success();
}

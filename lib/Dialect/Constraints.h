// What the verifiers of the public ops share. (Cn) cites a constraint in
// RedOps.td.

#ifndef RED_LIB_DIALECT_CONSTRAINTS_H
#define RED_LIB_DIALECT_CONSTRAINTS_H

#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// For a check whose failure is not to be reported.
inline auto silently(MLIRContext *context) {
  return [context] {
    InFlightDiagnostic error = emitError(UnknownLoc::get(context));
    error.abandon();
    return error;
  };
}

inline RankedTensorType getFirstType(Operation *op) {
  return cast<RankedTensorType>(op->getOperand(0).getType());
}

/// (C2)
FailureOr<llvm::SmallBitVector> resolveAxes(ErrorFn error, int64_t rank,
                                            Axes axes);

/// (C2) and (C17), for the first operand of `op`.
LogicalResult verifyOneAxis(Operation *op, Axes axes);

/// (C1) and (C12)
LogicalResult verifyTensors(Operation *op, bool hasAxis, Value axes);

/// That `found` has the `expected` shape, or leaves some of it dynamic.
LogicalResult verifyResultShape(ErrorFn error, RankedTensorType found,
                                ArrayRef<int64_t> expected);

/// (C4). `role` names the type in a message, as in "input".
LogicalResult verifyElementType(ErrorFn error, Type type, StringRef role);

/// (C9), as far as it is about `unsigned`.
LogicalResult verifySignedness(ErrorFn error, Type input, bool isUnsigned);

/// (C10), as far as it is about types. `purpose` names the op in a message.
LogicalResult verifyPositionType(ErrorFn error, StringRef purpose, Type input,
                                 Type position);

/// (C10), for slices of at least so many elements.
LogicalResult verifyLastPosition(ErrorFn error, int64_t elements,
                                 Type position);

/// (C13), and the part of it that is about the kind and the element types.
LogicalResult verifyQuantized(ReduceOp op);
LogicalResult verifyQuantizedTypes(Operation *op, Kind kind, Type input,
                                   Type result);

/// The combiner whose state holds values of the type `field`. Null, after an
/// error, if the types do not go together.
CombinerAttr getStateCombiner(ErrorFn error, Kind kind, Type input, Type field,
                              bool isUnsigned, NanPolicy nan, Tie tie,
                              bool isPartial = true);

/// (C30), as far as it is about the number of inputs.
LogicalResult verifyFieldCount(Operation *op);
/// (C30) and (C31), for an op whose results should have this `shape`.
LogicalResult verifyFields(Operation *op, ArrayRef<int64_t> shape);

/// (C19), for the first operand and the first result of `op`.
LogicalResult verifyValuesOfInput(Operation *op);
/// (C1), and (C4) and (C9) for the first operand of `op`.
LogicalResult verifyOrderedInput(Operation *op, bool isUnsigned);
/// (C47)
LogicalResult verifyFractions(Operation *op, RankedTensorType q);

/// What every public op checks. Axes that are an operand are checked once they
/// are known.
template <typename Op>
LogicalResult verifyPublicOp(Op op, function_ref<LogicalResult()> verifyTypes) {
  return failure(
      failed(verifyTensors(op, op.getAxis().has_value(), op.getAxes())) ||
      failed(verifyTypes()) ||
      (!op.getAxes() &&
       failed(op.verifyAxes([&] { return op.emitOpError(); }, op.getAxis()))));
}

} // namespace mlir::red

#endif // RED_LIB_DIALECT_CONSTRAINTS_H

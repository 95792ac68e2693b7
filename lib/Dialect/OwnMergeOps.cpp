// Shapes and verifiers of the ops that hold a user's merge: `red.reduce_with`,
// `red.scan_with`, `red.window_with`, and the `red.combine_with` that they
// become. (Cn) cites a constraint in RedOps.td.

#include "Constraints.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

static bool canTrap(Operation *op) {
  if (!dividesIntegers(op))
    return false;
  APInt divisor;
  bool isSigned = !isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op);
  return !matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) ||
         divisor.isZero() || (isSigned && divisor.isAllOnes());
}

StringRef red::findFlawInMerge(Operation *op) {
  if (!isMemoryEffectFree(op))
    return "has side effects";
  if (!isLaneWise(op))
    return "is no elementwise op on integers or floats";
  if (canTrap(op))
    return "can trap unless its divisor is a constant other than 0 and, if "
           "signed, -1";
  return {};
}

/// (C4) and (C30) to (C32), as far as they are about the merge of states with
/// these `fields`.
template <typename Op>
static LogicalResult verifyMerge(Op op, TypeRange fields) {
  auto error = [&] { return op.emitOpError(); };
  for (Type field : fields)
    if (failed(verifyElementType(error, field, "input")))
      return failure();
  auto isConstantOf = [](Attribute constant, Type field) {
    return isa<IntegerAttr, FloatAttr>(constant) &&
           cast<TypedAttr>(constant).getType() == field;
  };
  if (ArrayAttr identity = op.getIdentityAttr();
      identity && !llvm::equal(identity, fields, isConstantOf))
    return error() << "expected an `identity` with constants of " << fields
                   << ", found " << identity;

  Block &body = *op.getBody();
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield)
    return error() << "expected a merge that ends in red.yield, found '"
                   << body.back().getName() << "'";
  SmallVector<Type> both(fields);
  llvm::append_range(both, fields);
  Builder builder(op.getContext());
  Type expected = builder.getFunctionType(both, fields);
  Type found =
      builder.getFunctionType(body.getArgumentTypes(), yield.getOperandTypes());
  if (found != expected)
    return error() << "expected a merge of type " << expected << ", found "
                   << found;
  for (Operation &inner : body.without_terminator())
    if (StringRef flaw = findFlawInMerge(&inner); !flaw.empty())
      return inner.emitError("expected a merge of plain arithmetic, found '")
             << inner.getName() << "', which " << flaw;
  return success();
}

LogicalResult red::verifyFieldCount(Operation *op) {
  if (op->getNumOperands() == 0 || op->getNumOperands() > kMostFields)
    return op->emitOpError("expected 1 to ")
           << kMostFields << " inputs, found " << op->getNumOperands();
  return success();
}

LogicalResult red::verifyFields(Operation *op, ArrayRef<int64_t> shape) {
  auto error = [&] { return op->emitOpError(); };
  if (failed(verifyCompatibleShapes(op->getOperandTypes())))
    return error() << "expected inputs of one shape, found "
                   << op->getOperandTypes();
  if (op->getNumResults() != op->getNumOperands())
    return error() << "expected a result for each of the "
                   << op->getNumOperands() << " inputs, found "
                   << op->getNumResults();
  for (auto [input, result] :
       llvm::zip_equal(op->getOperands(), op->getResults())) {
    auto type = cast<RankedTensorType>(result.getType());
    if (Type field = getElementTypeOrSelf(input);
        type.getElementType() != field)
      return error() << "expected a result with its input's element type, "
                     << field << ", found " << type;
    if (failed(verifyResultShape(error, type, shape)))
      return failure();
  }
  return success();
}

static SmallVector<Type> getFieldTypes(Operation *op) {
  return llvm::map_to_vector(op->getOperands(), [](Value input) {
    return getElementTypeOrSelf(input);
  });
}

//===----------------------------------------------------------------------===//
// ReduceWithOp
//===----------------------------------------------------------------------===//

llvm::SmallBitVector ReduceWithOp::getReducedAxes() {
  return *resolveAxes(silently(getContext()), getFirstType(*this).getRank(),
                      getAxis());
}

LogicalResult ReduceWithOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  reifiedReturnShapes.append(
      getNumResults(),
      getResultExtents<OpFoldResult>(
          tensor::getMixedSizes(builder, getLoc(), getInputs().front()),
          getReducedAxes(), getKeepdim(), builder.getIndexAttr(1)));
  return success();
}

LogicalResult ReduceWithOp::verify() {
  auto error = [&] { return emitOpError(); };
  if (failed(verifyFieldCount(*this)) ||
      failed(verifyTensors(*this, /*hasAxis=*/true, nullptr)) ||
      failed(resolveAxes(error, getFirstType(*this).getRank(), getAxis())))
    return failure();
  return verifyFields(
      *this, getResultExtents<int64_t>(getFirstType(*this).getShape(),
                                       getReducedAxes(), getKeepdim(), 1));
}

LogicalResult ReduceWithOp::verifyRegions() {
  return verifyMerge(*this, getFieldTypes(*this));
}

//===----------------------------------------------------------------------===//
// ScanWithOp
//===----------------------------------------------------------------------===//

LogicalResult ScanWithOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  reifiedReturnShapes.append(
      getNumResults(),
      tensor::getMixedSizes(builder, getLoc(), getInputs().front()));
  return success();
}

LogicalResult ScanWithOp::verify() {
  if (getExclusive() != getIdentity().has_value()) // (C36)
    return emitOpError("expected `exclusive` and `identity` together, found "
                       "only one of them");
  return failure(failed(verifyFieldCount(*this)) ||
                 failed(verifyTensors(*this, /*hasAxis=*/true, nullptr)) ||
                 failed(verifyOneAxis(*this, getAxis())) ||
                 failed(verifyFields(*this, getFirstType(*this).getShape())));
}

LogicalResult ScanWithOp::verifyRegions() {
  return verifyMerge(*this, getFieldTypes(*this));
}

/// WindowOps.cpp has the rest of this op.
LogicalResult WindowWithOp::verifyRegions() {
  return verifyMerge(*this, getFieldTypes(*this));
}

//===----------------------------------------------------------------------===//
// CombineWithOp
//===----------------------------------------------------------------------===//

LogicalResult CombineWithOp::verifyRegions() {
  return failure(failed(verifyFieldCount(*this)) ||
                 failed(verifyMerge(*this, getOperandTypes())));
}

StringRef CombineWithOp::getKindName() { return "merge"; }

/// Even a merge of integers may settle ties by the order of its operands.
bool CombineWithOp::isExact() { return false; }

bool CombineWithOp::isCommutative() { return getCommutative(); }

bool CombineWithOp::findsPosition() { return false; }

SmallVector<Type> CombineWithOp::getAccumulatorTypes() {
  return llvm::to_vector(getOperandTypes());
}

#include "ForeignOp.h"

#include "Conversion/LinalgToRed/Bodies.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

LogicalResult red::expected(Operation *op, const Twine &what) {
  return op->emitOpError("expected " + what);
}

FailureOr<SmallVector<Tensor>> red::getTensors(Operation *op, size_t fewest,
                                               size_t most) {
  if (op->getNumOperands() < fewest || op->getNumOperands() > most)
    return expected(op, Twine(fewest) +
                            (most > fewest ? " to " + Twine(most) : "") +
                            " operands, found " + Twine(op->getNumOperands()));
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (!isa<RankedTensorType>(value.getType()))
      return op->emitOpError("expected ranked tensors, found ")
             << value.getType();
  return llvm::map_to_vector(op->getOperands(), llvm::CastTo<Tensor>);
}

FailureOr<int64_t> red::getDimension(Operation *op, Tensor tensor) {
  int64_t rank = tensor.getType().getRank();
  auto given = op->getAttrOfType<IntegerAttr>("dimension");
  int64_t axis = given ? given.getValue().trySExtValue().value_or(rank) : -1;
  if (axis < -rank || axis >= rank)
    return expected(op, "a dimension below the rank " + Twine(rank));
  return axis < 0 ? axis + rank : axis;
}

FailureOr<Block *> red::getScalarBody(Operation *op, TypeRange arguments,
                                      Type result) {
  auto holds = [](Type given, Type scalar) {
    return given == scalar || given == RankedTensorType::get({}, scalar);
  };
  Block *body = op->getNumRegions() == 1 && op->getRegion(0).hasOneBlock()
                    ? &op->getRegion(0).front()
                    : nullptr;
  if (!body || body->empty() ||
      !llvm::equal(body->getArgumentTypes(), arguments, holds) ||
      !llvm::equal(body->back().getOperandTypes(), ArrayRef(result), holds))
    return op->emitOpError("expected a region of the type ")
           << FunctionType::get(op->getContext(), arguments, result);

  IRRewriter rewriter(op->getContext());
  rewriter.setInsertionPointToStart(body);
  for (auto [argument, type] : llvm::zip(body->getArguments(), arguments))
    if (argument.getType() != type) {
      Value wrapped = tensor::FromElementsOp::create(
          rewriter, op->getLoc(), argument.getType(), argument);
      argument.replaceAllUsesExcept(wrapped, wrapped.getDefiningOp());
      argument.setType(type);
    }
  rewriter.setInsertionPoint(&body->back());
  if (Value yielded = getYielded(body); yielded.getType() != result)
    body->back().setOperand(
        0, tensor::ExtractOp::create(rewriter, op->getLoc(), yielded, {}));
  flattenBody(rewriter, op);
  if (!llvm::all_of(llvm::drop_end(*body), [](Operation &inner) {
        return isMemoryEffectFree(&inner);
      }))
    return expected(op, "a region with no calls and no side effects");
  return body;
}

Value red::copyValue(OpBuilder &builder, Block *body, Value value,
                     IRMapping &known) {
  DenseSet<Value> needed{value};
  SmallVector<Operation *> steps;
  for (Operation &op : llvm::reverse(*body))
    if (llvm::any_of(op.getResults(), [&](Value result) {
          return needed.contains(result) && !known.contains(result);
        })) {
      steps.push_back(&op);
      op.walk([&](Operation *in) { needed.insert_range(in->getOperands()); });
    }
  for (Operation *step : llvm::reverse(steps))
    builder.clone(*step, known);
  return known.lookupOrDefault(value);
}

Value red::copyBody(OpBuilder &builder, Block *body, ValueRange arguments) {
  IRMapping known;
  known.map(body->getArguments(), arguments);
  return copyValue(builder, body, getYielded(body), known);
}

LogicalResult red::replace(Operation *op, ArrayRef<Value> values) {
  if (op->getNumResults() != values.size())
    return expected(op, Twine(values.size()) + " results, found " +
                            Twine(op->getNumResults()));
  IRRewriter rewriter(op);
  for (auto [result, value] : llvm::zip_equal(op->getResults(), values)) {
    if (result.use_empty())
      continue;
    if (!tensor::CastOp::areCastCompatible(value.getType(), result.getType()))
      return op->emitOpError("expected a result of the type ")
             << value.getType() << ", found " << result.getType();
    result.replaceAllUsesWith(rewriter.createOrFold<tensor::CastOp>(
        op->getLoc(), result.getType(), value));
  }
  SmallVector<Value> operands = op->getOperands();
  op->erase();
  eraseIfUnread(rewriter, operands);
  return success();
}

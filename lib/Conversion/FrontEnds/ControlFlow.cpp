// The control flow of StableHLO becomes that of `scf`.

#include "ForeignOp.h"
#include "Importers.h"
#include "Maps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::red;

static bool hasSignature(Region &region, TypeRange arguments,
                         TypeRange results) {
  return region.hasOneBlock() && !region.front().empty() &&
         region.getArgumentTypes() == arguments &&
         region.front().back().getOperandTypes() == results;
}

/// Moves the block of `from` into `to`, where it ends in an `scf.yield`.
static void moveBody(Region &from, Region &to) {
  to.takeBody(from);
  Operation *end = &to.front().back();
  IRRewriter(end).replaceOpWithNewOp<scf::YieldOp>(end, end->getOperands());
}

LogicalResult red::importStableHloWhile(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  TypeRange carried = op->getOperandTypes();
  Type flag = RankedTensorType::get({}, builder.getI1Type());
  if (op->getNumRegions() != 2 ||
      !hasSignature(op->getRegion(0), carried, flag) ||
      !hasSignature(op->getRegion(1), carried, carried))
    return expected(op, "a condition and a body for the types of its operands");
  auto loop = scf::WhileOp::create(builder, carried, op->getOperands());
  loop.getBefore().takeBody(op->getRegion(0));
  moveBody(op->getRegion(1), loop.getAfter());

  Operation *end = &loop.getBeforeBody()->back();
  builder.setInsertionPoint(end);
  scf::ConditionOp::create(
      builder, tensor::ExtractOp::create(builder, end->getOperand(0), {}),
      loop.getBeforeArguments());
  end->erase();
  return replace(op, llvm::to_vector_of<Value>(loop.getResults()));
}

/// A `stablehlo.case` runs its last region for any number that names no other.
/// A `stablehlo.if` is one that runs its first region for `true`.
LogicalResult red::importStableHloBranch(Operation *op) {
  FailureOr<SmallVector<Tensor>> operands = getTensors(op, 1, 1);
  if (failed(operands))
    return failure();
  RankedTensorType type = operands->front().getType();
  if (type.getRank() != 0 || !type.getElementType().isInteger() ||
      op->getNumRegions() == 0 ||
      !llvm::all_of(op->getRegions(), [&](Region &region) {
        return hasSignature(region, {}, op->getResultTypes());
      }))
    return expected(op, "one integer, and regions that return its results");
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Lanes number(builder,
               tensor::ExtractOp::create(builder, operands->front(), {}));
  if (number.getBits() == 1)
    number = (~number).cast<arith::ExtUIOp>(builder.getI32Type());
  unsigned cases = op->getNumRegions() - 1;
  auto branch = scf::IndexSwitchOp::create(
      builder, op->getResultTypes(),
      convertInteger(builder, number, builder.getIndexType()),
      llvm::to_vector(llvm::seq<int64_t>(cases)), cases);
  for (auto [from, to] : llvm::zip(op->getRegions(), branch.getCaseRegions()))
    moveBody(from, to);
  moveBody(op->getRegions().back(), branch.getDefaultRegion());
  return replace(op, llvm::to_vector_of<Value>(branch.getResults()));
}

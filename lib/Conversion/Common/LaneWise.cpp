// Upstream would call a library for each lane of an `exp`, a `log`, or an op on
// halves. So the first two are expanded here, and halves go through `f32`.

#include "LaneWise.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "red/Dialect/RedOps.h"

using namespace mlir;
using namespace mlir::red;

static bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// The result of an op that needs no `arith` or `math` op of its own, or null.
static Lanes expand(Operation *op, ArrayRef<Lanes> operands,
                    const Instructions &instructions) {
  if (!llvm::all_of(op->getOperandTypes(), isSupportedElementType) ||
      !llvm::all_of(op->getResultTypes(), isSupportedElementType))
    return {};
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return operands[0];
  if (isa<math::ExpOp>(op))
    return exponential(operands[0], instructions);
  return isa<math::LogOp>(op) ? logarithm(operands[0]) : Lanes();
}

void red::emitOnLanes(ImplicitLocOpBuilder &builder, Operation *op,
                      int64_t lanes, const Instructions &instructions,
                      IRMapping &known) {
  Value result = op->getResult(0);
  if (op->getNumOperands() == 0)
    return known.map(
        result,
        Value(Lanes(builder, builder.clone(*op)->getResult(0)).splat(lanes)));
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return Lanes(builder, known.lookup(operand));
  });
  if (isa<arith::SelectOp>(op) && isHalf(result.getType()))
    return known.map(result, Value(select(operands[0], operands[1].bitcast(),
                                          operands[2].bitcast())
                                       .bitcast(result.getType())));

  // These must see the very bits, or round in a way of their own.
  bool keepsTypes = isa<arith::BitcastOp, math::IsNormalOp>(op) ||
                    op->hasAttr("roundingmode");
  auto getWorkingType = [&](Type type) {
    return isHalf(type) && !keepsTypes ? builder.getF32Type() : type;
  };
  for (Lanes &operand : operands)
    operand = convert(operand, getWorkingType(operand.getElementType()),
                      instructions);
  SmallVector<Lanes, 1> results;
  if (Lanes expanded =
          keepsTypes ? Lanes() : expand(op, operands, instructions)) {
    results.push_back(expanded);
  } else {
    Operation *copy = builder.clone(*op);
    copy->setOperands(llvm::to_vector_of<Value>(operands));
    for (Value own : copy->getResults()) {
      own.setType(getLanesType(getWorkingType(own.getType()), lanes));
      results.emplace_back(builder, own);
    }
  }
  for (auto [original, own] : llvm::zip_equal(op->getResults(), results))
    known.map(original, Value(convert(own, original.getType(), instructions)));
}

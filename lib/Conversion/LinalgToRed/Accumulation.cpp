// Sums, products and bitwise reductions.

#include "Updates.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

Payload::Payload(linalg::LinalgOp op)
    : accumulators(op.getRegionOutputArgs()),
      yielded(op.getBlock()->getTerminator()->getOperands()) {
  for (auto [output, accumulator] : llvm::enumerate(accumulators))
    dependences[accumulator] = getDependences(accumulator).set(output);
  for (Operation &inner : *op.getBlock()) {
    llvm::SmallBitVector own(accumulators.size());
    inner.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        own |= getDependences(operand);
    });
    for (Value result : inner.getResults())
      dependences[result] = own;
  }
}

llvm::SmallBitVector Payload::getDependences(Value value) const {
  return dependences.lookup_or(value,
                               llvm::SmallBitVector(accumulators.size()));
}

static std::optional<Kind> getKind(Operation *op) {
  using Switch = TypeSwitch<Operation *, std::optional<Kind>>;
  // As a signed number, true is -1.
  if (op->getResult(0).getType().isInteger(1))
    return Switch(op)
        .Case<arith::AndIOp, arith::MulIOp, arith::MinUIOp, arith::MaxSIOp>(
            [](auto) { return Kind::BitAnd; })
        .Case<arith::OrIOp, arith::MaxUIOp, arith::MinSIOp>(
            [](auto) { return Kind::BitOr; })
        .Case<arith::XOrIOp, arith::AddIOp>([](auto) { return Kind::BitXor; })
        .Default(std::nullopt);
  return Switch(op)
      .Case<arith::AddFOp, arith::AddIOp>([](auto) { return Kind::Sum; })
      .Case<arith::MulFOp, arith::MulIOp>([](auto) { return Kind::Prod; })
      .Case([](arith::AndIOp) { return Kind::BitAnd; })
      .Case([](arith::OrIOp) { return Kind::BitOr; })
      .Case([](arith::XOrIOp) { return Kind::BitXor; })
      .Default(std::nullopt);
}

std::optional<Accumulation> Accumulation::match(const Payload &payload,
                                                unsigned output) {
  Value value = payload.getYielded(output);
  Operation *last = value.getDefiningOp();
  std::optional<Kind> kind = last ? getKind(last) : std::nullopt;
  if (!kind)
    return std::nullopt;
  Accumulation found{*kind, {}};
  while (value != payload.getAccumulator(output)) {
    Operation *op = value.getDefiningOp();
    if (!op || op->getName() != last->getName() || payload.isTerm(value))
      return std::nullopt;
    unsigned term = payload.isTerm(op->getOperand(0)) ? 0 : 1;
    if (!payload.isTerm(op->getOperand(term)))
      return std::nullopt;
    found.terms.push_back(op->getOperand(term));
    value = op->getOperand(1 - term);
  }
  return found;
}

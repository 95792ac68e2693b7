#include "Powers.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::red;

/// In both of these `times` is unsigned, and the products are the same.
static Lanes multiplyUnrolled(Lanes base, APInt times) {
  Lanes product = base.like(1);
  for (; !times.isZero(); times.lshrInPlace(1), base = base * base)
    if (times[0])
      product = product * base;
  return product;
}

static Lanes multiplyInLoop(Lanes base, Lanes times) {
  ImplicitLocOpBuilder &builder = base.getBuilder();
  SmallVector<Value> start{base.like(1), base, times};
  auto goesOn = [&](OpBuilder &, Location, ValueRange state) {
    Lanes rest(builder, state[2]);
    Value hasMore = rest != rest.like(0);
    if (rest.size() > 1)
      hasMore = vector::ReductionOp::create(builder, vector::CombiningKind::OR,
                                            hasMore);
    scf::ConditionOp::create(builder, hasMore, state);
  };
  auto step = [&](OpBuilder &, Location, ValueRange state) {
    Lanes product(builder, state[0]);
    Lanes factor(builder, state[1]);
    Lanes rest(builder, state[2]);
    Lanes isOdd = rest.cast<arith::TruncIOp>(builder.getI1Type());
    scf::YieldOp::create(builder,
                         ValueRange{select(isOdd, product * factor, product),
                                    factor * factor, rest >> 1});
  };
  auto loop = scf::WhileOp::create(builder, ValueRange(start).getTypes(), start,
                                   goesOn, step);
  return {builder, loop.getResult(0)};
}

Lanes red::raiseToPower(Lanes base, Lanes exponent,
                        const std::optional<APInt> &constant) {
  // A single bit cannot be shifted.
  if (exponent.getBits() == 1)
    exponent = exponent.cast<arith::ExtSIOp>(base.getBuilder().getI8Type());
  Lanes zero = exponent.like(0);
  Lanes product =
      constant ? multiplyUnrolled(base, constant->abs())
               : multiplyInLoop(base, plainMax(exponent, zero - exponent));
  if (constant && constant->isNonNegative())
    return product;
  if (base.isFloat())
    return select(exponent < zero, base.like(1) / product, product);
  Lanes isUnit = (base == base.like(1)) |
                 (base == base.like(APInt::getAllOnes(base.getBits())));
  return select((exponent < zero) & ~isUnit, base.like(0), product);
}

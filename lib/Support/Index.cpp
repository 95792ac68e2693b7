#include "red/Support/Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::red;

Index::Index(ImplicitLocOpBuilder *builder, OpFoldResult value)
    : constant(value ? getConstantIntValue(value) : std::nullopt) {
  if (constant || !builder)
    return;
  this->value = cast<Value>(value);
  this->builder = builder;
}

Value Index::get(ImplicitLocOpBuilder &at) const {
  return constant ? arith::ConstantIndexOp::create(at, *constant) : value;
}

OpFoldResult Index::getFolded(ImplicitLocOpBuilder &at) const {
  return constant ? OpFoldResult(at.getIndexAttr(*constant)) : value;
}

Value Condition::get(ImplicitLocOpBuilder &at) const {
  if (bit.getConstant())
    return arith::ConstantOp::create(at, at.getBoolAttr(isTrue()));
  return bit.get(at);
}

/// Whether two values are the same computation. That is how the strides of a
/// dynamic, dense operand are seen to be contiguous at compile time.
static bool isSameValue(Value a, Value b, int depth = 4) {
  if (a == b)
    return true;
  Operation *x = a.getDefiningOp();
  Operation *y = b.getDefiningOp();
  if (depth == 0 || !x || !y || x->getNumResults() != 1 ||
      x->getNumRegions() != 0 || !isMemoryEffectFree(x))
    return false;
  return OperationEquivalence::isEquivalentTo(
      x, y,
      [&](Value p, Value q) { return success(isSameValue(p, q, depth - 1)); },
      nullptr, OperationEquivalence::IgnoreLocations);
}

namespace mlir::red {
/// What the operators need of the representation.
struct IndexOps {
  using Builder = ImplicitLocOpBuilder;

  /// Calls `emit` unless an operand is unknown. One must not be constant.
  static Index build(ArrayRef<Index> operands,
                     function_ref<Value(Builder &)> emit) {
    Builder *builder = nullptr;
    for (const Index &operand : operands) {
      if (operand.constant)
        continue;
      if (!operand.builder)
        return operand;
      builder = operand.builder;
    }
    return Index(builder, emit(*builder));
  }

  template <typename Op, typename Fold>
  static Index binary(Index a, Index b, Fold fold) {
    if (a.constant && b.constant)
      return static_cast<int64_t>(fold(*a.constant, *b.constant));
    return build({a, b}, [&](Builder &at) {
      Value lhs = a.get(at);
      return Op::create(at, lhs, b.get(at));
    });
  }

  template <typename Op, typename Fold> static Index count(Index a, Fold fold) {
    if (a.constant)
      return fold(static_cast<uint64_t>(*a.constant));
    return build({a}, [&](Builder &at) {
      Value bits = arith::IndexCastOp::create(at, at.getI64Type(), a.value);
      return arith::IndexCastOp::create(at, at.getIndexType(),
                                        Op::create(at, bits));
    });
  }

  static bool isSame(const Index &a, const Index &b) {
    if (a.constant || b.constant)
      return a.constant == b.constant;
    return a.value && b.value && isSameValue(a.value, b.value);
  }

  static Condition wrap(Index bit) {
    Condition result(false);
    result.bit = bit;
    return result;
  }

  static Condition compare(arith::CmpIPredicate predicate, Index a, Index b) {
    if (isSame(a, b))
      a = b = 0;
    if (a.constant && b.constant)
      return arith::applyCmpPredicate(predicate, APInt(64, *a.constant),
                                      APInt(64, *b.constant));
    return wrap(build({a, b}, [&](Builder &at) {
      Value lhs = a.get(at);
      return arith::CmpIOp::create(at, predicate, lhs, b.get(at));
    }));
  }

  template <typename Op> static Condition logical(Condition a, Condition b) {
    return wrap(build({a.bit, b.bit}, [&](Builder &at) {
      Value lhs = a.get(at);
      return Op::create(at, lhs, b.get(at));
    }));
  }

  static Index select(Condition condition, Index a, Index b) {
    return build({condition.bit, a, b}, [&](Builder &at) {
      Value ifTrue = a.get(at);
      return arith::SelectOp::create(at, condition.get(at), ifTrue, b.get(at));
    });
  }
};
} // namespace mlir::red

Index red::operator+(Index a, Index b) {
  if (a.is(0) || b.is(0))
    return a.is(0) ? b : a;
  return IndexOps::binary<arith::AddIOp>(a, b, std::plus<uint64_t>());
}

Index red::operator-(Index a, Index b) {
  if (b.is(0))
    return a;
  if (IndexOps::isSame(a, b))
    return 0;
  return IndexOps::binary<arith::SubIOp>(a, b, std::minus<uint64_t>());
}

Index red::operator*(Index a, Index b) {
  if (a.is(0) || b.is(1))
    return a;
  if (b.is(0) || a.is(1))
    return b;
  return IndexOps::binary<arith::MulIOp>(a, b, std::multiplies<uint64_t>());
}

// A constant divisor of 0 comes from an empty operand, whose code never runs.
Index red::operator/(Index a, Index b) {
  if (a.is(0) || b.is(1) || b.is(0))
    return a;
  return IndexOps::binary<arith::DivUIOp>(a, b, std::divides<uint64_t>());
}

Index red::operator%(Index a, Index b) {
  if (a.is(0) || b.is(1) || b.is(0))
    return 0;
  return IndexOps::binary<arith::RemUIOp>(a, b, std::modulus<uint64_t>());
}

Index red::ceilDiv(Index a, Index b) {
  if (a.is(1) || IndexOps::isSame(a, b))
    return 1;
  return (a + (b - 1)) / b;
}

Index red::roundUp(Index a, Index multiple) {
  return ceilDiv(a, multiple) * multiple;
}

Index red::min(Index a, Index b) {
  return IndexOps::binary<arith::MinSIOp>(
      a, b, [](int64_t x, int64_t y) { return std::min(x, y); });
}

Index red::max(Index a, Index b) {
  return IndexOps::binary<arith::MaxSIOp>(
      a, b, [](int64_t x, int64_t y) { return std::max(x, y); });
}

Index red::abs(Index a) { return max(a, 0 - a); }

Index red::popCount(Index a) {
  return IndexOps::count<math::CtPopOp>(a, llvm::popcount<uint64_t>);
}

Index red::bitWidth(Index a) {
  return 64 - IndexOps::count<math::CountLeadingZerosOp>(
                  a, llvm::countl_zero<uint64_t>);
}

Index red::powerOfTwo(Index exponent) {
  return IndexOps::binary<arith::ShLIOp>(
      1, exponent, [](uint64_t one, uint64_t by) { return one << (by % 64); });
}

Index red::floorPowerOfTwo(Index a) { return powerOfTwo(bitWidth(a) - 1); }
Index red::ceilPowerOfTwo(Index a) { return powerOfTwo(bitWidth(a - 1)); }

Condition red::operator==(Index a, Index b) {
  return IndexOps::compare(arith::CmpIPredicate::eq, a, b);
}
Condition red::operator!=(Index a, Index b) {
  return IndexOps::compare(arith::CmpIPredicate::ne, a, b);
}
Condition red::operator<(Index a, Index b) {
  return IndexOps::compare(arith::CmpIPredicate::slt, a, b);
}
Condition red::operator<=(Index a, Index b) {
  return IndexOps::compare(arith::CmpIPredicate::sle, a, b);
}
Condition red::operator>(Index a, Index b) { return b < a; }
Condition red::operator>=(Index a, Index b) { return b <= a; }

Condition red::operator!(Condition a) {
  if (a.isTrue() || a.isFalse())
    return a.isFalse();
  return IndexOps::logical<arith::XOrIOp>(a, true);
}

Condition red::operator&&(Condition a, Condition b) {
  if (a.isFalse() || b.isTrue())
    return a;
  if (b.isFalse() || a.isTrue())
    return b;
  return IndexOps::logical<arith::AndIOp>(a, b);
}

Condition red::operator||(Condition a, Condition b) {
  if (a.isTrue() || b.isFalse())
    return a;
  if (b.isTrue() || a.isFalse())
    return b;
  return IndexOps::logical<arith::OrIOp>(a, b);
}

Index red::select(Condition condition, Index ifTrue, Index ifFalse) {
  if (condition.isTrue() || IndexOps::isSame(ifTrue, ifFalse))
    return ifTrue;
  if (condition.isFalse())
    return ifFalse;
  return IndexOps::select(condition, ifTrue, ifFalse);
}

Span red::getPiece(Index total, Index size, Index which) {
  if (ceilDiv(total, size).is(1))
    return {0, total};
  Index begin = which * size;
  return {begin, (total % size).is(0) ? size : min(size, total - begin)};
}

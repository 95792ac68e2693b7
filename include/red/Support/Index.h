// Integers and conditions that may be known now or only at run time.
//
// Rules about layouts are written once, in these types. On constants they
// compute; on SSA values they emit `arith` ops; on values that come without a
// builder they give "unknown" and emit nothing, which is how a schedule asks
// whether a rule can hold. So static and dynamic shapes cannot disagree.

#ifndef RED_SUPPORT_INDEX_H
#define RED_SUPPORT_INDEX_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

namespace mlir::red {

/// A 64-bit extent, stride or offset. Arithmetic wraps.
class Index {
public:
  Index(int64_t constant = 0) : constant(constant) {}
  /// Without a `builder`, whatever depends on `value` is unknown.
  Index(ImplicitLocOpBuilder *builder, OpFoldResult value);

  std::optional<int64_t> getConstant() const { return constant; }
  bool is(int64_t number) const { return constant == number; }
  /// The SSA value. A constant becomes an op at `at`'s insertion point.
  Value get(ImplicitLocOpBuilder &at) const;
  /// The same, but a constant stays an attribute.
  OpFoldResult getFolded(ImplicitLocOpBuilder &at) const;

private:
  friend struct IndexOps;
  std::optional<int64_t> constant;
  Value value;
  ImplicitLocOpBuilder *builder = nullptr;
};

class Condition {
public:
  Condition(bool constant) : bit(constant ? 1 : 0) {}
  Condition(ImplicitLocOpBuilder &builder, Value value)
      : bit(&builder, value) {}

  bool isTrue() const { return bit.getConstant().value_or(0) != 0; }
  bool isFalse() const { return bit.is(0); }
  Value get(ImplicitLocOpBuilder &at) const;

private:
  friend struct IndexOps;
  /// If it is a value, an `i1`.
  Index bit;
};

Index operator+(Index a, Index b);
Index operator-(Index a, Index b);
Index operator*(Index a, Index b);
/// Division is unsigned, and the divisor must not be 0 where the code runs.
Index operator/(Index a, Index b);
Index operator%(Index a, Index b);
Index ceilDiv(Index a, Index b);
Index roundUp(Index a, Index multiple);

Index min(Index a, Index b);
Index max(Index a, Index b);
Index abs(Index a);
Index popCount(Index a);
/// The number of bits up to and including the highest set one.
Index bitWidth(Index a);
Index powerOfTwo(Index exponent);
/// For `a` of at least 1.
Index floorPowerOfTwo(Index a);
Index ceilPowerOfTwo(Index a);

/// Comparisons are signed.
Condition operator==(Index a, Index b);
Condition operator!=(Index a, Index b);
Condition operator<(Index a, Index b);
Condition operator<=(Index a, Index b);
Condition operator>(Index a, Index b);
Condition operator>=(Index a, Index b);

Condition operator!(Condition a);
Condition operator&&(Condition a, Condition b);
Condition operator||(Condition a, Condition b);
Index select(Condition condition, Index ifTrue, Index ifFalse);

/// The numbers from `begin` up to `begin + size`.
struct Span {
  Index begin;
  Index size;
};

/// Piece number `which` of `total` things cut into pieces of `size`. As much
/// of it is constant as can be.
Span getPiece(Index total, Index size, Index which);

} // namespace mlir::red

#endif // RED_SUPPORT_INDEX_H

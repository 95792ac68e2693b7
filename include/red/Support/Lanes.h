// Arithmetic that reads the same on a scalar and on a vector.

#ifndef RED_SUPPORT_LANES_H
#define RED_SUPPORT_LANES_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "red/Support/Index.h"

namespace mlir::red {

/// x86 shuffles are cheap only within *blocks* of this size.
inline constexpr int64_t kBlockBits = 128;

/// `element` for one lane, else a vector of it.
Type getLanesType(Type element, int64_t count);

/// An SSA value of one lane (a scalar) or several (a vector). Each operation
/// emits the `arith` op that suits the element type, with no fast-math flag.
class Lanes {
public:
  Lanes() = default;
  Lanes(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  static Lanes constant(ImplicitLocOpBuilder &builder, TypedAttr element,
                        int64_t count);
  /// `number` in each lane, as a float or an integer.
  static Lanes number(ImplicitLocOpBuilder &builder, Type element,
                      int64_t count, double number);
  /// `index` in each lane, as a float or an integer.
  static Lanes index(ImplicitLocOpBuilder &builder, Type element, int64_t count,
                     Index index);
  /// 0, 1, 2 and so on.
  static Lanes iota(ImplicitLocOpBuilder &builder, Type element, int64_t count);
  /// True in the first `valid` lanes. It compares integers of the type
  /// `element`, which must hold `valid` less 1.
  static Lanes tailMask(ImplicitLocOpBuilder &builder, Type element,
                        int64_t count, Index valid);

  explicit operator bool() const { return static_cast<bool>(value); }
  operator Value() const { return value; }
  ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  Type getType() const { return value.getType(); }
  Type getElementType() const;
  unsigned getBits() const { return getElementType().getIntOrFloatBitWidth(); }
  int64_t size() const;
  bool isFloat() const { return getElementType().isFloat(); }

  /// Constants of this value's type.
  Lanes like(double number) const;
  Lanes like(const APInt &bits) const;

  template <typename Op, typename... Args> Lanes apply(Args... args) const {
    return Lanes(*builder, Op::create(*builder, value, args...));
  }
  template <typename Op> Lanes cast(Type element) const {
    if (element == getElementType())
      return *this;
    return Lanes(*builder,
                 Op::create(*builder, getLanesType(element, size()), value));
  }
  /// The same bits as another type; by default as an integer.
  Lanes bitcast(Type element = nullptr) const;
  /// The bits of a vector, cut into lanes of another width.
  Lanes regroup(Type element) const;

  /// A scalar, `count` times.
  Lanes splat(int64_t count) const;
  Lanes extract(int64_t lane) const;
  /// `count` lanes from `first` on.
  Lanes slice(int64_t first, int64_t count) const;
  /// Lane `i` of the result is lane `pick(i)` of this value followed by
  /// `other`. A result of one lane is a scalar.
  Lanes shuffle(Lanes other, int64_t count,
                function_ref<int64_t(int64_t)> pick) const;

private:
  ImplicitLocOpBuilder *builder = nullptr;
  Value value;
};

Lanes operator+(Lanes a, Lanes b);
Lanes operator-(Lanes a, Lanes b);
Lanes operator*(Lanes a, Lanes b);
/// Floats only.
Lanes operator/(Lanes a, Lanes b);

Lanes operator&(Lanes a, Lanes b);
Lanes operator|(Lanes a, Lanes b);
Lanes operator^(Lanes a, Lanes b);
Lanes operator~(Lanes a);
Lanes operator<<(Lanes a, unsigned by);
/// Shifts zeros in.
Lanes operator>>(Lanes a, unsigned by);
Lanes shiftRightSigned(Lanes a, unsigned by);

/// Integers compare as signed. A NaN fails each comparison but `!=`.
Lanes operator==(Lanes a, Lanes b);
Lanes operator!=(Lanes a, Lanes b);
Lanes operator<(Lanes a, Lanes b);
Lanes operator<=(Lanes a, Lanes b);
Lanes operator>(Lanes a, Lanes b);
Lanes isNumber(Lanes a);
Condition holdsInAnyLane(Lanes condition);
Condition holdsInEachLane(Lanes condition);

Lanes select(Lanes condition, Lanes ifTrue, Lanes ifFalse);
Lanes select(Condition condition, Lanes ifTrue, Lanes ifFalse);
/// Signed, or on floats `b` if either is NaN: one instruction on a CPU.
Lanes plainMin(Lanes a, Lanes b);
Lanes plainMax(Lanes a, Lanes b);

/// One float as another, by `arith.extf` or `arith.truncf`.
Lanes convertFloat(Lanes value, Type element);

/// A vector with a lane for each of `scalars`. A single one stays a scalar.
Lanes fromScalars(ImplicitLocOpBuilder &builder, ValueRange scalars);
Lanes reverseLanes(Lanes vector);
/// Joins a power of two of vectors of one size.
Lanes concatenate(ArrayRef<Lanes> parts);

/// What one combiner carries: a few values with the same number of lanes.
using Fields = SmallVector<Lanes, 4>;
/// The fields of each combiner of an op.
using State = SmallVector<Fields, 1>;

/// A vector for each field, with a lane for each of the scalar `elements`.
Fields packLanes(ImplicitLocOpBuilder &builder, ArrayRef<Fields> elements);

SmallVector<Value> flatten(const State &state);
State mapFields(const State &state, function_ref<Lanes(Lanes)> fn);
State zipFields(const State &a, const State &b,
                function_ref<Lanes(Lanes, Lanes)> fn);
State selectState(Condition condition, const State &ifTrue,
                  const State &ifFalse);
/// `values` in the structure of `model`.
State unflatten(const State &model, ValueRange values);

} // namespace mlir::red

#endif // RED_SUPPORT_LANES_H

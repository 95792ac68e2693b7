#include "red/Support/Lanes.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;
using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

Type red::getLanesType(Type element, int64_t count) {
  return count == 1 ? element : VectorType::get(count, element);
}

Lanes Lanes::tailMask(ImplicitLocOpBuilder &builder, Type element,
                      int64_t count, Index valid) {
  // A byte holds the number of the last of 128 lanes, but not their count.
  return iota(builder, element, count) <=
         index(builder, element, count, valid - 1);
}

Type Lanes::getElementType() const { return getElementTypeOrSelf(value); }

int64_t Lanes::size() const {
  auto type = dyn_cast<VectorType>(value.getType());
  return type ? type.getNumElements() : 1;
}

Lanes Lanes::constant(ImplicitLocOpBuilder &builder, TypedAttr element,
                      int64_t count) {
  if (count != 1)
    element = SplatElementsAttr::get(VectorType::get(count, element.getType()),
                                     Attribute(element));
  return Lanes(builder, arith::ConstantOp::create(builder, element));
}

Lanes Lanes::number(ImplicitLocOpBuilder &builder, Type element, int64_t count,
                    double number) {
  if (element.isFloat())
    return constant(builder, FloatAttr::get(element, number), count);
  APInt bits(64, static_cast<int64_t>(number));
  return constant(
      builder,
      IntegerAttr::get(element, bits.trunc(element.getIntOrFloatBitWidth())),
      count);
}

Lanes Lanes::index(ImplicitLocOpBuilder &builder, Type element, int64_t count,
                   Index index) {
  Lanes wide(builder, builder.createOrFold<arith::IndexCastOp>(
                          builder.getI64Type(), index.get(builder)));
  return (element.isFloat() ? wide.cast<arith::SIToFPOp>(element)
                            : wide.cast<arith::TruncIOp>(element))
      .splat(count);
}

Lanes Lanes::iota(ImplicitLocOpBuilder &builder, Type element, int64_t count) {
  if (count == 1)
    return number(builder, element, 1, 0);
  SmallVector<APInt> lanes;
  for (int64_t lane = 0; lane < count; ++lane)
    lanes.emplace_back(element.getIntOrFloatBitWidth(), lane);
  return Lanes(builder,
               arith::ConstantOp::create(
                   builder, DenseElementsAttr::get(
                                VectorType::get(count, element), lanes)));
}

Lanes Lanes::like(double number) const {
  return Lanes::number(*builder, getElementType(), size(), number);
}

Lanes Lanes::like(const APInt &bits) const {
  return constant(*builder, IntegerAttr::get(getElementType(), bits), size());
}

Lanes Lanes::bitcast(Type element) const {
  if (!element)
    element = builder->getIntegerType(getBits());
  // Undoing a bitcast here keeps halves out of the IR of targets without them.
  if (auto previous = value.getDefiningOp<arith::BitcastOp>())
    return Lanes(*builder, previous.getIn()).bitcast(element);
  return cast<arith::BitcastOp>(element);
}

Lanes Lanes::regroup(Type element) const {
  if (element == getElementType())
    return *this;
  int64_t count = size() * getBits() / element.getIntOrFloatBitWidth();
  return {*builder, vector::BitCastOp::create(
                        *builder, VectorType::get(count, element), value)};
}

Lanes Lanes::slice(int64_t first, int64_t count) const {
  if (count == size())
    return *this;
  return shuffle(*this, count, [&](int64_t lane) { return first + lane; });
}

Lanes Lanes::splat(int64_t count) const {
  if (count == 1)
    return *this;
  return Lanes(*builder,
               vector::BroadcastOp::create(
                   *builder, VectorType::get(count, getType()), value));
}

Lanes Lanes::extract(int64_t lane) const {
  return size() == 1 ? *this : apply<vector::ExtractOp>(lane);
}

Lanes Lanes::shuffle(Lanes other, int64_t count,
                     function_ref<int64_t(int64_t)> pick) const {
  if (count == 1)
    return pick(0) < size() ? extract(pick(0))
                            : other.extract(pick(0) - size());
  SmallVector<int64_t> mask = llvm::map_to_vector(llvm::seq(count), pick);
  return apply<vector::ShuffleOp>(other, ArrayRef(mask));
}

template <typename FloatOp, typename IntegerOp>
static Lanes binary(Lanes a, Lanes b) {
  return a.isFloat() ? a.apply<FloatOp>(b) : a.apply<IntegerOp>(b);
}

Lanes red::operator+(Lanes a, Lanes b) {
  return binary<arith::AddFOp, arith::AddIOp>(a, b);
}
Lanes red::operator-(Lanes a, Lanes b) {
  return binary<arith::SubFOp, arith::SubIOp>(a, b);
}
Lanes red::operator*(Lanes a, Lanes b) {
  return binary<arith::MulFOp, arith::MulIOp>(a, b);
}
Lanes red::operator/(Lanes a, Lanes b) { return a.apply<arith::DivFOp>(b); }
Lanes red::operator&(Lanes a, Lanes b) { return a.apply<arith::AndIOp>(b); }
Lanes red::operator|(Lanes a, Lanes b) { return a.apply<arith::OrIOp>(b); }
Lanes red::operator^(Lanes a, Lanes b) { return a.apply<arith::XOrIOp>(b); }
Lanes red::operator~(Lanes a) { return a ^ a.like(-1); }
Lanes red::operator<<(Lanes a, unsigned by) {
  return a.apply<arith::ShLIOp>(a.like(by));
}
Lanes red::operator>>(Lanes a, unsigned by) {
  return a.apply<arith::ShRUIOp>(a.like(by));
}
Lanes red::shiftRightSigned(Lanes a, unsigned by) {
  return a.apply<arith::ShRSIOp>(a.like(by));
}

static Lanes compare(FloatTest onFloats, IntegerTest onIntegers, Lanes a,
                     Lanes b) {
  ImplicitLocOpBuilder &builder = a.getBuilder();
  if (a.isFloat())
    return Lanes(builder, arith::CmpFOp::create(builder, onFloats, a, b));
  return Lanes(builder, arith::CmpIOp::create(builder, onIntegers, a, b));
}

Lanes red::operator==(Lanes a, Lanes b) {
  return compare(FloatTest::OEQ, IntegerTest::eq, a, b);
}
Lanes red::operator!=(Lanes a, Lanes b) {
  return compare(FloatTest::UNE, IntegerTest::ne, a, b);
}
Lanes red::operator<(Lanes a, Lanes b) {
  return compare(FloatTest::OLT, IntegerTest::slt, a, b);
}
Lanes red::operator<=(Lanes a, Lanes b) {
  return compare(FloatTest::OLE, IntegerTest::sle, a, b);
}
Lanes red::operator>(Lanes a, Lanes b) {
  return compare(FloatTest::OGT, IntegerTest::sgt, a, b);
}
Lanes red::isNumber(Lanes a) {
  return compare(FloatTest::ORD, IntegerTest::eq, a, a);
}

static Condition joinLanes(Lanes condition, vector::CombiningKind kind) {
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  if (condition.size() == 1)
    return {builder, condition};
  return {builder, vector::ReductionOp::create(builder, kind, condition)};
}

Condition red::holdsInAnyLane(Lanes condition) {
  return joinLanes(condition, vector::CombiningKind::OR);
}

Condition red::holdsInEachLane(Lanes condition) {
  return joinLanes(condition, vector::CombiningKind::AND);
}

Lanes red::select(Lanes condition, Lanes ifTrue, Lanes ifFalse) {
  return condition.apply<arith::SelectOp>(ifTrue, ifFalse);
}

Lanes red::select(Condition condition, Lanes ifTrue, Lanes ifFalse) {
  if (condition.isTrue() || condition.isFalse())
    return condition.isTrue() ? ifTrue : ifFalse;
  ImplicitLocOpBuilder &builder = ifTrue.getBuilder();
  return select(Lanes(builder, condition.get(builder)), ifTrue, ifFalse);
}

Lanes red::plainMin(Lanes a, Lanes b) {
  return a.isFloat() ? select(a < b, a, b) : a.apply<arith::MinSIOp>(b);
}

Lanes red::plainMax(Lanes a, Lanes b) {
  return a.isFloat() ? select(a > b, a, b) : a.apply<arith::MaxSIOp>(b);
}

Lanes red::convertFloat(Lanes value, Type element) {
  return element.getIntOrFloatBitWidth() < value.getBits()
             ? value.cast<arith::TruncFOp>(element)
             : value.cast<arith::ExtFOp>(element);
}

Lanes red::fromScalars(ImplicitLocOpBuilder &builder, ValueRange scalars) {
  if (scalars.size() == 1)
    return {builder, scalars.front()};
  Type type = getLanesType(scalars.front().getType(),
                           static_cast<int64_t>(scalars.size()));
  return {builder, vector::FromElementsOp::create(builder, type, scalars)};
}

Fields red::packLanes(ImplicitLocOpBuilder &builder,
                      ArrayRef<Fields> elements) {
  Fields packed;
  for (size_t field : llvm::seq(elements.front().size()))
    packed.push_back(fromScalars(
        builder,
        llvm::map_to_vector(elements, [&](const Fields &each) -> Value {
          return each[field];
        })));
  return packed;
}

Lanes red::reverseLanes(Lanes vector) {
  return vector.shuffle(vector, vector.size(),
                        [&](int64_t lane) { return vector.size() - 1 - lane; });
}

Lanes red::concatenate(ArrayRef<Lanes> parts) {
  if (parts.size() == 1)
    return parts.front();
  Lanes low = concatenate(parts.take_front(parts.size() / 2));
  Lanes high = concatenate(parts.drop_front(parts.size() / 2));
  return low.shuffle(high, 2 * low.size(), [](int64_t lane) { return lane; });
}

SmallVector<Value> red::flatten(const State &state) {
  SmallVector<Value> values;
  for (const Fields &fields : state)
    llvm::append_range(values, fields);
  return values;
}

State red::mapFields(const State &state, function_ref<Lanes(Lanes)> fn) {
  return zipFields(state, state, [&](Lanes field, Lanes) { return fn(field); });
}

State red::zipFields(const State &a, const State &b,
                     function_ref<Lanes(Lanes, Lanes)> fn) {
  State result = a;
  for (auto [fields, others] : llvm::zip_equal(result, b))
    for (auto [field, other] : llvm::zip_equal(fields, others))
      field = fn(field, other);
  return result;
}

State red::selectState(Condition condition, const State &ifTrue,
                       const State &ifFalse) {
  return zipFields(ifTrue, ifFalse,
                   [&](Lanes a, Lanes b) { return select(condition, a, b); });
}

State red::unflatten(const State &model, ValueRange values) {
  size_t next = 0;
  return mapFields(model, [&](Lanes field) {
    return Lanes(field.getBuilder(), values[next++]);
  });
}

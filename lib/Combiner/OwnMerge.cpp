// The combiner of a merge that a user wrote, as a region.
//
// Kernels pad their trees with the state of no elements, in places that differ
// from device to device. A user's merge cannot be trusted with that state. An
// online softmax computes e^(-inf + inf) from two of them, and Welford's
// formula rounds even when it merges with one. So the state has one more field,
// which says whether it holds any element, and what the merge makes of an empty
// state is never used. A scan needs no such field.

#include "Factories.h"

#include "mlir/IR/IRMapping.h"
#include "red/Combiner/LaneWise.h"
#include "red/Combiner/Scaling.h"
#include "red/Combiner/ScanCombiner.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class OwnMerge final : public Combiner {
public:
  OwnMerge(CombineWithOp op, const CombinerOptions &options)
      : Combiner(op.getContext()), op(op), instructions(options.instructions),
        keepsZeros(options.products == Products::Unbounded) {
    if (!options.mergesIdentity)
      return;
    // A mark as wide as the fields selects them with no conversion.
    unsigned bits = 8;
    for (Type field : op.getOperandTypes())
      bits = std::max(bits, field.getIntOrFloatBitWidth());
    markType = getIntegerType(std::min(bits, 32U));
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    Fields state;
    for (TypedAttr field : op.getIdentity().getAsRange<TypedAttr>())
      state.push_back(Lanes::constant(builder, toStored(field), lanes));
    if (markType)
      state.push_back(Lanes::number(builder, markType, lanes, kEmpty));
    return state;
  }

  Fields lift(const Fields &terms) const override {
    Fields state = llvm::map_to_vector<4>(
        terms, [&](Lanes term) { return toStored(term); });
    if (markType)
      state.push_back(Lanes::number(terms[0].getBuilder(), markType,
                                    terms[0].size(), kFilled));
    return state;
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    Fields merged = runRegion(a, b);
    if (!markType)
      return merged;
    Lanes hasEarlier = isFilled(a);
    Lanes hasLater = isFilled(b);
    for (auto [i, field] : llvm::enumerate(merged))
      field = select(hasEarlier, select(hasLater, field, a[i]), b[i]);
    merged.push_back(a.back() | b.back());
    return merged;
  }

  Fields finish(const Fields &state, Index) const override {
    return getValues(state);
  }

private:
  /// The mark is in the sign bit, which is what a vector blend of x86 tests.
  static constexpr double kEmpty = 0;
  static constexpr double kFilled = -1;
  static Lanes isFilled(const Fields &state) {
    return state.back() < state.back().like(kEmpty);
  }

  /// A state holds a boolean as a byte, and a narrow float as its bits, since
  /// not every target can store or shuffle those types.
  Lanes toStored(Lanes value) const {
    if (value.getBits() == 1)
      return value.cast<arith::ExtUIOp>(getIntegerType(8));
    return isNarrowFloat(value.getElementType()) ? value.bitcast() : value;
  }
  TypedAttr toStored(TypedAttr constant) const {
    if (auto truth = dyn_cast<BoolAttr>(constant))
      return IntegerAttr::get(getIntegerType(8), truth.getValue() ? 1 : 0);
    if (!isNarrowFloat(constant.getType()))
      return constant;
    APInt bits = cast<FloatAttr>(constant).getValue().bitcastToAPInt();
    return IntegerAttr::get(getIntegerType(bits.getBitWidth()), bits);
  }

  /// The fields of `state` as the region takes them.
  Fields getValues(const Fields &state) const {
    Fields values;
    for (auto [type, field] : llvm::zip_first(op.getOperandTypes(), state))
      values.push_back(type.isInteger(1) ? field != field.like(0)
                                         : field.bitcast(type));
    return values;
  }

  /// What a product with `kKeepsZeroAttrName` gives: a zero `a` stays zero
  /// where `b` is infinite, since `b` may be factors that only overflowed.
  static Lanes keepZero(Lanes a, Lanes b, Lanes product) {
    return select((a == a.like(0)) & (magnitude(b) == b.like(kInfinity)), a,
                  product);
  }

  /// The fields that the region yields, without a mark.
  Fields runRegion(const Fields &a, const Fields &b) const {
    ImplicitLocOpBuilder &builder = a[0].getBuilder();
    IRMapping known;
    auto define = [&](ValueRange own, const Fields &values) {
      known.map(own, llvm::to_vector_of<Value>(values));
    };
    auto lookUp = [&](ValueRange own) {
      return llvm::map_to_vector<4>(
          own, [&](Value each) { return Lanes(builder, known.lookup(each)); });
    };
    Fields arguments = getValues(a);
    arguments.append(getValues(b));
    Block *body = op.getBody();
    define(body->getArguments(), arguments);
    for (Operation &inner : body->without_terminator()) {
      Fields operands = lookUp(inner.getOperands());
      Fields results =
          emitOnLanes(builder, &inner, operands, a[0].size(), instructions);
      if (keepsZeros && isa<arith::MulFOp>(inner) &&
          inner.hasAttr(kKeepsZeroAttrName))
        results = {keepZero(operands[0], operands[1], results[0])};
      define(inner.getResults(), results);
    }
    return llvm::map_to_vector<4>(lookUp(body->getTerminator()->getOperands()),
                                  [&](Lanes value) { return toStored(value); });
  }

  mutable CombineWithOp op;
  Instructions instructions;
  bool keepsZeros;
  /// Null if the state has no mark.
  IntegerType markType;
};
} // namespace

std::unique_ptr<Combiner> red::createOwnMerge(CombineWithOp op,
                                              const CombinerOptions &options) {
  return std::make_unique<OwnMerge>(op, options);
}

// The states that `red.partial` gives, `red.merge` joins and `red.finish` ends.
//
// They merge by the very arithmetic that merges the states inside a kernel. So
// chunks that are subtrees of the order give the bits of the whole.
//
// The state of a sum or a variance of floats ends in an exponent e. Its other
// fields are those that the elements would give if each were divided by 2^e.

#include "red/Combiner/KindCombiner.h"

#include "red/Combiner/Scaling.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

/// The position in the state of no elements.
static constexpr int64_t kNoPosition = -1;

static Fields getValues(const Fields &state) {
  return Fields(ArrayRef(state).drop_front());
}

static Fields prepend(Lanes count, Fields values) {
  values.insert(values.begin(), count);
  return values;
}

/// For each float field of a state with an exponent, the power of the elements
/// with which it grows.
static SmallVector<unsigned, 3> getDegrees(KindInfo info) {
  if (info.merge == Merge::Moments)
    return {1, 1, 2};
  return {info.term == Term::Square ? 2U : 1U};
}

/// The float fields of `values`, as they would be with another `exponent`.
static Fields rescale(KindInfo info, const Fields &values, Lanes exponent) {
  Lanes shift = values.back() - exponent;
  Fields floats;
  for (auto [value, degree] :
       llvm::zip_first(ArrayRef(values).drop_back(), getDegrees(info)))
    floats.push_back(scaleByPowerOfTwo(value, shift << (degree - 1)));
  return floats;
}

/// The exponent nearest to 0 with which two states merge in range.
static Lanes findCommonExponent(KindInfo info, const Fields &a,
                                const Fields &b) {
  Lanes none = a.back().like(llvm::minIntN(32));
  Lanes top = none;
  for (const Fields *values : {&a, &b})
    for (auto [degree, value] : llvm::zip_first(getDegrees(info), *values)) {
      SplitFloat split(value);
      Lanes own = values->back() + shiftRightSigned(split.exponent, degree - 1);
      top = plainMax(top, select(split.hasExponent, own, none));
    }
  FloatRange range(a.front().getElementType());
  // Adding subnormals is exact, so only squares need to stay clear of them.
  if (getDegrees(info).back() == 1)
    return plainMax(top - top.like(range.highest - 2), top.like(0));
  Lanes moderate = plainMin(plainMax(top, top.like(-range.moderate)),
                            top.like(range.moderate));
  return select(top == none, top.like(0), top - moderate);
}

Fields KindCombiner::publish(const Fields &state, Index elements) const {
  Type i64 = getIntegerType(64);
  Fields values = toPublic(state);
  if (attr.findsPosition()) {
    // By its bits, since a CPU may lack a narrow float.
    Lanes bits = values[0].bitcast();
    values = {select(elements == 0, bits.like(0), bits)
                  .bitcast(values[0].getElementType()),
              select(elements == 0, values[1].like(kNoPosition), values[1])};
  }
  if (values.size() + 1 < attr.getStateTypes().size())
    values.push_back(getZeroExponent(values[0]));
  Lanes count = findCount(state);
  return prepend(count ? count.cast<arith::FPToSIOp>(i64)
                       : Lanes::index(state[0].getBuilder(), i64,
                                      state[0].size(), elements),
                 values);
}

Fields KindCombiner::mergePublic(const Fields &a, const Fields &b) const {
  Fields first = getValues(a);
  Fields second = getValues(b);
  if (attr.findsPosition())
    second[1] = second[1] + a[0];
  Lanes exponent;
  if (scalesElements()) {
    exponent = findCommonExponent(info, first, second);
    first = rescale(info, first, exponent);
    second = rescale(info, second, exponent);
  }
  Fields merged =
      toPublic(merge(fromPublic(first, a[0]), fromPublic(second, b[0])));
  if (exponent)
    merged.push_back(exponent);
  // No value is sure to lose, so a state of no elements is set aside.
  if (attr.findsPosition())
    for (auto [field, ofFirst, ofSecond] :
         llvm::zip_equal(merged, first, second))
      field = select(b[2] == b[2].like(kNoPosition), ofFirst,
                     select(a[2] == a[2].like(kNoPosition), ofSecond, field));
  return prepend(a[0] + b[0], merged);
}

Lanes KindCombiner::finishPublic(const Fields &state) const {
  Fields values = getValues(state);
  Lanes exponent = scalesElements() ? values.pop_back_val() : Lanes();
  return finishCounted(fromPublic(values, state[0]), state[0], exponent);
}

Fields KindCombiner::shortenPublic(Fields state) const {
  if (info.merge != Merge::LogAddExp)
    return prepend(state[0],
                   rescale(info, getValues(state), state.back().like(0)));
  state.pop_back();
  return state;
}

Fields KindCombiner::completePublic(Fields state) const {
  if (state.size() == attr.getStateTypes().size())
    return state;
  Lanes last = state.back();
  state.push_back(info.merge == Merge::LogAddExp
                      ? plainMax(last.like(0), last - last.like(1))
                      : getZeroExponent(last));
  return state;
}

Fields KindCombiner::emitRescued(const Fields &state, Index elements,
                                 Lanes exponent, AddUp addUp) const {
  Fields doubtful = publish(state, elements);
  Lanes count = doubtful[0];
  Fields rescued =
      prepend(count, redo(getValues(doubtful), count, exponent, addUp));
  if (attr.getPartial())
    return rescued;
  Fields results = getAllResults(state, elements);
  results[0] = finishPublic(rescued);
  return results;
}

Lanes KindCombiner::scaleBounded(Lanes result, Lanes exponent) {
  FloatRange range(result.getElementType());
  // The bound on the error of a sum, in docs/semantics.md.
  double error = std::ldexp(128.0, -static_cast<int>(range.fractionBits));
  Lanes scaled = scaleByPowerOfTwo(result, exponent);
  Lanes mayFit =
      isFinite(scaleByPowerOfTwo(result * result.like(1 - error), exponent));
  return select(mayFit,
                plainMin(plainMax(scaled, scaled.like(-range.largest)),
                         scaled.like(range.largest)),
                scaled);
}

// The states that `red.partial` gives, `red.merge` joins and `red.finish` ends.
//
// They merge by the very arithmetic that merges the states inside a kernel. So
// chunks that are subtrees of the order give the bits of the whole.

#include "red/Combiner/Combiner.h"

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

Fields Combiner::publish(const Fields &state, Index elements) const {
  Type i64 = getIntegerType(64);
  Fields values = toPublic(state);
  if (attr.findsPosition()) {
    // By its bits, since a CPU may lack a narrow float.
    Lanes bits = values[0].bitcast();
    values = {select(elements == 0, bits.like(0), bits)
                  .bitcast(values[0].getElementType()),
              select(elements == 0, values[1].like(kNoPosition), values[1])};
  }
  Lanes count = findCount(state);
  return prepend(count ? count.cast<arith::FPToSIOp>(i64)
                       : Lanes::index(state[0].getBuilder(), i64,
                                      state[0].size(), elements),
                 values);
}

Fields Combiner::mergePublic(const Fields &a, const Fields &b) const {
  Fields first = getValues(a);
  Fields second = getValues(b);
  if (attr.findsPosition())
    second[1] = second[1] + a[0];
  Fields merged =
      toPublic(merge(fromPublic(first, a[0]), fromPublic(second, b[0])));
  // No value is sure to lose, so a state of no elements is set aside.
  if (attr.findsPosition())
    for (auto [field, ofFirst, ofSecond] :
         llvm::zip_equal(merged, first, second))
      field = select(b[2] == b[2].like(kNoPosition), ofFirst,
                     select(a[2] == a[2].like(kNoPosition), ofSecond, field));
  return prepend(a[0] + b[0], merged);
}

Lanes Combiner::finishPublic(const Fields &state) const {
  return finishCounted(fromPublic(getValues(state), state[0]), state[0]);
}

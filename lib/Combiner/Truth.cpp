// any, all and the bitwise kinds. The state is an integer of the input's width,
// for the first two nonzero for true, so no lane is narrowed before the end.

#include "Factories.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class Truth final : public KindCombiner {
public:
  Truth(CombinerAttr attr, const CombinerOptions &options)
      : KindCombiner(attr, options), stateType(getIntegerType(getInputBits())) {
  }

  CombinerTraits getTraits() const override {
    CombinerTraits traits = KindCombiner::getTraits();
    traits.canBeDecided = isLogical();
    if (isLogical() && (isAny() || attr.getInput().isInteger(1)))
      traits.undecidingElement = !isAny();
    return traits;
  }

  Fields lift(const Fields &terms) const override {
    Lanes x = terms[0];
    Lanes bits = x.isFloat() ? getMagnitudeBits(x) : to(stateType, x);
    // For `all`, a NaN is true, which is as good as absent.
    if (attr.ignoresNan() && isAny())
      bits = select(hasNanBits(x), bits.like(0), bits);
    return {bits};
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    return {getIdentityAs(builder, stateType, lanes)};
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    if (info.merge == Merge::And)
      return {isLogical() ? a[0].apply<arith::MinUIOp>(b[0]) : a[0] & b[0]};
    return {info.merge == Merge::Xor ? a[0] ^ b[0] : a[0] | b[0]};
  }

  Lanes getResult(const Fields &state, Index) const override {
    if (isLogical())
      return state[0] != state[0].like(0);
    return to(attr.getResult(), state[0]);
  }

  Fields toPublic(const Fields &state) const override {
    return {getResult(state, 1)};
  }

  Fields fromPublic(const Fields &values, Lanes) const override {
    return {to(stateType, values[0])};
  }

  Lanes isDecided(const Fields &fields) const override {
    Lanes zero = fields[0].like(0);
    return isAny() ? fields[0] != zero : fields[0] == zero;
  }

private:
  bool isLogical() const { return info.term == Term::IsNonzero; }
  bool isAny() const { return isLogical() && info.merge == Merge::Or; }

  IntegerType stateType;
};
} // namespace

std::unique_ptr<KindCombiner> red::createTruth(CombinerAttr attr,
                                               const CombinerOptions &options) {
  return std::make_unique<Truth>(attr, options);
}

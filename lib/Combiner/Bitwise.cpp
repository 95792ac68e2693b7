// bit_and, bit_or and bit_xor, which only raised ops have.

#include "Kinds.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class Bitwise final : public Combiner {
public:
  Bitwise(CombinerAttr attr, const CombinerOptions &options)
      : Combiner(attr, options), stateType(getIntegerType(getInputBits())) {}

  CombinerTraits getTraits() const override {
    CombinerTraits traits;
    traits.laneBits = traits.accumulatorBits = getInputBits();
    traits.stateTypes = {stateType};
    return traits;
  }

  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override {
    return identity(builder, sweep.lanes);
  }

  Fields step(Sweep, const Fields &accumulator,
              const Step &step) const override {
    return unlessMasked(step, merge(accumulator, {to(stateType, step.element)}),
                        accumulator);
  }

  Fields join(Sweep, const Fields &a, const Fields &b) const override {
    return merge(a, b);
  }

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    return {Lanes::number(builder, stateType, lanes,
                          attr.getKind() == Kind::BitAnd ? -1 : 0)};
  }

  Fields merge(const Fields &a, const Fields &b) const override {
    if (attr.getKind() == Kind::BitAnd)
      return {a[0] & b[0]};
    return {attr.getKind() == Kind::BitOr ? a[0] | b[0] : a[0] ^ b[0]};
  }

  Lanes finish(const Fields &state, Index) const override {
    return to(attr.getResult(), state[0]);
  }

private:
  IntegerType stateType;
};
} // namespace

std::unique_ptr<Combiner> red::createBitwise(CombinerAttr attr,
                                             const CombinerOptions &options) {
  return std::make_unique<Bitwise>(attr, options);
}

#include "red/Combiner/ScanCombiner.h"

#include "Factories.h"
#include "red/Combiner/Scaling.h"

using namespace mlir;
using namespace mlir::red;

/// Divided by this, the sum of any slice fits in the type of its elements.
static constexpr double kHeadroom = 0x1p64;

namespace {
/// A float sum that may leave the range and come back, as that of [3e38, 3e38,
/// -3e38] does. A reduction would be rescued, but a scan has written the
/// earlier results by then. So its state has the total twice: as it is, which
/// may be infinite, and divided by `kHeadroom`.
class UnboundedSum final : public Combiner {
public:
  UnboundedSum(MLIRContext *context, std::unique_ptr<Combiner> plain)
      : Combiner(context), plain(std::move(plain)) {}

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    return Fields(2, plain->identity(builder, lanes)[0]);
  }

  Fields lift(const Fields &terms) const override {
    Lanes total = plain->lift(terms)[0];
    return {total, scaleDown(total)};
  }

  /// The scaled totals may have lost small digits, so they count only where the
  /// plain one is not finite.
  Fields merge(const Fields &a, const Fields &b) const override {
    Lanes total = a[0] + b[0];
    Lanes scaled = a[1] + b[1];
    Lanes fits = isFinite(total);
    return {select(fits, total, scaled * scaled.like(kHeadroom)),
            select(fits, scaleDown(total), scaled)};
  }

  Fields finish(const Fields &state, Index elements) const override {
    return plain->finish({state[0]}, elements);
  }

  static Lanes scaleDown(Lanes total) {
    return total * total.like(1 / kHeadroom);
  }

private:
  std::unique_ptr<Combiner> plain;
};
} // namespace

ScanCombiner::ScanCombiner(StridedOp op, const Instructions &instructions,
                           RangeMode range) {
  CombinerOpInterface combiner = op.getCombiners().front();
  bool isPlain = range == RangeMode::Plain;
  own = Combiner::create(combiner,
                         {instructions, /*hasShortSlices=*/false,
                          isPlain ? Products::Plain : Products::Unbounded,
                          /*mergesIdentity=*/false});
  combiner->walk([&](arith::MulFOp product) {
    keepsZeros |= product->hasAttr(kKeepsZeroAttrName);
  });
  auto combine = dyn_cast<CombineOp>(*combiner);
  if (!combine || !combine.getCombiner().hasRangeField())
    return;
  CombinerAttr attr = combine.getCombiner();
  multipliesFloats = attr.getInfo().merge == Merge::Multiply;
  addsFloats = attr.getInfo().merge == Merge::Add;
  addsLargeFloats = addsFloats && attr.getInput().isFloat() &&
                    FloatRange(attr.getInput()).largest * kHeadroom >
                        FloatRange(attr.getAcc()).largest;
  isUnboundedSum = addsLargeFloats && !isPlain;
  if (isUnboundedSum)
    own = std::make_unique<UnboundedSum>(op.getContext(), std::move(own));
}

Condition ScanCombiner::minds(const RaisedFlags &raised) const {
  return ((addsLargeFloats || multipliesFloats) && raised.overflow) ||
         (multipliesFloats && raised.underflow) ||
         (keepsZeros && raised.invalid);
}

State ScanCombiner::getEmptyState(ImplicitLocOpBuilder &builder,
                                  int64_t lanes) const {
  return {own->identity(builder, lanes)};
}

State ScanCombiner::lift(const Fields &terms) const {
  return {own->lift(terms)};
}

State ScanCombiner::merge(const State &earlier, const State &later) const {
  return {own->merge(earlier[0], later[0])};
}

State ScanCombiner::startCarry(const State &state) const {
  State carry = state;
  if (addsFloats)
    carry[0].push_back(state[0][0].like(0));
  return carry;
}

Fields ScanCombiner::getState(const State &carry) const {
  return Fields(ArrayRef(carry[0]).drop_back(addsFloats ? 1 : 0));
}

/// What `total`, the float sum of `before` and `due`, has lost to rounding.
/// Knuth's two-sum finds that exactly. So the total plus the error rounds to
/// the total again, and a sum does not move at a zero.
static Lanes findRoundingError(Lanes before, Lanes due, Lanes total) {
  Lanes taken = total - before;
  return (before - (total - taken)) + (due - taken);
}

State ScanCombiner::extendCarry(const State &carry, const State &state) const {
  if (!addsFloats)
    return merge(carry, state);
  Fields before = getState(carry);
  Fields lost{carry[0].back()};
  if (isUnboundedSum)
    lost.push_back(UnboundedSum::scaleDown(lost[0]));
  Fields due = own->merge(lost, state[0]);
  Fields total = own->merge(before, due);
  Lanes error = findRoundingError(before[0], due[0], total[0]);
  total.push_back(select(isFinite(error), error, error.like(0)));
  return {total};
}

State ScanCombiner::extendCarry(Emitter &emitter, const State &carry,
                                Index count,
                                function_ref<State(Index)> loadState) const {
  auto extendWithChecks = [&] {
    return emitter.loop(0, count, 1, carry,
                        [&](Index number, const State &before) {
                          return extendCarry(before, loadState(number));
                        });
  };
  if (!addsFloats)
    return extendWithChecks();
  auto extendPlainly = [&](const State &start, Index begin, Index end,
                           int64_t atOnce) {
    return emitter.loop(
        begin, end, atOnce, start, [&](Index first, State plain) {
          // The loads come first, so that no step waits for one.
          auto terms = llvm::map_to_vector(llvm::seq(atOnce), [&](int64_t i) {
            return loadState(first + i)[0][0];
          });
          for (Lanes term : terms) {
            Lanes due = plain[0][1] + term;
            Lanes total = plain[0][0] + due;
            plain = {{total, findRoundingError(plain[0][0], due, total)}};
          }
          return plain;
        });
  };
  constexpr int64_t kAtOnce = 16;
  Index rest = count - count % kAtOnce;
  State plain = extendPlainly(extendPlainly(toPlain(carry), 0, rest, kAtOnce),
                              rest, count, 1);
  // Once the total or its error is not finite, the total stays so.
  return emitter.choose(
      Condition(emitter, isFinite(plain[0][0]) & isFinite(plain[0][1])),
      [&] { return fromPlain(plain); }, extendWithChecks);
}

State ScanCombiner::toPlain(State state) const {
  if (isUnboundedSum)
    for (Fields &each : state)
      each.erase(each.begin() + 1);
  return state;
}

State ScanCombiner::fromPlain(State state) const {
  if (isUnboundedSum)
    for (Fields &each : state)
      each.insert(each.begin() + 1, UnboundedSum::scaleDown(each[0]));
  return state;
}

Fields ScanCombiner::finish(const State &carry) const {
  // The kinds of a scan ask only whether there is any element.
  return own->finish(getState(carry), /*elements=*/1);
}

Fields ScanCombiner::finishEmpty(ImplicitLocOpBuilder &builder,
                                 int64_t lanes) const {
  return own->finish(own->identity(builder, lanes), /*elements=*/0);
}

SmallVector<Type> ScanCombiner::getCarryTypes() const {
  SmallVector<Type> types = own->getTraits().stateTypes;
  if (addsFloats)
    types.push_back(Type(types.front()));
  return types;
}

int64_t ScanCombiner::getCarryBytes() const {
  return llvm::sum_of(
      llvm::map_range(getCarryTypes(), [](Type type) -> int64_t {
        return type.getIntOrFloatBitWidth() / 8;
      }));
}

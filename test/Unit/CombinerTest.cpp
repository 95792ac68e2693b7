// Each public kind's combiner on a few numbers, with no shapes and no code
// generation: its ops are folded.

#include "Scratch.h"

#include "red/Combiner/KindCombiner.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

namespace {
class CombinerTest : public ScratchTest {
protected:
  /// The result for a slice of `f32` that is cut into these leaves.
  double reduce(Kind kind, const std::vector<std::vector<double>> &leaves,
                NanPolicy nan = NanPolicy::Propagate) {
    Type f32 = builder.getF32Type();
    ResultRule rule = describe(kind).result;
    Type result = rule == ResultRule::Position  ? builder.getI64Type()
                  : rule == ResultRule::Boolean ? builder.getI1Type()
                                                : f32;
    std::unique_ptr<Combiner> combiner = KindCombiner::create(
        CombinerAttr::get(&context, kind, f32,
                          getDefaultAccumulator(kind, f32, result), result,
                          false, nan, Tie::First, {}, false, false),
        {});

    Fields state = combiner->identity(builder, 1);
    int64_t elements = 0;
    for (const std::vector<double> &leaf : leaves) {
      Fields own = liftsElements ? combiner->lift({getElement(leaf.front())})
                                 : sweep(*combiner, leaf);
      state = combiner->merge(state, combiner->advance(own, elements));
      elements += static_cast<int64_t>(leaf.size());
    }
    Attribute value = evaluate(combiner->finish(state, elements)[0]);
    if (auto integer = dyn_cast<IntegerAttr>(value))
      return static_cast<double>(integer.getValue().getZExtValue());
    return cast<FloatAttr>(value).getValueAsDouble();
  }

  Fields sweep(const Combiner &combiner, const std::vector<double> &leaf) {
    return sweepLeaf(combiner, {}, [&](Sweep own, const Fields &earlier) {
      Fields accumulator = combiner.start(builder, own);
      for (auto [number, x] : llvm::enumerate(leaf)) {
        accumulator = combiner.step(
            own, accumulator,
            {{getElement(x)}, static_cast<int64_t>(number), earlier, {}});
      }
      return std::pair(combiner.settle(own, accumulator),
                       Leaf{static_cast<int64_t>(leaf.size()), 1});
    });
  }

  Lanes getElement(double x) {
    return {builder, hidden(builder.getF32FloatAttr(static_cast<float>(x)))};
  }

  /// Whether `reduce` lifts its leaves, which then have one element each.
  bool liftsElements = false;
};

/// The gap between the least and the largest element, with only the four
/// methods that a combiner needs.
struct Gap final : Combiner {
  explicit Gap(MLIRContext *context) : Combiner(context) {}

  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    Lanes highest =
        Lanes::number(builder, builder.getF32Type(), lanes, INFINITY);
    return {highest, highest.like(-INFINITY)};
  }
  Fields lift(const Fields &terms) const override {
    return {terms[0], terms[0]};
  }
  Fields merge(const Fields &a, const Fields &b) const override {
    return {plainMin(a[0], b[0]), plainMax(a[1], b[1])};
  }
  Fields finish(const Fields &state, Index) const override {
    return {state[1] - state[0]};
  }
};

constexpr std::pair<Kind, double> kExpected[] = {{Kind::Sum, 10},
                                                 {Kind::Prod, 0},
                                                 {Kind::Min, -2},
                                                 {Kind::Max, 4},
                                                 {Kind::Mean, 2},
                                                 {Kind::SumSq, 52},
                                                 {Kind::L1, 14},
                                                 {Kind::L2, 7.2111026},
                                                 {Kind::LogSum, 2.3025851},
                                                 {Kind::LogSumExp, 5.1055198},
                                                 {Kind::Var, 6.4},
                                                 {Kind::Std, 2.5298221},
                                                 {Kind::Any, 1},
                                                 {Kind::All, 0},
                                                 {Kind::ArgMin, 3},
                                                 {Kind::ArgMax, 1},
                                                 {Kind::CountNonzero, 4}};

TEST_F(CombinerTest, EveryPublicKindHasACase) {
  EXPECT_EQ(std::size(kExpected), listKinds([](const KindInfo &info) {
                                    return info.offeredBy !=
                                           OfferedBy::InternalOps;
                                  }).size());
}

TEST_F(CombinerTest, TheCutIntoLeavesDoesNotMatter) {
  for (auto [kind, expected] : kExpected) {
    SCOPED_TRACE(stringifyKind(kind).str());
    EXPECT_NEAR(reduce(kind, {{0, 4, 4, -2, 4}}), expected, 1e-5);
    EXPECT_NEAR(reduce(kind, {{0, 4}, {4}, {-2, 4}}), expected, 1e-5);
  }
}

TEST_F(CombinerTest, EveryKindLiftsAnElement) {
  liftsElements = true;
  for (auto [kind, expected] : kExpected)
    EXPECT_NEAR(reduce(kind, {{0}, {4}, {4}, {-2}, {4}}), expected, 1e-5)
        << stringifyKind(kind).str();
}

TEST_F(CombinerTest, FourMethodsAreEnough) {
  Gap gap(&context);
  Fields state = gap.merge(sweep(gap, {0, 4, 1}), sweep(gap, {-2, 3}));
  EXPECT_EQ(
      cast<FloatAttr>(evaluate(gap.finish(state, 5)[0])).getValueAsDouble(), 6);
  EXPECT_EQ(gap.getTraits().stateTypes,
            SmallVector<Type>(2, builder.getF32Type()));
  EXPECT_EQ(gap.getTraits().accumulatorBits, 64);
}

TEST_F(CombinerTest, AnIgnoredNanIsAbsent) {
  for (auto [kind, expected] : kExpected) {
    SCOPED_TRACE(stringifyKind(kind).str());
    EXPECT_NEAR(
        reduce(kind, {{0, 4, 4}, {-2, 4, NAN}, {NAN}}, NanPolicy::Ignore),
        expected, 1e-5);
  }
}

TEST_F(CombinerTest, ANanPropagates) {
  for (Kind kind :
       {Kind::Sum, Kind::Min, Kind::Max, Kind::Var, Kind::LogSumExp})
    EXPECT_TRUE(std::isnan(reduce(kind, {{1}, {NAN, 2}})))
        << stringifyKind(kind).str();
  EXPECT_EQ(reduce(Kind::ArgMin, {{1}, {0, NAN}, {NAN}}), 2);
  EXPECT_EQ(reduce(Kind::CountNonzero, {{-0.0}, {NAN, 2}}), 2);
}

TEST_F(CombinerTest, ZerosKeepTheirSigns) {
  EXPECT_TRUE(std::signbit(reduce(Kind::Min, {{0.0}, {-0.0}})));
  EXPECT_FALSE(std::signbit(reduce(Kind::Max, {{-0.0, 0.0}})));
  EXPECT_TRUE(std::signbit(reduce(Kind::Sum, {{-0.0}, {-0.0}})));
  EXPECT_FALSE(std::signbit(reduce(Kind::Sum, {})));
}
} // namespace

// `Index` must give one answer whether it computes now, emits code, or is only
// asked what it knows.

#include "Scratch.h"

#include "red/Support/Index.h"

using namespace mlir;
using namespace mlir::red;

namespace {
using Rule = Index (*)(Index, Index);

class IndexTest : public ScratchTest {
protected:
  /// Runs `rule` on values that are known only at run time, and then runs the
  /// ops that it has emitted.
  int64_t runEmitted(Rule rule, int64_t a, int64_t b) {
    auto hide = [&](int64_t number) {
      return Index(&builder, hidden(builder.getIndexAttr(number)));
    };
    Index first = hide(a);
    return cast<IntegerAttr>(evaluate(rule(first, hide(b)).get(builder)))
        .getInt();
  }
};

TEST_F(IndexTest, ComputesOnConstants) {
  EXPECT_TRUE(ceilDiv(7, 2).is(4));
  EXPECT_TRUE(roundUp(65, 64).is(128));
  EXPECT_TRUE(bitWidth(8).is(4));
  EXPECT_TRUE(floorPowerOfTwo(9).is(8));
  EXPECT_TRUE(ceilPowerOfTwo(9).is(16));
  EXPECT_TRUE((Index(-1) < 0).isTrue());
  EXPECT_TRUE(block.empty());
}

TEST_F(IndexTest, EmittedCodeAgreesWithConstants) {
  const Rule rules[] = {
      [](Index a, Index b) { return a * b - (a + b); },
      [](Index a, Index b) { return a / b + a % b * 100; },
      [](Index a, Index b) { return ceilDiv(a, b) + roundUp(a, b); },
      [](Index a, Index b) { return min(a, 0 - b) + max(a, b) * abs(b - a); },
      [](Index a, Index b) { return popCount(a) + 10 * bitWidth(a); },
      [](Index, Index b) { return floorPowerOfTwo(b) + ceilPowerOfTwo(b); },
      [](Index a, Index b) {
        return select(a < b || (a != 0 && !(a >= 2 * b)), a, b);
      }};
  for (Rule rule : rules)
    for (int64_t a : {0, 1, 7, 64, 1000})
      for (int64_t b : {1, 3, 64})
        EXPECT_EQ(runEmitted(rule, a, b), rule(a, b).getConstant())
            << a << ", " << b;
}

TEST_F(IndexTest, AnUnknownDecidesOnlyWhatItCannotChange) {
  Index unknown(nullptr, Value());
  EXPECT_TRUE((unknown * 0).is(0));
  EXPECT_TRUE((unknown > 3 || true).isTrue());
  EXPECT_TRUE((unknown > 3 && false).isFalse());
  EXPECT_FALSE((unknown + 1).getConstant());
  // Two unknowns need not be the same one.
  Condition equal = unknown == Index(nullptr, Value());
  EXPECT_FALSE(equal.isTrue() || equal.isFalse());
}

TEST_F(IndexTest, OnlyTheLastPieceIsShort) {
  EXPECT_TRUE(getPiece(10, 4, 1).size.is(4));
  EXPECT_TRUE(getPiece(10, 4, 2).begin.is(8));
  EXPECT_TRUE(getPiece(10, 4, 2).size.is(2));
  EXPECT_TRUE(getPiece(12, 4, Index(nullptr, Value())).size.is(4));
}
} // namespace

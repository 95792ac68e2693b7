// The normal form, on constants.

#include "Scratch.h"

#include "red/Schedule/Common/Tuning.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Expand/Generalize.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class LayoutTest : public ScratchTest {
protected:
  /// The normal form of `op` on an input with these strides, and a dense
  /// result.
  std::string normalize(StringRef op, ArrayRef<Index> extents,
                        ArrayRef<Index> strides, ArrayRef<int64_t> reduced) {
    context.loadDialect<func::FuncDialect>();
    std::string result = op.starts_with("arg") ? "i64" : "f32";
    OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(
        "func.func @f(%x: tensor<?xf32>) { %y = red." + op.str() +
            " %x : tensor<?xf32> -> tensor<" + result + "> return }",
        &context);
    EXPECT_TRUE(succeeded(generalizeReductions(*module)));
    Addressing output{0, SmallVector<Index>(extents.size())};
    Index dense = 1;
    for (size_t axis = extents.size(); axis-- > 0;)
      if (!llvm::is_contained(reduced, axis))
        output.strides[axis] = std::exchange(dense, dense * extents[axis]);
    return describeLayout(
        Layout::create(collectOps<GenericOp>(*module).front(),
                       {{0, SmallVector<Index>(strides)}, output}, extents,
                       reduced, /*isOrdered=*/false));
  }
};

TEST_F(LayoutTest, AxesThatContinueOneAnotherMerge) {
  EXPECT_EQ(normalize("reduce sum", {2, 3, 4, 5}, {60, 20, 5, 1}, {2, 3}),
            "kept(6 by [20, 1]) reduced(20 by [1])");
}

TEST_F(LayoutTest, AGapKeepsAxesApart) {
  EXPECT_EQ(normalize("reduce sum", {4, 5}, {8, 1}, {0, 1}),
            "kept(1 by [1, 1]) reduced(4 by [8], 5 by [1])");
}

TEST_F(LayoutTest, UnitAxesGo) {
  EXPECT_EQ(normalize("reduce sum", {3, 1, 5}, {5, 99, 1}, {1, 2}),
            "kept(3 by [5, 1]) reduced(5 by [1])");
}

TEST_F(LayoutTest, TransposedAxesMergeUnlessPositionsTellThemApart) {
  EXPECT_EQ(normalize("reduce sum", {4, 5}, {1, 4}, {0, 1}),
            "kept(1 by [1, 1]) reduced(20 by [1])");
  EXPECT_EQ(normalize("argreduce max", {4, 5}, {1, 4}, {0, 1}),
            "kept(1 by [1, 1]) reduced(5 by [4], 4 by [1])");
}

TEST_F(LayoutTest, AReversedAxisReachesBelowTheFirstElement) {
  Reach reach = Addressing{0, {-10, 2, 0}}.findReach({3, 4, 9});
  EXPECT_TRUE(reach.below.is(20));
  EXPECT_TRUE(reach.size.is(27));
}

TEST_F(LayoutTest, AMapTurnsAxesIntoLoops) {
  AffineExpr i = builder.getAffineDimExpr(0);
  AffineExpr j = builder.getAffineDimExpr(1);
  AffineMap map = AffineMap::get(
      2, 1, {j * 2 + 1, i + j + builder.getAffineSymbolExpr(0)}, &context);
  Addressing walk = Addressing{100, {10, 1}}.follow(map, Index(3));
  EXPECT_TRUE(walk.offset.is(113));
  EXPECT_TRUE(walk.strides[0].is(1));
  EXPECT_TRUE(walk.strides[1].is(21));
}

TEST_F(LayoutTest, PointsCountRowMajor) {
  Point point = locate({{1000}}, {{3, {100}, 4}, {4, {-1}, 1}}, 6);
  EXPECT_TRUE(point.offsets[0].is(1098));
  EXPECT_TRUE(point.position.is(6));
}
} // namespace

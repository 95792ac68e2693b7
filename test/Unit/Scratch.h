// A block to emit ops into, and a way to find their values without compiling.

#ifndef RED_TEST_UNIT_SCRATCH_H
#define RED_TEST_UNIT_SCRATCH_H

#include "red/Dialect/RedOps.h"
#include "red/Support/Evaluator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <gtest/gtest.h>

namespace mlir::red {

class ScratchTest : public testing::Test {
protected:
  ScratchTest() {
    context.loadDialect<RedDialect, arith::ArithDialect, math::MathDialect>();
    builder.setInsertionPointToEnd(&block);
  }

  /// A value that no builder can see through, and that `evaluate` takes for
  /// `constant`.
  Value hidden(TypedAttr constant) {
    constants.push_back(constant);
    return block.addArgument(constant.getType(), builder.getLoc());
  }

  Attribute evaluate(Value value) {
    auto assume = [&](Value unknown) -> Attribute {
      if (auto argument = dyn_cast<BlockArgument>(unknown))
        return constants[argument.getArgNumber()];
      // Upstream folds only the conversions that are exact.
      if (auto narrow = unknown.getDefiningOp<arith::TruncFOp>())
        return builder.getFloatAttr(
            narrow.getType(),
            cast<FloatAttr>(evaluate(narrow.getIn())).getValueAsDouble());
      return nullptr;
    };
    return Evaluator(assume).evaluate(value);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Block block;
  ImplicitLocOpBuilder builder{UnknownLoc::get(&context), &context};

private:
  SmallVector<Attribute> constants;
};

} // namespace mlir::red

#endif // RED_TEST_UNIT_SCRATCH_H

#include "red/Dialect/Stages.h"

using namespace mlir;
using namespace mlir::red;

Stages::Stages(Block &body, size_t numInputs, size_t numScalars, bool isScan)
    : body(body), isScan(isScan) {
  for (BlockArgument argument : body.getArguments().drop_back(numScalars))
    places[argument] =
        argument.getArgNumber() < numInputs ? Place{true, 0} : Place{false, 1};
  for (Operation &op : body) {
    Place place;
    for (Value operand : op.getOperands()) {
      place.isOfPoint |= isOfPoint(operand);
      place.stage = std::max(place.stage, getStage(operand));
    }
    if (takesWholeSlice(&op)) {
      place = {false, place.stage + 1};
      reductions = std::max(reductions, place.stage);
    }
    for (Value result : op.getResults())
      places[result] = place;
  }
}

bool Stages::writesPoints(size_t number) const {
  auto yield = cast<YieldOp>(body.back());
  return isScan || isOfPoint(yield.getOperand(number)) ||
         llvm::is_contained(yield.getPoints().value_or(ArrayRef<int64_t>()),
                            number);
}

bool Stages::writesAnyPoints() const {
  return llvm::any_of(llvm::seq(body.back().getNumOperands()),
                      [&](size_t number) { return writesPoints(number); });
}

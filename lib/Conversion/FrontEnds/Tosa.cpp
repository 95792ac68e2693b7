// Lowers TOSA with upstream's passes. Upstream's own pipeline would also
// canonicalize, and refuse whatever lies outside a profile of the standard.

#include "Importers.h"
#include "red/Support/Limits.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::red;

/// Erases the constant shapes that the lowered ops leave behind.
static LogicalResult checkNoneIsLeft(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : llvm::reverse(ops)) {
    if (op->getName().getDialectNamespace() != "tosa")
      continue;
    if (!isOpTriviallyDead(op))
      return op->emitOpError("has no lowering");
    op->erase();
  }
  return success();
}

LogicalResult red::lowerTosa(ModuleOp module,
                             function_ref<LogicalResult(OpPassManager &)> run) {
  OpPassManager passes(ModuleOp::getOperationName());
  OpPassManager &function = passes.nest<func::FuncOp>();
  // Only this pass has a lowering for a transposed convolution.
  function.addPass(tosa::createTosaOptionalDecompositionsPass());
  function.addPass(createTosaToSCFPass());
  function.addPass(tosa::createTosaToLinalgNamed());
  function.addPass(tosa::createTosaToLinalg());
  function.addPass(createTosaToArithPass({/*includeApplyRescale=*/true}));
  function.addPass(createTosaToTensorPass());
  return reportFailureAsLimit(
      module, "an op of TOSA that MLIR can lower to linalg", [&] {
        return failure(failed(run(passes)) || failed(checkNoneIsLeft(module)));
      });
}

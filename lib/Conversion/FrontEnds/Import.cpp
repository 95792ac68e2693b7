// Rewrites the ops that front ends leave beside linalg.

#include "ForeignOp.h"
#include "Importers.h"
#include "PassDetail.h"
#include "Syntax.h"
#include "Transforms/Prepare/Steps.h"

#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDIMPORT
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

static LogicalResult importBarrier(Operation *op) {
  return replace(op, llvm::to_vector(op->getOperands()));
}

using Importer = LogicalResult(Operation *);

static Importer *findImporter(Operation *op) {
  return llvm::StringSwitch<Importer *>(op->getName().getStringRef())
      .Case("tm_tensor.attention", importTmTensorAttention)
      .Case("tm_tensor.scan", importTmTensorScan)
      .Case("tm_tensor.scatter", importTmTensorScatter)
      .Case("tm_tensor.topk", importTmTensorTopK)
      .Cases({"tm_tensor.sort", "stablehlo.sort"}, importSort)
      .Cases({"stablehlo.case", "stablehlo.if"}, importStableHloBranch)
      .Case("stablehlo.optimization_barrier", importBarrier)
      .Case("stablehlo.scatter", importStableHloScatter)
      .Case("stablehlo.while", importStableHloWhile)
      .Case("tosa.scatter", importTosaScatter)
      .Default(nullptr);
}

/// Whether `op` ends a region of an op that is imported, and so goes with that.
static bool endsImportedRegion(Operation *op) {
  return llvm::is_contained({"tm_tensor.yield", "stablehlo.return"},
                            op->getName().getStringRef()) &&
         op == &op->getBlock()->back() && findImporter(op->getParentOp());
}

/// Inner ops come before the ops around them.
static SmallVector<Operation *> collectImported(ModuleOp module,
                                                StringRef prefix = "") {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (findImporter(op) && op->getName().getStringRef().starts_with(prefix))
      ops.push_back(op);
  });
  return ops;
}

/// Each of `ops` must come after the ops that compute its operands, since an
/// import erases those if nothing else reads them.
static LogicalResult importAll(ArrayRef<Operation *> ops) {
  for (Operation *op : ops)
    if (failed(findImporter(op)(op)))
      return failure();
  return success();
}

namespace {
struct Import final : red::impl::RedImportBase<Import> {
  void runOnOperation() override {
    if (failed(import(getOperation())))
      signalPassFailure();
  }

  LogicalResult import(ModuleOp module) {
    bool hasTosa = false;
    WalkResult checked = module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      hasTosa |= op->getName().getDialectNamespace() == "tosa";
      if (!isOfFrontEnd(op->getName()) || findImporter(op) ||
          endsImportedRegion(op))
        return WalkResult::advance();
      return WalkResult(emitError(op->getLoc(), adviseOn(op->getName())));
    });
    if (checked.wasInterrupted())
      return failure();
    auto run = [&](OpPassManager &passes) {
      return runPipeline(passes, module);
    };
    if (hasTosa && (failed(importAll(collectImported(module, "tosa."))) ||
                    failed(lowerTosa(module, run))))
      return failure();

    SmallVector<Operation *> ops = collectImported(module);
    if (ops.empty())
      return success();
    for (Operation *op : ops)
      if (op->getName().stripDialect() == "scatter" &&
          op->getNumOperands() > 1 &&
          getElementTypeOrSelf(op->getOperand(1)).isUnsignedInteger())
        op->setAttr(kUnsignedIndicesAttrName, UnitAttr::get(&getContext()));
    stripSignedness(module);
    return importAll(ops);
  }
};
} // namespace

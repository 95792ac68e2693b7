// Small questions about the IR that several stages ask.

#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace mlir::red;

Value red::getRoot(Value value) {
  while (auto view = value.getDefiningOp<ViewLikeOpInterface>())
    value = view.getViewSource();
  return value;
}

bool red::usesTensors(Operation *root) {
  auto hasTensor = [](TypeRange types) {
    return llvm::any_of(types, llvm::IsaPred<TensorType>);
  };
  return root
      ->walk([&](Operation *op) {
        return hasTensor(op->getOperandTypes()) ||
                       hasTensor(op->getResultTypes())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

bool red::isInHostFunction(Operation *op, Operation *root) {
  bool isInFunction = false;
  do {
    op = op->getParentOp();
    // An op that is not registered might be a symbol table.
    if (!op->isRegistered() || isa<gpu::GPUDialect>(op->getDialect()) ||
        (op != root && op->hasTrait<OpTrait::SymbolTable>()))
      return false;
    isInFunction |= isa<FunctionOpInterface>(op);
  } while (op != root);
  return isInFunction;
}

void red::eraseUnusedOpsBetween(Operation *first, Operation *end) {
  for (Operation *op = end->getPrevNode(); op != first;) {
    Operation *current = std::exchange(op, op->getPrevNode());
    if (isOpTriviallyDead(current))
      current->erase();
  }
}

LogicalResult red::verifyNoStages(Operation *root) {
  WalkResult found = root->walk([](Operation *op) {
    auto generic = dyn_cast<GenericOp>(op);
    auto strided = dyn_cast<StridedOp>(op);
    if (!(generic && generic.isStaged()) && !(strided && strided.isStaged()))
      return WalkResult::advance();
    op->emitError("expected an op of one stage, found a staged one; leave out "
                  "--red-fuse-stages before this pass");
    return WalkResult::interrupt();
  });
  return failure(found.wasInterrupted());
}

bool red::countsWindows(GenericOp op, size_t loop) {
  return op.getWindow() && llvm::is_contained(op.getReducedDims(), loop + 1);
}

bool red::coversSpace(GenericOp op, AffineMap map) {
  return llvm::all_of(llvm::enumerate(op.getStaticExtents()), [&](auto extent) {
    size_t loop = extent.index();
    // An element serves several windows, but their kernel reads it once. Nor is
    // it read for each group or rank.
    return extent.value() == 1 || countsWindows(op, loop) ||
           (op.getFormInfo().layout.countsResults &&
            loop + 1 == map.getNumDims()) ||
           map.isFunctionOfDim(loop);
  });
}

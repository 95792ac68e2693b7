// Bufferizes a whole module.
//
// Upstream's deallocation assumes that it owns every buffer: it would free a
// memref that the user's function returned, and refuse a `memref.dealloc`. So
// what was a memref before bufferization is hidden from it.

#include "PassDetail.h"
#include "red/Transforms/Transforms.h"

#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Dialect/Bufferization/IR/BufferDeallocationOpInterface.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDBUFFERIZE
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::red;

static constexpr StringLiteral kUserCastAttrName = "red.user_memref";

static bool usesTensors(func::FuncOp function) {
  auto hasTensor = [](TypeRange types) {
    return llvm::any_of(types, llvm::IsaPred<TensorType>);
  };
  return function
      .walk([&](Operation *op) {
        return hasTensor(op->getOperandTypes()) ||
                       hasTensor(op->getResultTypes())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// The buffer that `value` is a view of.
static Value getRoot(Value value) {
  while (auto view = value.getDefiningOp<ViewLikeOpInterface>())
    value = view.getViewSource();
  return value;
}

static bool holdsTensor(Value buffer) {
  return getRoot(buffer).getDefiningOp<ToBufferOp>() != nullptr;
}

/// Keeps arguments unwritten, and marks the memory that the user manages.
static void prepare(func::FuncOp function) {
  Builder builder(function);
  for (BlockArgument argument : function.getArguments())
    if (isa<TensorType>(argument.getType()) &&
        !function.getArgAttr(argument.getArgNumber(),
                             BufferizationDialect::kWritableAttrName))
      function.setArgAttr(argument.getArgNumber(),
                          BufferizationDialect::kWritableAttrName,
                          builder.getBoolAttr(false));

  function.walk([&](Operation *op) {
    auto dealloc = dyn_cast<memref::DeallocOp>(op);
    // A tensor is freed for the user, who may also have said so.
    if (isa<DeallocTensorOp>(op) ||
        (dealloc && holdsTensor(dealloc.getMemref())))
      return op->erase();
    if (isa<memref::AllocOp, memref::DeallocOp, memref::ReallocOp, gpu::AllocOp,
            gpu::DeallocOp>(op) &&
        !op->removeAttr(kTensorStorageAttrName))
      op->setAttr(BufferizationDialect::kManualDeallocation,
                  builder.getUnitAttr());
    // One-shot analysis needs `restrict`, which is harmless if nothing writes.
    if (auto view = dyn_cast<ToTensorOp>(op); view && !view.getWritable())
      view.setRestrict(true);
  });
}

static Value createUserCast(OpBuilder &builder, Value value, Type type) {
  auto cast =
      UnrealizedConversionCastOp::create(builder, value.getLoc(), type, value);
  cast->setAttr(kUserCastAttrName, builder.getUnitAttr());
  return cast.getResult(0);
}

/// For each function, which of its results were memrefs before bufferization.
using UserResults = DenseMap<StringAttr, SmallVector<bool>>;

/// Wraps the user's memrefs in a tuple where they cross a call or a return.
static void hideUserMemRefs(func::FuncOp function, UserResults &userResults) {
  function.walk([&](func::CallOp call) {
    OpBuilder builder(call->getBlock(), std::next(call->getIterator()));
    for (auto [result, isUsers] : llvm::zip(
             call.getResults(), userResults[call.getCalleeAttr().getAttr()])) {
      if (!isUsers)
        continue;
      Value visible = createUserCast(builder, result, result.getType());
      result.replaceAllUsesExcept(visible, visible.getDefiningOp());
      result.setType(builder.getTupleType(result.getType()));
    }
  });
  function.walk([&](func::ReturnOp op) {
    OpBuilder builder(op);
    for (auto [operand, isUsers] : llvm::zip(
             op->getOpOperands(), userResults[function.getSymNameAttr()])) {
      // A tensor's storage must outlive the function, so it stays in sight.
      Value value = operand.get();
      Operation *root = getRoot(value).getDefiningOp();
      if (isUsers &&
          (!root || root->hasAttr(BufferizationDialect::kManualDeallocation) ||
           root->hasAttr(kUserCastAttrName) || isa<memref::GetGlobalOp>(root)))
        operand.set(createUserCast(builder, value,
                                   builder.getTupleType(value.getType())));
    }
  });
}

static void revealUserMemRefs(func::FuncOp function) {
  function.walk([](UnrealizedConversionCastOp cast) {
    if (!cast->hasAttr(kUserCastAttrName))
      return;
    Value source = cast.getOperand(0);
    if (isa<TupleType>(source.getType()))
      source.setType(cast.getType(0));
    cast.getResult(0).replaceAllUsesWith(source);
    cast.erase();
  });
}

/// The caller frees each result, so no two may share an allocation.
static void separateResults(func::ReturnOp op, ArrayRef<bool> isUsers) {
  OpBuilder builder(op);
  DenseSet<Value> roots;
  for (auto [operand, skip] : llvm::zip(op->getOpOperands(), isUsers))
    if (!skip && isa<MemRefType>(operand.get().getType()) &&
        !roots.insert(getRoot(operand.get())).second)
      operand.set(CloneOp::create(builder, op.getLoc(), operand.get()));
}

/// Where both have a dynamic stride, upstream takes a view for a dense memref,
/// as when a function returns a slice.
static void copyUnlessDense(memref::CastOp cast) {
  auto source = dyn_cast<MemRefType>(cast.getSource().getType());
  auto target = dyn_cast<MemRefType>(cast.getType());
  if (!source || !target || source.getLayout().isIdentity() ||
      !target.getLayout().isIdentity() ||
      ShapedType::isStaticShape(target.getStridesAndOffset().first))
    return;
  ImplicitLocOpBuilder builder(cast.getLoc(), cast);
  Value dense = memref::AllocOp::create(
      builder, memref::getMixedSizes(builder, cast.getLoc(), cast.getSource()),
      target.getElementType());
  memref::CopyOp::create(builder, cast.getSource(), dense);
  cast.getSourceMutable().assign(dense);
}

static LogicalResult bufferizeFunctions(ModuleOp module) {
  module.walk([](memref::CastOp cast) {
    cast->setAttr(kUserCastAttrName, UnitAttr::get(cast.getContext()));
  });
  OneShotBufferizationOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.allowReturnAllocsFromLoops = true;
  options.setFunctionBoundaryTypeConversion(LayoutMapOption::IdentityLayoutMap);
  BufferizationState state;
  if (failed(runOneShotModuleBufferize(module, options, state)))
    return failure();
  for (memref::CastOp cast : collectOps<memref::CastOp>(module))
    if (!cast->removeAttr(kUserCastAttrName))
      copyUnlessDense(cast);
  return success();
}

namespace {
struct Bufferize final : red::impl::RedBufferizeBase<Bufferize> {
  void runOnOperation() override {
    if (failed(bufferize(getOperation())))
      signalPassFailure();
  }

  LogicalResult bufferize(ModuleOp module) {
    if (failed(stripQuantizedTypes(module)) || failed(expandPacking(module)))
      return failure();
    UserResults userResults;
    SmallVector<func::FuncOp> withTensors;
    for (auto function : module.getOps<func::FuncOp>()) {
      userResults[function.getSymNameAttr()] = llvm::map_to_vector(
          function.getResultTypes(), llvm::IsaPred<BaseMemRefType>);
      if (usesTensors(function))
        withTensors.push_back(function);
    }
    for (func::FuncOp function : withTensors)
      prepare(function);

    OpPassManager cleanUp(func::FuncOp::getOperationName());
    cleanUp.addPass(createCanonicalizerPass());
    cleanUp.addPass(createCSEPass());
    if (failed(bufferizeFunctions(module)))
      return failure();

    SymbolTableCollection symbols;
    for (func::FuncOp function : withTensors) {
      if (failed(runPipeline(cleanUp, function)))
        return failure();
      FunctionType type = function.getFunctionType();
      hideUserMemRefs(function, userResults);
      if (failed(deallocateBuffersOwnershipBased(function, {}, symbols)))
        return failure();
      revealUserMemRefs(function);
      function.setFunctionType(type);
    }

    OpPassManager lower(ModuleOp::getOperationName());
    lower.addPass(createCanonicalizerPass());
    lower.addPass(createBufferDeallocationSimplificationPass());
    lower.addPass(createLowerDeallocationsPass());
    lower.addPass(createCSEPass());
    lower.addPass(createCanonicalizerPass());
    if (failed(runPipeline(lower, module)))
      return failure();

    // Last, since canonicalization would drop these copies again.
    for (func::FuncOp function : withTensors)
      function.walk([&](func::ReturnOp op) {
        separateResults(op, userResults[function.getSymNameAttr()]);
      });
    OpPassManager lowerClones(ModuleOp::getOperationName());
    lowerClones.addPass(createConvertBufferizationToMemRefPass());
    return runPipeline(lowerClones, module);
  }
};
} // namespace

// Bufferizes a whole module.
//
// Upstream's deallocation assumes that it owns every buffer: it would free a
// memref that the user's function returned, and refuse a `memref.dealloc`. So
// what was a memref before bufferization is hidden from it.

#include "PassDetail.h"
#include "Steps.h"
#include "red/Support/Limits.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Common/Subviews.h"
#include "red/Transforms/Expand/Generalize.h"
#include "red/Transforms/Views/Views.h"

#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Dialect/Bufferization/IR/BufferDeallocationOpInterface.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDBUFFERIZE
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::red;

static constexpr StringLiteral kUserCastAttrName = "red.user_memref";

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
    if (auto empty = dyn_cast<tensor::EmptyOp>(op)) {
      IRRewriter rewriter(op);
      rewriter.replaceOpWithNewOp<AllocTensorOp>(op, empty.getType(),
                                                 empty.getDynamicSizes());
      return;
    }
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
  mendSubviews(module);
  for (memref::CastOp cast : collectOps<memref::CastOp>(module))
    if (!cast->removeAttr(kUserCastAttrName))
      copyUnlessDense(cast);
  return success();
}

static LogicalResult freeTemporaries(func::FuncOp function,
                                     UserResults &userResults,
                                     SymbolTableCollection &symbols) {
  shortenLifetimes(function, [&](func::CallOp call) {
    return llvm::is_contained(userResults[call.getCalleeAttr().getAttr()],
                              true);
  });
  FunctionType type = function.getFunctionType();
  hideUserMemRefs(function, userResults);
  if (failed(reportFailureAsLimit(
          function, "an op around which MLIR can free the buffers of tensors",
          [&] {
            return deallocateBuffersOwnershipBased(function, {}, symbols);
          })))
    return failure();
  lowerSmallDeallocations(function);
  revealUserMemRefs(function);
  function.setFunctionType(type);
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
    Simplifier simplify(&getContext());
    for (func::FuncOp function : withTensors) {
      convertElementwiseOps(function);
      convertSwitches(function);
      simplify.onTensors(function);
      expandLargeSplats(function);
      keepUnwrittenElements(function);
      hideResultExtents(function);
      limitBufferSharing(function);
      separateLoopTensors(function);
      prepare(function);
    }
    if (failed(reportFailureAsLimit(
            module, "a use of tensors that MLIR can bufferize",
            [&] { return bufferizeFunctions(module); })))
      return failure();

    SymbolTableCollection symbols;
    for (func::FuncOp function : withTensors) {
      simplify.onBuffers(function);
      if (failed(freeTemporaries(function, userResults, symbols)))
        return failure();
    }
    if (failed(run(createLowerDeallocationsPass())))
      return failure();
    for (func::FuncOp function : withTensors) {
      simplify.onBuffers(function);
      function.walk([&](func::ReturnOp op) {
        separateResults(op, userResults[function.getSymNameAttr()]);
      });
    }
    return run(createConvertBufferizationToMemRefPass());
  }

  LogicalResult run(std::unique_ptr<Pass> pass) {
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(std::move(pass));
    return reportFailureAsLimit(
        getOperation(), "a buffer that MLIR can copy and free",
        [&] { return runPipeline(passes, getOperation()); });
  }
};
} // namespace

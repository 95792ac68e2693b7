// From buffers and loops to the LLVM dialect.

#include "Conversion/Common/Arithmetic.h"
#include "Conversion/Common/CallingConvention.h"
#include "PassDetail.h"
#include "Steps.h"
#include "red/Schedule/Cpu/CpuTarget.h"
#include "red/Support/Limits.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/Vector/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDLOWERTOLLVM
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// With no CPU named, `f16` is left to whichever compiles the LLVM IR. So is
/// fused multiply-add, so that `exp` has the same bits as in a GPU's kernels.
static constexpr Instructions kUnknownCpuInstructions{/*fusedMultiplyAdd=*/true,
                                                      /*halfConversion=*/true};

/// The kernels' loops are as unrolled and as vectorized as they should be. Left
/// to LLVM they would only take longer to compile.
static void pinKernelLoops(ModuleOp module) {
  MLIRContext *context = module.getContext();
  auto yes = BoolAttr::get(context, true);
  auto annotation = LLVM::LoopAnnotationAttr::get(
      context, {},
      LLVM::LoopVectorizeAttr::get(context, yes, {}, {}, {}, {}, {}, {}), {},
      LLVM::LoopUnrollAttr::get(context, yes, {}, {}, {}, {}, {}, {}), {}, {},
      {}, {}, {}, {}, {}, yes, {}, {}, {});
  for (auto function : module.getOps<func::FuncOp>())
    if (function->removeAttr(Emitter::kGeneratedAttrName))
      function.walk([&](scf::ForOp loop) {
        loop->setAttr("loop_annotation", annotation);
      });
}

/// Upstream would call `memrefCopy`, which only its runner's library has.
static void lowerStridedCopy(memref::CopyOp op) {
  if (llvm::all_of(op->getOperandTypes(),
                   [](Type type) {
                     auto buffer = dyn_cast<MemRefType>(type);
                     return buffer && buffer.getLayout().isIdentity() &&
                            (!buffer.hasStaticShape() ||
                             buffer.getNumElements() > 0);
                   }) ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return;
  OpBuilder builder(op);
  linalg::CopyOp::create(builder, op.getLoc(), op.getSource(), op.getTarget());
  op.erase();
}

/// Upstream's lowering of `memref.expand_shape` ignores the op's output shape,
/// and divides the source's extents instead. It crashes if one axis expands
/// into several dynamic ones, so such an op becomes a `reinterpret_cast` here.
static void lowerExpansion(memref::ExpandShapeOp op) {
  MemRefType type = op.getResultType();
  SmallVector<ReassociationIndices> groups = op.getReassociationIndices();
  if (llvm::all_of(groups, [&](ArrayRef<int64_t> group) {
        return llvm::count_if(group, [&](int64_t dim) {
                 return type.isDynamicDim(dim);
               }) <= 1;
      }))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  // What the type states must be static in the new op too.
  auto prefer = [&](int64_t stated, Value found) -> OpFoldResult {
    if (ShapedType::isDynamic(stated))
      return found;
    return builder.getIndexAttr(stated);
  };
  auto source = memref::ExtractStridedMetadataOp::create(builder, op.getSrc());
  auto [statedStrides, statedOffset] = type.getStridesAndOffset();
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  SmallVector<OpFoldResult> strides(sizes.size());
  for (auto [group, innermost] : llvm::zip_equal(groups, source.getStrides())) {
    Value stride = innermost;
    for (int64_t dim : llvm::reverse(group)) {
      Value size =
          getValueOrCreateConstantIndexOp(builder, op.getLoc(), sizes[dim]);
      sizes[dim] = prefer(type.getDimSize(dim), size);
      strides[dim] = prefer(statedStrides[dim], stride);
      stride = arith::MulIOp::create(builder, stride, size);
    }
  }
  op.replaceAllUsesWith(Value(memref::ReinterpretCastOp::create(
      builder, type, source.getBaseBuffer(),
      prefer(statedOffset, source.getOffset()), sizes, strides)));
  op.erase();
}

/// Upstream's first choice, `exp(x) - 1`, has no correct digit near 0.
static void callLibmForExpm1(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  (void)applyOpPatternsGreedily(
      llvm::to_vector_of<Operation *>(collectOps<math::ExpM1Op>(module)),
      std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

/// LLVM would turn storing a choice between a new vector and the one that was
/// there into a masked store, which takes AMD's AVX2 cores dozens of cycles.
static void keepStoresWhole(ModuleOp module) {
  module.walk([](LLVM::StoreOp store) {
    auto choice = store.getValue().getDefiningOp<LLVM::SelectOp>();
    if (choice && isa<VectorType>(choice.getCondition().getType()) &&
        (choice.getTrueValue().getDefiningOp<LLVM::LoadOp>() ||
         choice.getFalseValue().getDefiningOp<LLVM::LoadOp>()))
      store.setVolatile_(true);
  });
}

/// Upstream tells LLVM that an index times a stride never wraps as an unsigned
/// number, which is false if the stride is negative.
static void allowNegativeStrides(ModuleOp module) {
  module.walk([](LLVM::GEPOp address) {
    SmallVector<Value> terms(address.getDynamicIndices());
    while (!terms.empty()) {
      auto term = terms.pop_back_val()
                      .getDefiningOp<LLVM::IntegerOverflowFlagsInterface>();
      if (!term || !term.hasNoUnsignedWrap())
        continue;
      term.setOverflowFlags(term.getOverflowFlags() &
                            ~LLVM::IntegerOverflowFlags::nuw);
      address.setNoWrapFlags(address.getNoWrapFlags() &
                             ~LLVM::GEPNoWrapFlags::nuw);
      llvm::append_range(terms, term->getOperands());
    }
  });
}

static void addStructuredLowerings(OpPassManager &passes) {
  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(memref::createExpandReallocPass());
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(vector::createLowerVectorMaskPass());
  functions.addPass(vector::createLowerVectorMultiReductionPass());
}

static void addUpstreamConversions(OpPassManager &passes) {
  passes.addPass(createConvertVectorToSCFPass());
  passes.addPass(memref::createExpandOpsPass());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createSCFToControlFlowPass());
  // Indices may pass 2^31.
  ConvertVectorToLLVMPassOptions vectorOptions;
  vectorOptions.force32BitVectorIndices = false;
  passes.addPass(createConvertVectorToLLVMPass(vectorOptions));
  passes.addPass(createConvertMathToLLVMPass({/*approximateLog1p=*/false}));
  passes.addPass(createConvertMathToLibmPass());
  passes.addPass(createConvertToLLVMPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
}

/// The JIT would use the host's instructions in a function that lacks either
/// attribute.
static void setTarget(ModuleOp module, const CpuTarget &target) {
  Builder builder(module);
  auto features = LLVM::TargetFeaturesAttr::get(
      module.getContext(), llvm::to_vector_of<StringRef>(target.features));
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    if (function.isExternal())
      continue;
    function.setTargetCpu(target.name);
    function.setTargetFeaturesAttr(features);
  }
  if (!target.triple.empty())
    module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                    builder.getStringAttr(target.triple));
}

static LogicalResult checkAllLowered(ModuleOp module) {
  // A leftover cast only points at its cause, so any other op is named first.
  Operation *leftover = nullptr;
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa_and_present<LLVM::LLVMDialect>(op->getDialect()) &&
        (!leftover || (isa<UnrealizedConversionCastOp>(leftover) &&
                       !isa<UnrealizedConversionCastOp>(op))))
      leftover = op;
  });
  if (!leftover)
    return success();
  return reportLimit(leftover->getLoc(),
                     "an op that lowers to the LLVM dialect",
                     "'" + leftover->getName().getStringRef() + "'");
}

namespace {
struct LowerToLLVM final : red::impl::RedLowerToLLVMBase<LowerToLLVM> {
  using RedLowerToLLVMBase::RedLowerToLLVMBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    RedLowerToLLVMBase::getDependentDialects(registry);
    OpPassManager passes(ModuleOp::getOperationName());
    addStructuredLowerings(passes);
    addUpstreamConversions(passes);
    passes.getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(lower(getOperation())))
      signalPassFailure();
  }

  LogicalResult run(void (*add)(OpPassManager &)) {
    OpPassManager passes(ModuleOp::getOperationName());
    add(passes);
    return reportFailureAsLimit(
        getOperation(), "an op that MLIR can lower to the LLVM dialect",
        [&] { return runPipeline(passes, getOperation()); });
  }

  LogicalResult lower(ModuleOp module) {
    StringRef name = cpu;
    if (auto kernels =
            dyn_cast_if_present<StringAttr>(module->removeAttr(kCpuAttrName))) {
      if (!name.empty() && name != kernels.getValue())
        return emitError(module.getLoc(),
                         "expected the CPU of the module's kernels, ")
               << kernels << ", found \"" << name << '"';
      name = kernels.getValue();
    }
    std::optional<CpuTarget> target =
        name.empty() ? std::nullopt : CpuTarget::lookup(name, module.getLoc());
    if (!name.empty() && !target)
      return failure();

    for (memref::CopyOp op : collectOps<memref::CopyOp>(module))
      lowerStridedCopy(op);
    for (memref::ExpandShapeOp op : collectOps<memref::ExpandShapeOp>(module))
      lowerExpansion(op);
    lowerChecks(module);
    fillSplatGlobalsLazily(module);
    shareRepeatedOps(module);
    if (failed(run(addStructuredLowerings)))
      return failure();
    expandVectorOps(module);
    if (failed(expandArithmetic(module, target ? target->instructions
                                               : kUnknownCpuInstructions)))
      return failure();
    callLibmForExpm1(module);
    lowerParallelLoops(module);
    checkAllocations(module);
    splitLongBlocks(module);
    accessWholeBytes(module);
    pinKernelLoops(module);
    if (failed(run(addUpstreamConversions)) || failed(checkAllLowered(module)))
      return failure();
    keepStoresWhole(module);
    allowNegativeStrides(module);
    if (module->removeAttr(kExportedAttrName)) {
      finishExports(module);
    } else {
      defineFailFunctions(module);
      if (target)
        useDefaultFloatModeInWrappers(module, *target);
    }
    if (target)
      setTarget(module, *target);
    return success();
  }
};
} // namespace

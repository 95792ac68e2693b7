// From the `gpu` dialect to embedded NVIDIA kernels and calls of the runtime.

#include "Conversion/Common/Arithmetic.h"
#include "Conversion/RedToGPU/HostCalls.h"
#include "Conversion/RedToGPU/Launcher.h"
#include "PassDetail.h"
#include "Steps.h"
#include "red/Schedule/Gpu/GpuSchedule.h"
#include "red/Support/Limits.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDLOWERGPUTONVVM
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// Upstream calls libdevice for these, whose `f32` square root is only
/// approximate. LLVM's intrinsics are exact, and need no toolkit.
static Value createExactIntrinsic(LLVM::CallOp call) {
  ImplicitLocOpBuilder builder(call.getLoc(), call);
  StringRef name = call.getCallee().value_or("");
  ValueRange arguments = call.getArgOperands();
  if (name == "__nv_sqrtf" || name == "__nv_sqrt")
    return LLVM::SqrtOp::create(builder, arguments[0]);
  if (name == "__nv_fmaf" || name == "__nv_fma")
    return LLVM::FMAOp::create(builder, arguments[0], arguments[1],
                               arguments[2]);
  if (name == "__nv_fabsf" || name == "__nv_fabs")
    return LLVM::FAbsOp::create(builder, arguments[0]);
  // The emulator would call libm's, which do not skip a signalling NaN.
  if (name == "__nv_fminf" || name == "__nv_fmin")
    return LLVM::MinNumOp::create(builder, arguments[0], arguments[1]);
  if (name == "__nv_fmaxf" || name == "__nv_fmax")
    return LLVM::MaxNumOp::create(builder, arguments[0], arguments[1]);
  if (name == "__nv_abs")
    return LLVM::AbsOp::create(builder, arguments[0].getType(), arguments[0],
                               /*is_int_min_poison=*/false);
  return nullptr;
}

static void useExactIntrinsics(gpu::GPUModuleOp kernels) {
  for (LLVM::CallOp call : collectOps<LLVM::CallOp>(kernels))
    if (Value exact = createExactIntrinsic(call)) {
      call.getResult().replaceAllUsesWith(exact);
      call.erase();
    }
  for (LLVM::LLVMFuncOp function : collectOps<LLVM::LLVMFuncOp>(kernels))
    if (function.isExternal() && function.symbolKnownUseEmpty(kernels))
      function.erase();
}

/// Our kernels order their atomics with fences and barriers of their own.
/// Upstream's atomics would add slower ones, for the whole system.
static void relaxAtomics(gpu::GPUModuleOp kernels) {
  for (LLVM::AtomicRMWOp op : collectOps<LLVM::AtomicRMWOp>(kernels))
    if (op->getParentOp()->hasAttr(Emitter::kGeneratedAttrName)) {
      op.setOrdering(LLVM::AtomicOrdering::monotonic);
      op.setSyncscope("device");
    }
}

/// If an array in shared memory states no alignment, LLVM's optimizer assumes
/// 16 bytes and merges loads, while its PTX declares only that of one element.
/// An alignment that divides the array's size wastes little room.
static void alignSharedArrays(gpu::GPUModuleOp kernels) {
  constexpr uint64_t kWidestAccess = 16;
  DataLayout layout(kernels);
  for (auto array : kernels.getOps<LLVM::GlobalOp>())
    if (!array.getAlignment())
      array.setAlignment(
          llvm::MinAlign(layout.getTypeSize(array.getType()), kWidestAccess));
}

static void boundRegisters(gpu::GPUModuleOp kernels) {
  Builder builder(kernels);
  for (auto kernel : kernels.getOps<LLVM::LLVMFuncOp>()) {
    // Otherwise ptxas spills a few registers to fit one more block.
    if (!kernel->removeAttr(kLatencyBoundAttrName) &&
        kernel->hasAttr(NVVM::NVVMDialect::getMaxntidAttrName()))
      kernel->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                      builder.getI32IntegerAttr(1));
    if (Attribute most = kernel->removeAttr(kRegistersAttrName))
      kernel->setAttr(NVVM::NVVMDialect::getMaxnregAttrName(), most);
  }
}

static void addKernelLowering(OpPassManager &passes, bool hasNarrowIndices) {
  passes.addPass(createLowerAffinePass());
  passes.addPass(createSCFToControlFlowPass());
  ConvertGpuOpsToNVVMOpsOptions options;
  options.indexBitwidth = hasNarrowIndices ? 32 : 64;
  passes.addPass(createConvertGpuOpsToNVVMOps(options));
  // What libdevice lacks, such as the magnitude of a byte.
  passes.addPass(createConvertMathToLLVMPass({/*approximateLog1p=*/false}));
  passes.addPass(createReconcileUnrealizedCastsPass());
  passes.addPass(createCanonicalizerPass());
}

namespace {
struct LowerGpuToNVVM final : red::impl::RedLowerGpuToNVVMBase<LowerGpuToNVVM> {
  using RedLowerGpuToNVVMBase::RedLowerGpuToNVVMBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    RedLowerGpuToNVVMBase::getDependentDialects(registry);
    OpPassManager passes(gpu::GPUModuleOp::getOperationName());
    addKernelLowering(passes, false);
    passes.getDependentDialects(registry);
    NVVM::registerNVVMTargetInterfaceExternalModels(registry);
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  void runOnOperation() override {
    if (failed(lower(getOperation())))
      signalPassFailure();
  }

  FailureOr<LLVM::GlobalOp> compile(gpu::GPUModuleOp kernels,
                                    SymbolTable &symbols) {
    OpPassManager passes(gpu::GPUModuleOp::getOperationName());
    addKernelLowering(passes, kernels->hasAttr(kNarrowIndicesAttrName));
    if (failed(expandArithmetic(kernels, GpuTarget::of(kernels).instructions)))
      return failure();
    accessWholeBytes(kernels);
    if (failed(reportFailureAsLimit(
            kernels, "an op that MLIR can lower for an NVIDIA GPU",
            [&] { return runPipeline(passes, kernels); })))
      return failure();
    useExactIntrinsics(kernels);
    saveInstructions(kernels);
    relaxAtomics(kernels);
    if (emulate)
      return emulateKernels(kernels, symbols);
    alignSharedArrays(kernels);
    boundRegisters(kernels);
    FailureOr<std::string> object = serialize(kernels, chip, format == "cubin");
    if (failed(object))
      return failure();
    return addBytes(symbols, kernels.getLoc(), kernels.getName() + "." + format,
                    *object);
  }

  LogicalResult lower(ModuleOp module) {
    if (getPtxFeature(chip).empty())
      return emitError(module.getLoc(), "expected a `chip` from sm_75 on, such "
                                        "as sm_80, sm_90 or sm_100; found '")
             << chip << "'";
    if (format != "ptx" && format != "cubin")
      return emitError(module.getLoc(),
                       "expected ptx or cubin for `format`, found '")
             << format << "'";

    return lowerGpuOps(module,
                       {"redGpu",
                        [&](gpu::GPUModuleOp kernels, SymbolTable &symbols) {
                          return compile(kernels, symbols);
                        },
                        [](gpu::LaunchFuncOp launch) {
                          return launch.getKernelName().str();
                        }});
  }
};
} // namespace

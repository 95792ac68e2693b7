// From the `gpu` dialect to embedded OpenCL C and calls of the runtime.

#include "Conversion/Common/Arithmetic.h"
#include "Conversion/Common/Buffers.h"
#include "Conversion/RedToGPU/HostCalls.h"
#include "Conversion/RedToGPU/Launcher.h"
#include "PassDetail.h"
#include "Steps.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDLOWERGPUTOOPENCL
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

static constexpr StringLiteral kOpening = R"(// Made by red.
#pragma OPENCL FP_CONTRACT OFF
)";
static constexpr StringLiteral kNativeDoubles = R"(#ifndef cl_khr_fp64
#error "this op computes in f64, but the device lacks cl_khr_fp64"
#endif
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
)";
static constexpr StringLiteral kHalves = R"(
#ifndef RED_HALVES
#define RED_HALVES
float f16_to_float(ushort bits) { return vload_half(0, (const half *)&bits); }
ushort f16_from_float(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half *)&bits);
  return bits;
}
#endif
)";

/// Leaves only ops that have a plain form in C.
static LogicalResult simplify(gpu::GPUModuleOp kernels) {
  if (failed(expandArithmetic(kernels, GpuTarget::of(kernels).instructions,
                              /*computesOnHalves=*/false)))
    return failure();
  accessWholeBytes(kernels);
  MLIRContext *context = kernels.getContext();
  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  auto ops = llvm::filter_to_vector(
      collectOps<Operation *>(kernels), [](Operation *op) {
        return isa<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(
                   op) ||
               isa<affine::AffineDialect>(op->getDialect());
      });
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().enableFolding(false).setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
  for (auto kernel : kernels.getOps<gpu::GPUFuncOp>())
    exchangeThroughLocalMemory(kernel);
  IRRewriter rewriter(context);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, kernels);
  return success();
}

namespace {
struct LowerGpuToOpenCL final
    : red::impl::RedLowerGpuToOpenCLBase<LowerGpuToOpenCL> {
  void runOnOperation() override {
    if (failed(lower(getOperation())))
      signalPassFailure();
  }

  /// By the names of the module and of the kernel.
  using Parameters = DenseMap<std::pair<StringAttr, StringAttr>, std::string>;

  static FailureOr<std::string> print(gpu::GPUModuleOp kernels,
                                      Parameters &parameters) {
    if (failed(simplify(kernels)))
      return failure();
    bool isNative =
        kernels->hasAttr(kDoublesAttrName) ||
        llvm::any_of(collectOps<Operation *>(kernels), needsNativeDoubles);
    Expressions expressions(kernels->hasAttr(kNarrowIndicesAttrName) ? 32 : 64,
                            isNative);
    std::string text;
    for (auto kernel : kernels.getOps<gpu::GPUFuncOp>()) {
      FailureOr<PrintedKernel> printed = printKernel(kernel, expressions);
      if (failed(printed))
        return failure();
      text += "\n" + printed->text;
      parameters[{kernels.getSymNameAttr(), kernel.getNameAttr()}] =
          printed->parameters;
    }
    auto ifUsed = [&](StringRef prefix, StringRef source) {
      return StringRef(text).contains(prefix) ? source : "";
    };
    return (kOpening + ifUsed("double", kNativeDoubles) +
            ifUsed("f16_", kHalves) + ifUsed("f64_", getSoftDoubleSource()) +
            text)
        .str();
  }

  static LogicalResult lower(ModuleOp module) {
    if (!isForOpenCl(module))
      return emitError(module.getLoc(),
                       "expected a module that red-target-opencl has marked");
    Parameters parameters;
    auto compile = [&](gpu::GPUModuleOp kernels,
                       SymbolTable &symbols) -> FailureOr<LLVM::GlobalOp> {
      FailureOr<std::string> source = print(kernels, parameters);
      if (failed(source))
        return failure();
      return addBytes(symbols, kernels.getLoc(), kernels.getName() + ".cl",
                      *source + '\0');
    };
    auto getKernelName = [&](gpu::LaunchFuncOp launch) {
      return launch.getKernelName().str() + ":" +
             parameters.lookup(
                 {launch.getKernelModuleName(), launch.getKernelName()});
    };
    return lowerGpuOps(module, {"redOpenCl", compile, getKernelName});
  }
};
} // namespace

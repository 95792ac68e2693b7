#include "red/Registration.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "red/Passes.h"
#include "red/Pipelines/Pipelines.h"
#include "red/Transforms/Bufferize/BufferizeGeneric.h"
#include "red/Transforms/Tiling/Tiling.h"

#include <mutex>

using namespace mlir;
using namespace mlir::red;

namespace {
#define GEN_PASS_REGISTRATION
#include "red/Passes.h.inc"
} // namespace

void red::registerDialect(DialectRegistry &registry) {
  registry.insert<RedDialect>();
  registerBufferizableOpInterface(registry);
  registerTilingInterface(registry);
  registerPartialReductionInterface(registry);
}

void red::registerPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerRedPasses();
    PassPipelineRegistration<CpuPipelineOptions>(
        "red-to-cpu",
        "Lower a module to the LLVM dialect, with vectorized, threaded "
        "reductions",
        [](OpPassManager &passes, const CpuPipelineOptions &options) {
          buildCpuPipeline(passes, options);
        });
    PassPipelineRegistration<NVVMPipelineOptions>(
        "red-to-nvvm",
        "Lower a module to the LLVM dialect, with reductions as NVIDIA kernels",
        [](OpPassManager &passes, const NVVMPipelineOptions &options) {
          buildNVVMPipeline(passes, options);
        });
    PassPipelineRegistration<OpenClPipelineOptions>(
        "red-to-opencl",
        "Lower a module to the LLVM dialect, with reductions as OpenCL kernels",
        [](OpPassManager &passes, const OpenClPipelineOptions &options) {
          buildOpenClPipeline(passes, options);
        });
    PassPipelineRegistration<>(
        "red-to-loops",
        "Lower a module to the LLVM dialect, with reductions as scalar loops",
        buildLoopsPipeline);
  });
}

void red::registerAll(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerDialect(registry);
  registerPasses();
}

#include "red/Schedule/Gpu/GpuTarget.h"

#include "PassDetail.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDTARGETOPENCL
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// The fields of OpenClLimits.
static constexpr StringLiteral kOpenClAttrName = "red.opencl";
/// What OpenCL 1.2 promises on any device but an embedded one.
static constexpr int64_t kLeastLocalMemory = 32 << 10;
static constexpr int64_t kLargestGroup = 256;

static DenseI64ArrayAttr findLimits(Operation *op) {
  auto module = dyn_cast<ModuleOp>(op);
  if (!module)
    module = op->getParentOfType<ModuleOp>();
  auto limits = module
                    ? module->getAttrOfType<DenseI64ArrayAttr>(kOpenClAttrName)
                    : nullptr;
  return limits && limits.size() == 3 ? limits : nullptr;
}

GpuTarget GpuTarget::of(Operation *op) {
  Instructions instructions;
  instructions.fusedMultiplyAdd = instructions.halfConversion = true;
  instructions.wordLanes = true;
  if (DenseI64ArrayAttr limits = findLimits(op)) {
    int64_t threads = std::clamp<int64_t>(llvm::bit_floor<uint64_t>(limits[0]),
                                          kWarpLanes, kLargestGroup);
    return {instructions,
            threads,
            std::max(limits[1], kLeastLocalMemory) -
                threads * kExchangedWords * 4,
            /*hasShuffles=*/false,
            /*hasDeviceFence=*/false,
            /*hasDoubles=*/limits[2] != 0,
            "opencl"};
  }
  instructions.floatMaximum = instructions.bfloatRounding = true;
  // More shared memory would have to be asked of the driver.
  return {instructions,
          /*blockThreads=*/1024,
          /*sharedBytes=*/48 << 10,
          /*hasShuffles=*/true,
          /*hasDeviceFence=*/true,
          /*hasDoubles=*/true,
          "gpu"};
}

LogicalResult red::markForOpenCl(ModuleOp module, const OpenClLimits &limits) {
  if (limits.groupSize < kWarpLanes || limits.localMemory < kLeastLocalMemory)
    return emitError(module.getLoc(), "expected a `group-size` from ")
           << kWarpLanes << " and a `local-memory` from " << kLeastLocalMemory
           << ", found " << limits.groupSize << " and " << limits.localMemory;
  module->setAttr(kOpenClAttrName,
                  DenseI64ArrayAttr::get(module.getContext(),
                                         {limits.groupSize, limits.localMemory,
                                          limits.hasDoubles ? 1 : 0}));
  return success();
}

bool red::isForOpenCl(ModuleOp module) { return findLimits(module) != nullptr; }

void red::copyGpuTarget(Operation *model, ModuleOp module) {
  if (DenseI64ArrayAttr limits = findLimits(model))
    module->setAttr(kOpenClAttrName, limits);
}

namespace {
struct TargetOpenCL final : red::impl::RedTargetOpenCLBase<TargetOpenCL> {
  using RedTargetOpenCLBase::RedTargetOpenCLBase;
  void runOnOperation() override {
    if (failed(markForOpenCl(getOperation(), {groupSize, localMemory, f64})))
      signalPassFailure();
  }
};
} // namespace

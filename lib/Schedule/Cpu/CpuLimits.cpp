// The range of each number in a CPU schedule.

#include "red/Schedule/Cpu/CpuSchedule.h"

using namespace mlir;
using namespace mlir::red;

static LogicalResult verifyVersion(ErrorFn error, CpuVersionAttr version) {
  // A strip's states live on the stack, so its width needs a limit.
  if (version.getStrip() < 1 || version.getStrip() > 8192)
    return error() << "expected `strip` from 1 to 8192, found "
                   << version.getStrip();
  if (!llvm::is_contained({1, 2, 4, 8}, version.getStreams()))
    return error() << "expected `streams` to be 1, 2, 4 or 8, found "
                   << version.getStreams();
  StrategyInfo info = describe(version);
  bool isWidth = info.extent == ExtentMeaning::PackedWidth;
  int64_t least = isWidth ? 2 : 1;
  int64_t most = isWidth ? kWidestPackedSlab : info.mostLength;
  if (info.packs() &&
      (version.getExtent() < least || version.getExtent() > most))
    return error() << "expected `extent` from " << least << " to " << most
                   << " for " << stringifyCpuStrategy(version.getStrategy())
                   << ", found " << version.getExtent();
  if (version.getPrefetch() < 0 || version.getPrefetch() > 1 << 20)
    return error() << "expected `prefetch` from 0 to 2^20, found "
                   << version.getPrefetch();
  return success();
}

LogicalResult red::verifyLimits(ErrorFn error, CpuScheduleAttr schedule) {
  if (!llvm::is_contained({128, 256, 512}, schedule.getVectorBits()))
    return error() << "expected `vector_bits` to be 128, 256 or 512, found "
                   << schedule.getVectorBits();
  if (schedule.getGrain() < 1 || schedule.getGrain() > (int64_t{1} << 40))
    return error() << "expected `grain` from 1 to 2^40, found "
                   << schedule.getGrain();
  return success(
      llvm::all_of(schedule.getVersions(), [&](CpuVersionAttr version) {
        return succeeded(verifyVersion(error, version));
      }));
}

// The range of each number in a CPU schedule.

#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// The lengths and widths that `version` claims must be those of its strategy.
static LogicalResult verifyExtents(ErrorFn error, CpuVersionAttr attr) {
  CpuVersion version = CpuVersion::from(attr);
  StrategyInfo info = describe(attr);
  StringRef strategy = stringifyCpuStrategy(version.strategy);
  auto requireMost = [&](StringRef name, CpuVersion::Limits limits, int64_t low,
                         int64_t high, int64_t mostExact) -> LogicalResult {
    if (limits.most < low || limits.most > high)
      return error() << "expected `max_" << name << "` from " << low << " to "
                     << high << " for " << strategy << ", found "
                     << limits.most;
    if (limits.most <= mostExact && limits.least != limits.most)
      return error() << "expected `min_" << name << "` to be " << limits.most
                     << " too for " << strategy << ", found " << limits.least;
    return success();
  };
  if (version.length.most < 0 || version.width.most < 0)
    return error() << "expected `max_length` and `max_width` of at least 0";
  if (info.packs == Packs::Width &&
      failed(requireMost("width", version.width, 2, kWidestPackedSlab,
                         kMostPackedColumns)))
    return failure();
  if (version.acrossSegments && !info.canRunAcrossSegments())
    return error() << "expected no `across_segments` for " << strategy;
  if (info.mostLength == 0 && !version.acrossSegments)
    return success();
  int64_t longest = info.mostLength != 0 ? info.mostLength : kLongestSegment;
  return requireMost("length", version.length, 1, longest,
                     info.packs == Packs::Length ? longest : 0);
}

static LogicalResult verifyVersion(ErrorFn error, CpuVersionAttr version) {
  // A strip's states live on the stack, so its width needs a limit.
  if (version.getStrip() < 1 || version.getStrip() > 8192)
    return error() << "expected `strip` from 1 to 8192, found "
                   << version.getStrip();
  if (!llvm::is_contained({1, 2, 4, 8}, version.getStreams()))
    return error() << "expected `streams` to be 1, 2, 4 or 8, found "
                   << version.getStreams();
  if (failed(verifyExtents(error, version)))
    return failure();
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

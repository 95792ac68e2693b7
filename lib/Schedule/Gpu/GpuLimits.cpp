// The range of each number in a GPU schedule.

#include "red/Schedule/Gpu/GpuSchedule.h"

using namespace mlir;
using namespace mlir::red;

static bool isPowerOfTwoUpTo(int64_t number, int64_t limit) {
  return number >= 1 && number <= limit && llvm::isPowerOf2_64(number);
}

static LogicalResult verifyVersion(ErrorFn error, GpuVersionAttr version) {
  int64_t loadWidth = version.getLoadWidth();
  int64_t loads = version.getLoads();
  int64_t lanesPerRow = version.getLanesPerRow();
  int64_t rowsPerWarp = version.getRowsPerWarp();
  int64_t warpsPerRow = version.getWarpsPerRow();
  int64_t warpsPerBlock = version.getWarpsPerBlock();
  int64_t blocksPerRow = version.getBlocksPerRow();
  bool isRows = version.getStrategy() == GpuStrategy::Rows;
  if (!isPowerOfTwoUpTo(loadWidth, 16) || loads < 1 || loads > 64)
    return error() << "expected a power of two up to 16 for `load_width` and 1 "
                      "to 64 `loads`, found "
                   << loadWidth << " and " << loads;
  if (!isPowerOfTwoUpTo(lanesPerRow, isRows ? kWarpLanes : 1))
    return error() << "expected a power of two up to "
                   << (isRows ? kWarpLanes : 1)
                   << " for `lanes_per_row`, found " << lanesPerRow;
  int64_t rowsAtOnce =
      isRows ? kWarpLanes / lanesPerRow : kWarpLanes * loadWidth;
  if (rowsPerWarp % rowsAtOnce != 0 || rowsPerWarp < 1 ||
      rowsPerWarp / rowsAtOnce > 32)
    return error() << "expected 1 to 32 times " << rowsAtOnce
                   << " for `rows_per_warp`, found " << rowsPerWarp;
  if (warpsPerRow < 1 || warpsPerBlock < 1 || warpsPerBlock > 8 ||
      warpsPerBlock % warpsPerRow != 0)
    return error() << "expected up to 8 `warps_per_block`, a multiple of "
                      "`warps_per_row`; found "
                   << warpsPerBlock << " and " << warpsPerRow;
  // Otherwise a block's share would be no node of the order's tree.
  if (blocksPerRow < 0 ||
      (blocksPerRow != 1 && !llvm::isPowerOf2_64(warpsPerRow)))
    return error() << "expected one block for each row, or else a power of two "
                      "of warps; found "
                   << blocksPerRow << " blocks of " << warpsPerRow;
  return success();
}

LogicalResult red::verifyLimits(ErrorFn error, GpuScheduleAttr schedule) {
  int64_t indexBits = schedule.getIndexBits();
  int64_t maxBlocks = schedule.getMaxBlocks();
  if (indexBits != 32 && indexBits != 64)
    return error() << "expected `index_bits` to be 32 or 64, found "
                   << indexBits;
  if (maxBlocks < 1 || maxBlocks > kMaxGridBlocks)
    return error() << "expected `max_blocks` from 1 to 2^31 - 1, found "
                   << maxBlocks;
  return success(
      llvm::all_of(schedule.getVersions(), [&](GpuVersionAttr version) {
        return succeeded(verifyVersion(error, version));
      }));
}

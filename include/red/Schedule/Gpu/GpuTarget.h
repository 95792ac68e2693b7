// What a sort of GPU offers. The schedule and the emitters know no more of it.

#ifndef RED_SCHEDULE_GPU_GPUTARGET_H
#define RED_SCHEDULE_GPU_GPUTARGET_H

#include "mlir/IR/BuiltinOps.h"
#include "red/Combiner/Numerics.h"

namespace mlir::red {

inline constexpr int64_t kWarpLanes = 32;
/// Without shuffles, each thread has so many words of shared memory in their
/// place.
inline constexpr int64_t kExchangedWords = 8;

struct GpuTarget {
  /// That of the module around `op`: NVIDIA's, unless it is marked for OpenCL.
  static GpuTarget of(Operation *op);

  Instructions instructions;
  /// The most threads of a block, and the shared memory that they may have.
  int64_t blockThreads;
  int64_t sharedBytes;
  /// Whether a warp can shuffle by itself. Otherwise a shuffle is a barrier,
  /// which all threads of the block must reach.
  bool hasShuffles;
  /// Whether a block can pass data to another in the same launch.
  bool hasDeviceFence;
  bool hasDoubles;
  /// What a tuning file calls it.
  StringRef name;
};

/// The least that the devices have on which OpenCL kernels are to run.
struct OpenClLimits {
  int64_t groupSize;
  int64_t localMemory;
  bool hasDoubles;
};

/// Fails if no kernel could keep to `limits`.
LogicalResult markForOpenCl(ModuleOp module, const OpenClLimits &limits);
bool isForOpenCl(ModuleOp module);
/// Gives `module` the target of `model`.
void copyGpuTarget(Operation *model, ModuleOp module);

} // namespace mlir::red

#endif // RED_SCHEDULE_GPU_GPUTARGET_H

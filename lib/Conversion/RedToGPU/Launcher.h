// Emits kernels and their launches.

#ifndef RED_LIB_CONVERSION_REDTOGPU_LAUNCHER_H
#define RED_LIB_CONVERSION_REDTOGPU_LAUNCHER_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "red/Dialect/RedOps.h"
#include "red/Schedule/Gpu/GpuTarget.h"
#include "red/Support/Emitter.h"

namespace mlir::red {

/// On a `gpu.module` whose `index` type may be lowered to 32 bits.
inline constexpr StringLiteral kNarrowIndicesAttrName = "red.narrow_indices";

/// On one that should compute with the device's own `f64`, and not in software.
inline constexpr StringLiteral kDoublesAttrName = "red.doubles";

/// On a kernel: the most registers that each of its threads may have.
inline constexpr StringLiteral kRegistersAttrName = "red.registers";
/// The limits on a thread's registers with which a multiprocessor runs so many
/// threads at once. Without a limit it may run only 256.
inline constexpr int32_t kRegistersOf512Threads = 128;
inline constexpr int32_t kRegistersOf768Threads = 80;
inline constexpr int32_t kRegistersOf1024Threads = 64;

/// On a kernel whose threads mostly wait for one load after another. More of
/// them at once are worth a few spilled registers.
inline constexpr StringLiteral kLatencyBoundAttrName = "red.latency_bound";

/// On a `gpu.launch_func` that is to become a call of `redGpuLaunchCrews`.
inline constexpr StringLiteral kCrewsAttrName = "red.crews";

/// The kernels of one launcher share a `gpu.module`.
class Launcher {
public:
  /// They do the work of `source`.
  Launcher(Emitter &emitter, Operation *source, StringRef name,
           GpuScheduleAttr schedule = nullptr);

  const GpuTarget &getTarget() const { return target; }
  bool hasNarrowIndices() const { return isNarrow; }

  /// Runs `body(block, thread)` for at least one block. Outer values that it
  /// uses become the kernel's arguments.
  void launch(StringRef role, Index blocks, int64_t threads,
              function_ref<void(Index, Index)> body);
  struct CrewThread {
    Index task;
    /// The crew that does it, and the block's number in that crew.
    Index crew;
    Index block;
    Index thread;
  };
  /// Shares `tasks` among up to so many `crews`. The `blocks` of a crew run at
  /// the same time, so they may wait for one another. Gives whether any crew
  /// could be launched.
  Condition launchCrews(StringRef role, Index tasks, Index crews, Index blocks,
                        int64_t threads,
                        function_ref<void(const CrewThread &)> body);
  /// Runs `body` on each number below `count`, one for each thread.
  void launchForEach(StringRef role, Index count,
                     function_ref<void(Index)> body);
  /// The same for each point of an array with these extents. `body` gets its
  /// indices.
  void
  launchForEachPoint(ArrayRef<Index> extents,
                     function_ref<void(ArrayRef<Value>, Index number)> body);

  /// Inside a kernel: an array in the block's shared memory.
  Value allocateShared(Type element, int64_t size);
  /// Inside a kernel: gives its threads at most so many.
  void limitRegisters(int32_t most);

private:
  /// Launches a kernel on a grid of `columns` by `rows`.
  gpu::LaunchFuncOp launchGrid(StringRef role, Index columns, Index rows,
                               int64_t threads,
                               function_ref<void(Index thread)> body);
  /// Inside a kernel: a loop in which one block does the work of several.
  void takeTurns(Index first, Index count, Index step,
                 function_ref<void(Index)> body);

  Emitter &emitter;
  GpuTarget target;
  bool takesDoubles;
  std::string name;
  int64_t maxBlocks;
  bool isNarrow;
  gpu::GPUModuleOp module;
  /// The kernel being emitted, and its arrays.
  gpu::GPUFuncOp kernel;
  SmallVector<Operation *> sharedArrays;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_LAUNCHER_H

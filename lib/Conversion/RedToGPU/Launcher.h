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

/// The kernels of one launcher share a `gpu.module`.
class Launcher {
public:
  /// They do the work of `source`.
  Launcher(Emitter &emitter, Operation *source, StringRef name,
           GpuScheduleAttr schedule = nullptr);

  const GpuTarget &getTarget() const { return target; }

  /// Runs `body(block, thread)` for at least one block. Outer values that it
  /// uses become the kernel's arguments.
  void launch(StringRef role, Index blocks, int64_t threads,
              function_ref<void(Index, Index)> body);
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

private:
  Emitter &emitter;
  GpuTarget target;
  bool takesDoubles;
  std::string name;
  int64_t maxBlocks;
  bool hasNarrowIndices;
  gpu::GPUModuleOp module;
  /// Of the kernel being emitted.
  SmallVector<Operation *> sharedArrays;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_LAUNCHER_H

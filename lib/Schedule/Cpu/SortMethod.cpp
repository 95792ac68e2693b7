#include "red/Schedule/Cpu/SortMethod.h"

#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

SortMethod::SortMethod(StridedOp op, const Layout &layout,
                       Index availableThreads) {
  SortShape shape(op, layout);
  Index grains = countBytes(op, layout) / op.getCpuSchedule().getGrain();
  threads = availableThreads.is(1) ? 1 : min(max(grains, 1), availableThreads);
  const Group &across = shape.batch.back();
  // An `argsort` of a dynamic length is spared the code.
  usesLanes = (shape.k.getConstant() || op.getOutputs().size() > 1) &&
              shape.k <= kMostPlacesInRegisters;
  usesLanes =
      usesLanes && across.extent >= kFewestSlicesForLanes &&
      shape.length <= llvm::maxIntN(32) &&
      (shape.length <= kLongestGatheredRow || across.strides.front() == 1);

  Index wanted = max(shape.k * kBufferPerPlace, kSmallestBuffer);
  isWhole = shape.k == shape.length || shape.length <= wanted;
  capacity = select(isWhole, shape.length, wanted);
  isShared = isWhole && threads > 1 && shape.slices < threads * 2 &&
             shape.length >= kShortestSharedSlice;

  Index most =
      select(threads == 1, 1,
             threads * select(capacity <= kSmallBuffer, kWorkersPerThread, 1));
  parts = select(isWhole || most == 1, 1,
                 max(min(min(most, grains) / shape.slices,
                         shape.length / (capacity * kBuffersPerPart)),
                     1));
  workers = select(isShared, 1, min(most, shape.slices * parts));
  pitch = roundUp(max(capacity, parts * shape.k), kPairPadding) + kPairPadding;
  pairs = select(usesLanes, 0, workers * pitch * 2);
}

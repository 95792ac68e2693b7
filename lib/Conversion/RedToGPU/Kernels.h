// The GPU strategies, and the stages that they share. A kernel reduces in a
// thread, then in a warp, then across warps, and a later one across blocks.

#ifndef RED_LIB_CONVERSION_REDTOGPU_KERNELS_H
#define RED_LIB_CONVERSION_REDTOGPU_KERNELS_H

#include "Conversion/Common/CallingConvention.h"
#include "Conversion/Common/Operands.h"
#include "Conversion/Common/StateArray.h"
#include "Launcher.h"
#include "red/Schedule/Gpu/GpuSchedule.h"

namespace mlir::red {

/// What the kernels of one reduction work with.
struct GpuReduction {
  State getIdentity() const { return combiners.identity(emitter, 1); }
  StateArray allocateShared(int64_t size) const;
  /// Runs the epilogue on the whole state of a slice, and stores the results.
  void finish(Index slice, const State &state) const;

  Emitter &emitter;
  Launcher &launcher;
  Operands &operands;
  const CombinerSet &combiners;
  const Layout &layout;
  /// A `memref<?xi8>` for the states of parts.
  Value workspace;
  /// The most parts of a slice, whichever version runs.
  Index mostParts;
};

//===----------------------------------------------------------------------===//
// In a thread, in a warp and across warps
//===----------------------------------------------------------------------===//

/// What one load of a thread has taken from each input, after the prologue.
struct Load {
  /// Those of each element.
  SmallVector<Fields> terms;
  /// That of the first element.
  Index position;
  /// Beyond the end of a slice, a load repeats the last, which needs no branch.
  Condition exists;
};

/// Loads `width` neighbouring elements from `point` on. `strides` are from one
/// of them to the next.
Load loadTerms(const GpuReduction &reduction, const Point &point,
               Condition exists, int64_t width, ArrayRef<Index> strides);

/// An element of a load, and its number in a leaf.
struct LoadedElement {
  Fields terms;
  int64_t number;
};

/// The state of `loads` as one leaf, which a single thread adds in order.
/// `getElements` gives the elements of load k that belong to the leaf.
State sweepLoads(
    const GpuReduction &reduction, ArrayRef<Load> loads, const Leaf &leaf,
    function_ref<SmallVector<LoadedElement>(const Load &, int64_t k)>
        getElements);

/// Runs `store` on the number of each of `slices` that is below `end`. All are
/// below `warpEnd`.
void forEachSliceBelow(Emitter &emitter, ArrayRef<Index> slices, Index warpEnd,
                       Index end, function_ref<void(size_t)> store);

State selectState(Condition condition, const State &ifTrue,
                  const State &ifFalse);

/// ((0, 1), (2, 3)) and so on.
State mergePairwise(const CombinerSet &combiners, ArrayRef<State> states);

/// The state of the lane whose number differs in the bits of `mask`. Every lane
/// of the warp must get here.
State shuffleXor(Emitter &emitter, const State &state, int64_t mask);

/// Merges the states of each `lanes` neighbouring lanes pairwise, into the
/// first of them. `lanes` is a power of two, the same throughout the block.
State mergeInWarp(const GpuReduction &reduction, State state, Index lanes);

//===----------------------------------------------------------------------===//
// Across blocks
//===----------------------------------------------------------------------===//

/// The states in the workspace, for `parts` of each slice.
Index countWorkspaceStates(const Layout &layout, Index parts);

/// Finishes the slice if this is its only part, or else keeps the state.
void storePart(const GpuReduction &reduction, Index slice, Index part,
               Index parts, const State &state);

/// Launches what merges and finishes the states that `storePart` kept.
void launchPartMerges(const GpuReduction &reduction, Index parts);

//===----------------------------------------------------------------------===//
// Strategies
//===----------------------------------------------------------------------===//

/// Where a thread stands in a version's launch.
struct Place {
  Index lane;
  Index warp;
  /// The first slice of the warp.
  Index firstSlice;
  /// The warp's number among those that share its slices: in the block, and in
  /// all.
  Index shareInBlock;
  Index share;
  Index block;
};

/// Lanes lie along a slice.
void emitRowKernel(const GpuReduction &reduction, GpuVersionAttr version,
                   const GpuShape &shape, const Place &place, Index parts);
/// Lanes lie across slices.
void emitColumnKernel(const GpuReduction &reduction, GpuVersionAttr version,
                      const GpuShape &shape, const Place &place, Index parts);

/// Launches the kernel of a map, which reduces nothing.
void launchMap(Emitter &emitter, const Core &core);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_KERNELS_H

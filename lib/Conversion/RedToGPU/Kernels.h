// The GPU strategies, and the stages that they share. A kernel reduces in a
// thread, then in a warp, then across warps, and then across blocks.

#ifndef RED_LIB_CONVERSION_REDTOGPU_KERNELS_H
#define RED_LIB_CONVERSION_REDTOGPU_KERNELS_H

#include "Conversion/Common/CallingConvention.h"
#include "Conversion/Common/Operands.h"
#include "Conversion/Common/Selector.h"
#include "Conversion/Common/Sort.h"
#include "Conversion/Common/StateArray.h"
#include "Launcher.h"
#include "red/Schedule/Gpu/GpuSchedule.h"

namespace mlir::red {

/// The state that a thread has of a slice, if it has one.
struct SliceState {
  Condition exists;
  Index slice;
  State state;
};

/// What the kernels of one reduction work with.
struct GpuReduction {
  State getIdentity() const { return combiners.identity(emitter, 1); }
  StateArray allocateShared(int64_t size) const;
  bool hasShuffles() const { return launcher.getTarget().hasShuffles; }
  /// `then()`, which shuffles, if `condition` holds throughout the warp. Where
  /// a shuffle is a barrier, it runs in any case.
  State shuffleIf(Condition condition, function_ref<State()> then,
                  const State &otherwise) const;
  /// Runs the epilogue on the whole state of a slice, and stores the results.
  void finish(Index slice, const State &state) const;
  /// If the `states` are those of whole slices and any is doubtful, finishes
  /// all of them, with that one rescued. Otherwise runs `otherwise`. If
  /// `getSlice` can compute a state's slice from its number, that saves
  /// registers.
  void rescueIfDoubtful(Condition areWhole, ArrayRef<SliceState> states,
                        function_ref<void()> otherwise,
                        function_ref<Index(Index)> getSlice = nullptr) const;

  Emitter &emitter;
  Launcher &launcher;
  Operands &operands;
  const CombinerSet &combiners;
  const Layout &layout;
  /// A `memref<?xi8>` for the states of parts.
  Value workspace;
  /// If set, the thread holds its elements in registers, and this gives the
  /// terms of each element of one load. It takes the number of a `Turn`, and
  /// that of a load in it.
  function_ref<SmallVector<Fields>(size_t turn, int64_t load)> getHeldTerms =
      nullptr;
  /// If set, this takes the state of a block's part in place of the workspace.
  function_ref<void(Index slice, const State &)> sendPart = nullptr;
};

//===----------------------------------------------------------------------===//
// In a thread, in a warp and across warps
//===----------------------------------------------------------------------===//

/// Where a leaf is. One that only pads the tree stands at a real one, so that
/// its loads need no branch.
struct LeafPlace {
  Point first;
  Index size;
  Condition exists;
};

/// Leaf `number` of the slice that starts at `first`.
LeafPlace locateLeaf(const Layout &layout, const GpuGrid &grid,
                     const Point &first, Index number);

/// What one load of a thread has taken from each input, after the prologue.
struct Load {
  /// Those of each element.
  SmallVector<Fields> terms;
  /// The number of the first element in its leaf.
  Index number;
  /// Beyond the end of a leaf, a load repeats another, which needs no branch.
  Condition exists;
};

/// `strides` as constants, for a load of several elements. A version with such
/// loads runs only where each stride is 1 or 0.
Offsets getStridesInLoad(ArrayRef<Index> strides);

/// The terms of `width` neighbouring elements from `offsets` on. `strides` are
/// from one of them to the next.
SmallVector<Fields> loadTerms(const GpuReduction &reduction,
                              const Offsets &offsets, int64_t width,
                              ArrayRef<Index> strides);

/// The runs of a row's leaf, which `lanes` threads load a *pass* at a time.
struct RowRuns {
  int64_t lanes;
  /// This thread's number among them.
  Index lane;
  int64_t width;
  Index passes;
  function_ref<SmallVector<Load>(Index pass)> loadPass;
  /// Whether `loadPass` needs a constant. Then `passes` is one too.
  bool isUnrolled;
};

/// The number, in a pass, of the element at which load `k` of `lane` starts.
Index numberLoadInRuns(int64_t k, int64_t width, int64_t lanes, Index lane);
/// The state of the leaf, in the order of addition.
State sweepRuns(const GpuReduction &reduction, const RowRuns &runs,
                const Leaf &leaf);

/// The states of leaves that one thread adds alone, `rows` steps `down` from
/// each of `firsts`. Each of those starts as many columns as a load is wide.
SmallVector<State> sweepColumns(const GpuReduction &reduction,
                                ArrayRef<Point> firsts, int64_t width,
                                const Group &down, Index rows, int64_t loads);

/// Runs `store` on the number of each of `slices` that is below `end`. All are
/// below `warpEnd`.
void forEachSliceBelow(Emitter &emitter, ArrayRef<Index> slices, Index warpEnd,
                       Index end, function_ref<void(size_t)> store);

/// The state of the lane whose number differs in the bits of `mask`. Every lane
/// of the warp must get here.
State shuffleXor(Emitter &emitter, const State &state, int64_t mask);

/// Merges the states of each `lanes` neighbouring lanes pairwise, into the
/// first of them. `lanes` counts as the next power of two, and is the same
/// throughout the warp. Only one lane in each `apart` has a state.
State mergeInWarp(const GpuReduction &reduction, State state, Index lanes,
                  int64_t apart = 1);

//===----------------------------------------------------------------------===//
// Across blocks
//===----------------------------------------------------------------------===//

/// The workspace that the parts of `grid` need, with states of that size.
Index countPartBytes(const GpuGrid &grid, int64_t stateBytes);

/// Finishes the slice if this is its only part, or else keeps the state.
void storePart(const GpuReduction &reduction, Index slice, Index part,
               Index parts, const State &state);

/// Merges the states of each `threads` neighbouring threads into their first.
/// The block has so many `warps`.
State mergeInBlock(const GpuReduction &reduction, const State &own,
                   Index thread, Index threads, int64_t warps);

/// On the host: `count` integers that are 0, and that the next launch must
/// leave so. `spare` is the address of room for them; see `redGpuTakeCounters`.
Value takeCounters(Emitter &emitter, IntegerType type, Index spare,
                   Index count);

/// Merges the states that `storePart` has kept. Each of its methods does that
/// on some targets, and nothing on the others.
class PartMerger {
public:
  /// On the host, before a launch with blocks of so many `threads`.
  PartMerger(const GpuReduction &reduction, const GpuGrid &grid,
             int64_t threads);
  /// In each thread of a block that has stored its part of a strip.
  void mergeIfLast(Index strip, Index part, Index thread) const;
  /// On the host, after that launch.
  void launchLevels() const;

private:
  struct Node;
  Node locateNode(Index part, Index level) const;
  Condition arrivesLast(Index strip, Index part, Index level,
                        Index thread) const;
  void merge(Index strip, const Node &node, Index thread) const;

  const GpuReduction &reduction;
  Emitter &emitter;
  const GpuGrid &grid;
  int64_t threads;
  int64_t perThread;
  /// The threads that merge one slice, and the slices that a block merges at
  /// once.
  Index team;
  Index teams;
  /// A node of the tree has 2^bits children.
  Index bits;
  Index levels;
  Value counters;
};

//===----------------------------------------------------------------------===//
// Strategies
//===----------------------------------------------------------------------===//

/// Where a thread stands in a version's launch.
struct Place {
  Index thread;
  Index lane;
  Index warp;
  /// In the last block, some of these may not exist.
  Span slicesOfBlock;
  Index strip;
  /// The first slice of the warp.
  Index firstSlice;
  /// The warp's number among those that share its slices: in the block, and in
  /// all.
  Index shareInBlock;
  Index share;
  Index block;
};

/// What a thread loads for one of its leaves. In a column kernel, that is the
/// leaves of as many neighbouring slices as a load is wide.
struct Turn {
  struct LoadPlace {
    Point first;
    Condition exists;
  };

  /// The start of the slice. A spare thread has that of the last one.
  Offsets slice;
  SmallVector<LoadPlace> loads;
};

/// The turns of a thread, as the two kernels below take them.
SmallVector<Turn> listRowTurns(const Layout &layout, GpuVersionAttr version,
                               const GpuGrid &grid, const Place &place);
SmallVector<Turn> listColumnTurns(const Layout &layout, GpuVersionAttr version,
                                  const GpuGrid &grid, const Place &place);

/// Lanes lie along a slice.
void emitRowKernel(const GpuReduction &reduction, GpuVersionAttr version,
                   const GpuGrid &grid, const Place &place);
/// Lanes lie across slices.
void emitColumnKernel(const GpuReduction &reduction, GpuVersionAttr version,
                      const GpuGrid &grid, const Place &place);

/// A block takes whole leaves of narrow columns, a thread for each of their
/// lanes.
void launchNarrowColumns(const GpuReduction &reduction, GpuVersionAttr version,
                         const GpuGrid &grid, StringRef role);

//===----------------------------------------------------------------------===//
// Versions
//===----------------------------------------------------------------------===//

/// The bytes of workspace for the states of parts.
Index countStateBytes(StridedOp op, const Layout &layout);

/// Whether `version` suits the layout and the addresses of `core`.
Condition canLaunch(Emitter &emitter, const Core &core, GpuVersionAttr version);

/// What the name of a kernel of `version` ends in.
std::string getRole(GpuVersionAttr version);
/// Where a thread of the block for `part` of `strip` stands.
Place placeThread(GpuVersionAttr version, const GpuGrid &grid, Index strip,
                  Index part, Index thread);
/// Launches a version of rows or columns, whose threads run `body`.
void launchBlocks(Launcher &launcher, GpuVersionAttr version,
                  const GpuGrid &grid, function_ref<void(const Place &)> body);
/// The work of such a thread for one reduction.
void emitKernel(const GpuReduction &reduction, GpuVersionAttr version,
                const GpuGrid &grid, const Place &place);

void withReduction(Emitter &emitter, Launcher &launcher, const Core &core,
                   function_ref<void(const GpuReduction &)> use);
/// Launches the first of `versions` that fits.
void launchReduction(Emitter &emitter, Launcher &launcher, const Core &core,
                     ArrayRef<GpuVersionAttr> versions);

//===----------------------------------------------------------------------===//
// Maps and stages
//===----------------------------------------------------------------------===//

/// The most points of `op` that one access can take from each buffer.
int64_t getWidestAccess(StridedOp op);
/// Whether each `width` neighbouring points of a map's fastest group are one
/// aligned access, in every output and in the inputs that are dense there.
Condition allowsWideAccess(Emitter &emitter, const Layout &layout,
                           ArrayRef<Value> buffers, size_t numInputs,
                           int64_t width);
/// The aligned access to `width` such points, from `offsets` on. It refers to
/// `strides`, which must outlive it.
Access createWideAccess(const Offsets &offsets, ArrayRef<Index> strides,
                        int64_t width);
void launchMap(Emitter &emitter, Launcher &launcher, const Core &core);

/// The workspace of a staged op, and its launches.
Index countStagedBytes(StridedOp op, const Layout &layout);
void launchStages(Emitter &emitter, const Core &core);

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

Index countContractionBytes(StridedOp op, const Layout &layout);
void launchContraction(Emitter &emitter, Launcher &launcher, const Core &core);

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

Index countGpuScanBytes(StridedOp op, const Layout &layout);
void launchScan(Emitter &emitter, Launcher &launcher, const Core &core);

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

Index countGpuWindowBytes(StridedOp op, const Layout &layout);
void launchWindows(Emitter &emitter, Launcher &launcher, const Core &core);

//===----------------------------------------------------------------------===//
// Groups
//===----------------------------------------------------------------------===//

Index countGpuGroupBytes(StridedOp op, const Layout &layout);
/// Gives a RedStatus.
Index launchGroups(Emitter &emitter, const Core &core);

//===----------------------------------------------------------------------===//
// Sorts
//===----------------------------------------------------------------------===//

Index countSortBytes(StridedOp op, const Layout &layout);
/// `backend` merges what is too long for one block.
void launchSort(Emitter &emitter, Launcher &launcher, const Core &core,
                Backend &backend);

/// Runs `order` on each pair of places that a sorting network compares, in
/// turn. It is Batcher's odd-even merge sort.
void forEachComparator(size_t places,
                       function_ref<void(size_t low, size_t high)> order);

//===----------------------------------------------------------------------===//
// Selections
//===----------------------------------------------------------------------===//

Index countGpuSelectionBytes(StridedOp op, const Layout &layout,
                             Backend &backend);
/// `launchSorts` emits the method of Conversion/Common/PlainSelection.h.
void launchSelection(Emitter &emitter, Launcher &launcher, const Core &core,
                     function_ref<void()> launchSorts);

Condition suitsRadixSelect(const SelectShape &shape, const Layout &layout);
Index countRadixSelectBytes(const SelectShape &shape);
void launchRadixSelect(Selector &selector, Launcher &launcher);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_KERNELS_H

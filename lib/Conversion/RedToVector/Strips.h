// All that the strategies share: finding a strip and its tiles, merging the
// tiles' states in the order's tree, and finishing them.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_STRIPS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_STRIPS_H

#include "Conversion/Common/CallingConvention.h"
#include "EarlyExit.h"
#include "RangeFlags.h"
#include "Strategies.h"

namespace mlir::red {

struct Strip {
  Index getSize() const { return width * slabs; }

  Point first;
  Index width;
  Index slabs;
};

Strip locateStrip(const Layout &layout, const TaskGrid &grid, Index number);

class StripReducer {
public:
  StripReducer(Emitter &emitter, const Core &core, const CpuTarget &target,
               const TaskGrid &grid, const RangeFlags &flags);

  /// Lets a task skip its part if an earlier one has decided the strip. It
  /// allocates, so it comes before the tasks.
  void shareDecisions();
  /// While a row is read, fetches what lies so far on in each input.
  void prefetchNextStrip(Offsets offsets) { toNextStrip = std::move(offsets); }

  /// Writes the results if the strip has one part, and else the part's states.
  /// The grid's version is one of `versions`.
  void reducePart(const Strip &strip, Index stripNumber, Index part,
                  ArrayRef<int64_t> versions);
  /// The same, but past the caches where the grid says so.
  void reduceAndStream(Strip strip, Index stripNumber, Index part,
                       ArrayRef<int64_t> versions);
  /// Writes the results of a strip whose parts have all been reduced.
  void mergeParts(const Strip &strip, Index stripNumber);

private:
  /// Segments need not come in the order of their positions.
  bool stopsEarly() const;
  Condition isDecided(const Strip &strip, const StateArray &states);
  StateArray allocateStack(Index outer, Index inner);
  StateArray getWorkspace(Index strip, Index part);
  void copy(const Strip &strip, const StateArray &from, const StateArray &to);
  /// Merges the strips of states that `produce` stores, into slot 0 of `stack`.
  void
  mergePairwise(const Strip &strip, const StateArray &stack, Index outer,
                Index inner,
                function_ref<void(Index, Index, const StateArray &)> produce);
  /// Whether `version` has whole slices in the lanes of its vectors, so that it
  /// can write results while it reads on.
  bool finishesAtOnce(CpuVersionAttr version) const;
  void reduceAtOnce(const Strip &strip, ArrayRef<int64_t> versions);
  void skip(const Strip &strip, const StateArray &states);
  void reduceThroughStates(const Strip &strip, Index stripNumber, Index part,
                           ArrayRef<int64_t> versions);
  /// Runs the grid's version, whose number is one of `numbers`.
  void dispatch(const Tile &tile, Index slabs, ArrayRef<int64_t> numbers);
  void runVersion(CpuVersionAttr version, const Tile &tile, Index slabs);
  void finish(const Strip &strip, const StateArray &states, bool isMerged);
  /// If any of the strip's `states` is doubtful, writes all its results with
  /// that rescued. Otherwise runs `otherwise`, if there is one.
  void rescueIfDoubtful(const Strip &strip, const StateArray &states,
                        bool isMerged, function_ref<void()> otherwise);

  Emitter &emitter;
  const Core &core;
  const Layout &layout;
  const TaskGrid &grid;
  CpuScheduleAttr schedule;
  const CpuTarget &target;
  const RangeFlags &flags;
  CombinerSet combiners;
  Operands operands;
  VectorSizes sizes;
  /// For merging and finishing.
  int64_t lanes;
  /// From one slot of a stack to the next.
  Index pitch;
  std::optional<DecidedParts> decidedParts;
  Offsets toNextStrip;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_STRIPS_H

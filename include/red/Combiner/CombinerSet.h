// The combiners of one op, which share each pass over memory.

#ifndef RED_COMBINER_COMBINERSET_H
#define RED_COMBINER_COMBINERSET_H

#include "red/Combiner/KindCombiner.h"

namespace mlir::red {

/// Has the methods of a Combiner, on the fields of all its members. Members may
/// need different numbers of sweeps: a `sum` beside a `var` skips the sweep
/// that finds the pivot. Each sees exactly the sweeps that it would see alone,
/// so fusion changes no bit.
///
/// A slice of zeros or with a NaN looks doubtful, but needs no rescue. A target
/// without range flags tells those apart by the slice's largest magnitude. So
/// there, each member that may need a rescue brings a *hidden* member that
/// finds this peak.
class CombinerSet {
public:
  CombinerSet(StridedOp op, const CombinerOptions &options);

  const CombinerTraits &getTraits() const { return traits; }
  size_t size() const { return members.size(); }
  int64_t getStateBytes() const;
  /// The members that stand for an op of the body, and so have results.
  ArrayRef<std::unique_ptr<Combiner>> getCombiners() const {
    return ArrayRef(members).take_front(rescuable.size());
  }

  State start(ImplicitLocOpBuilder &builder, Sweep sweep) const;
  State startColumn(Emitter &emitter, Sweep sweep, Index rounds,
                    function_ref<Fields(Index)> readRow) const;
  /// `elements` has the terms of all members. `context` is empty in sweep 0.
  State step(Sweep sweep, const State &accumulator, const Fields &elements,
             Index first, const State &context, Lanes mask = {}) const;
  /// Takes several steps, whose numbers ascend. Unless `areLatest`, they may be
  /// below those of earlier steps.
  State stepAnywhere(Sweep sweep, const State &accumulator,
                     ArrayRef<Fields> elements, ArrayRef<Index> numbers,
                     const State &context, bool areLatest = false) const;
  State settle(Sweep sweep, const State &accumulator) const;
  State join(Sweep sweep, const State &a, const State &b) const;
  /// Joins partial k with k + n/2, and so on, as if their number n were a power
  /// of two.
  State joinByHalves(Sweep sweep, SmallVector<State> partials) const;
  State conclude(Sweep sweep, const State &partial, const State &context,
                 const Leaf &leaf) const;

  State identity(ImplicitLocOpBuilder &builder, int64_t lanes) const;
  State lift(const Fields &elements) const;
  State advance(const State &state, Index distance) const;
  State merge(const State &a, const State &b) const;
  /// Merges neighbouring states in a binary tree: ((0, 1), (2, 3)) and so on.
  State mergePairwise(ArrayRef<State> states) const;
  Fields finish(const State &state, Index elements) const;

  /// The terms of `member`, out of those of all.
  Fields getTermsOf(size_t member, const Fields &elements) const {
    return Fields(
        ArrayRef(elements).slice(terms[member].first, terms[member].count));
  }

  /// `member` if its state can be doubtful, and else null.
  const KindCombiner *getRescuable(size_t member) const {
    return rescuable[member];
  }
  /// The peak of such a member, if a hidden one has found it.
  Lanes findPeak(const State &state, size_t member) const;
  /// The lanes in which the state of `member` is doubtful, or that of any.
  Lanes isDoubtful(const State &state, size_t member, Index elements,
                   RaisedFlags raised) const;
  Lanes isDoubtful(const State &state, Index elements,
                   RaisedFlags raised = {}) const;

  /// A loop carries several states as one list. This gives state `number` of
  /// it.
  State pick(const State &several, size_t number) const {
    return State(ArrayRef(several).slice(number * size(), size()));
  }
  /// Whether the partials of `sweep` are the same in any order of steps.
  bool isExactIn(Sweep sweep) const;
  /// Steps may be grouped into *runs*. A run starts afresh and is then joined
  /// to the `total`, except in exact members, which simply carry on.
  State startRun(ImplicitLocOpBuilder &builder, Sweep sweep,
                 const State &total) const;
  State endRun(Sweep sweep, const State &total, const State &run) const;

  /// The results of a slice of one element, if every member has a shortcut to
  /// them. Otherwise nothing.
  Fields finishSingle(const Fields &elements) const;

  /// Only a set of one can be decided, or have a screen.
  Lanes isDecided(const State &state) const;
  std::optional<CombinerSet> createScreen() const;

private:
  struct TermRange {
    size_t first;
    size_t count;
  };

  CombinerSet() = default;
  bool isAlone() const { return members.size() == 1 && !isStage; }
  void add(std::unique_ptr<Combiner> member, size_t owner, TermRange range);
  /// Whether `member` uses the accumulators of an earlier one, and has none.
  bool borrows(Sweep sweep, size_t member) const {
    return !sweep.isShort && owners[member] != member;
  }
  /// `sweep` as `member` numbers it, or nothing if `member` skips that sweep.
  std::optional<Sweep> findOwn(Sweep sweep, const Combiner &member) const;
  /// A state made of what `fn` gives for each member and its number.
  State collect(function_ref<Fields(const Combiner &, size_t)> fn) const;
  /// Like the above, but a member that skips `sweep` gets no fields. `fn` gets
  /// the sweep as that member numbers it.
  State collect(Sweep sweep,
                function_ref<Fields(const Combiner &, size_t, Sweep)> fn) const;

  SmallVector<std::unique_ptr<Combiner>, 1> members;
  /// For each member, the one whose accumulators serve it.
  SmallVector<size_t, 1> owners;
  /// For each member, where its terms are among those of all.
  SmallVector<TermRange, 1> terms;
  /// For each member that is not hidden.
  SmallVector<const KindCombiner *, 1> rescuable;
  CombinerTraits traits;
  /// Whether a member needs all of a leaf before the last sweep.
  bool hasWholeEarlySweep = false;
  /// The stages of an op share one schedule, so each behaves as if it stood
  /// beside the others: it follows the order, and takes no shortcut.
  bool isStage = false;
};

/// Several states as the one list that a loop carries; see `pick`.
inline State joinLists(ArrayRef<State> states) {
  State all;
  for (const State &state : states)
    llvm::append_range(all, state);
  return all;
}

} // namespace mlir::red

#endif // RED_COMBINER_COMBINERSET_H

// The combiners of one op, which share each pass over memory.

#ifndef RED_COMBINER_COMBINERSET_H
#define RED_COMBINER_COMBINERSET_H

#include "red/Combiner/Combiner.h"

namespace mlir::red {

/// Has the methods of a Combiner, on the fields of all its members. A member
/// with fewer sweeps sits the later ones out.
class CombinerSet {
public:
  CombinerSet(ArrayRef<CombinerAttr> combiners, const CombinerOptions &options);

  const CombinerTraits &getTraits() const { return traits; }
  size_t size() const { return members.size(); }
  bool isExact(size_t member) const {
    return members[member]->getTraits().isExact;
  }
  int64_t getStateBytes() const;

  State start(ImplicitLocOpBuilder &builder, Sweep sweep) const;
  /// `elements` has one value for each member. `context` is empty in sweep 0.
  State step(Sweep sweep, const State &accumulator, const Fields &elements,
             Index first, const State &context, Lanes mask = {}) const;
  State settle(Sweep sweep, const State &accumulator) const;
  State join(Sweep sweep, const State &a, const State &b) const;
  State conclude(Sweep sweep, const State &partial, const State &context,
                 const Leaf &leaf) const;

  State identity(ImplicitLocOpBuilder &builder, int64_t lanes) const;
  State advance(const State &state, Index distance) const;
  State merge(const State &a, const State &b) const;
  Fields finish(const State &state, Index elements) const;

  /// Only a set of one can have a screen.
  std::optional<CombinerSet> createScreen() const;

private:
  CombinerSet() = default;
  void add(std::unique_ptr<Combiner> member);
  /// `fn` of each member that takes part in `sweep`, and its number.
  State collect(unsigned sweep,
                function_ref<Fields(const Combiner &, size_t)> fn) const;

  SmallVector<std::unique_ptr<Combiner>, 1> members;
  CombinerTraits traits;
};

} // namespace mlir::red

#endif // RED_COMBINER_COMBINERSET_H

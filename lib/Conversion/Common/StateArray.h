// States in memory, and the pairwise merging that goes through them.

#ifndef RED_LIB_CONVERSION_COMMON_STATEARRAY_H
#define RED_LIB_CONVERSION_COMMON_STATEARRAY_H

#include "red/Combiner/CombinerSet.h"
#include "red/Support/Emitter.h"

namespace mlir::red {

/// One array for each field, so that neighbouring states load as vectors.
class StateArray {
public:
  /// `size` states with the element types of `model`, on the stack.
  static StateArray allocate(Emitter &emitter, const State &model, Index size);
  /// The same in memory that `allocateField` gives for each element type.
  static StateArray allocate(Emitter &emitter, const State &model,
                             function_ref<Value(Type)> allocateField);
  /// The same inside `bytes`, a `memref<?xi8>`.
  static StateArray view(Emitter &emitter, const State &model, Index size,
                         Value bytes);

  /// The array that starts `offset` states later.
  StateArray from(Index offset) const;
  State load(Index at, int64_t lanes = 1) const;
  /// Skips the fields that are null.
  void store(const State &state, Index at) const;
  /// Brings a state into the L1 cache of a CPU. It need not exist.
  void prefetch(Index at) const;

private:
  StateArray(Emitter &emitter, State arrays)
      : emitter(&emitter), arrays(std::move(arrays)) {}

  Emitter *emitter;
  /// Has a memref in place of each field.
  State arrays;
  Index start = 0;
};

/// The same prefetch for a field that is `at` that place in any `array`.
void prefetchState(Emitter &emitter, Value array, Index at);

/// Emits the pairwise merge of `inner` nodes in each of `outer` groups, and
/// then of the groups, on a stack of slots. `produce(group, node, slot)` fills
/// a slot, and `merge(slot)` merges the slot after it into it. The result is
/// in slot 0. Both counts are at least 1.
void emitPairwise(Emitter &emitter, Index outer, Index inner,
                  function_ref<void(Index, Index, Index)> produce,
                  function_ref<void(Index)> merge);

/// How many slots that takes.
Index countPairwiseSlots(Index outer, Index inner);
/// The same for one group of so many `nodes`, as a constant, which a GPU needs.
int64_t countFixedSlots(Index nodes);

/// The pairwise merge, in one thread and with scalars, of the states that
/// `reduceLeaf` gives for so many `leaves`. There is at least one.
State mergeLeaves(Emitter &emitter, const CombinerSet &combiners, Index leaves,
                  function_ref<State(Index)> reduceLeaf);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_STATEARRAY_H

// Reduces slices in their logical order, for a merge that is not commutative.
//
// The elements of a slice merge pairwise: (0 + 1) + (2 + 3), and so on. That
// tree depends on nothing but the length. A long slice is cut into parts of a
// power of two, which are subtrees, so the number of parts changes no bit. One
// thread reduces each part, and then one merges the parts of each slice.

#ifndef RED_LIB_CONVERSION_COMMON_INORDER_H
#define RED_LIB_CONVERSION_COMMON_INORDER_H

#include "CallingConvention.h"
#include "Operands.h"
#include "StateArray.h"

namespace mlir::red {

/// Runs `body` on each number below `count`, in any order. `role` names the
/// function or the kernel that this makes.
using ForEach = function_ref<void(StringRef role, Index count,
                                  function_ref<void(Index)> body)>;

struct InOrderParts {
  explicit InOrderParts(const Layout &layout);

  /// The elements of its slice that `part` has.
  Span getElements(Index part) const;

  Index slices;
  /// The elements of one slice, and of one part.
  Index elements;
  Index length;
  Index perSlice;
};

/// The bytes of workspace for the states of parts.
Index countInOrderBytes(StridedOp op, const Layout &layout);

struct InOrderReducer {
  /// So many states merge in registers, before their state goes onto the stack.
  static constexpr int64_t kLeafLength = 8;

  InOrderReducer(Emitter &emitter, const Core &core,
                 const Instructions &instructions);

  Point locateSlice(Index slice) const;
  /// The state of what `get` gives for the numbers of a leaf that starts at
  /// `first`, as far as they are below `end`.
  State mergeLeaf(Index first, Index end, int64_t lanes,
                  function_ref<State(Index)> get) const;
  /// The state of some `elements` of the slice at `first`, found with scalars.
  State reduceScalars(const Point &first, Span elements);
  /// Takes the state of one part of neighbouring slices, one in each lane.
  void deliver(Index firstSlice, Index part, const State &state);

  /// Delivers each part, whose state `reduce` gives.
  void reduceParts(ForEach forEach,
                   function_ref<State(const Point &, Span)> reduce);
  /// Merges the delivered parts of each slice, and writes its results.
  void mergeParts(ForEach forEach);

  Emitter &emitter;
  const Core &core;
  CombinerSet combiners;
  Operands operands;
  InOrderParts parts;

private:
  State mergeScalars(Index count, function_ref<State(Index)> get) const;
  void finish(Index firstSlice, const State &state);
  StateArray viewWorkspace() const;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_INORDER_H

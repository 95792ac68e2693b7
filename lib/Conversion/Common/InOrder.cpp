#include "InOrder.h"

#include "Operands.h"
#include "StateArray.h"
#include "red/Combiner/CombinerSet.h"

using namespace mlir;
using namespace mlir::red;

/// Slices are cut until there are about this many parts in all. More would
/// leave too many states to the one thread that merges those of a slice.
static constexpr int64_t kWantedParts = 8192;
/// Shorter parts would make the workspace large beside the input.
static constexpr int64_t kShortestPart = 1024;
/// So many states merge in registers, before their state goes onto the stack.
static constexpr int64_t kLeafLength = 8;

namespace {
struct Parts {
  explicit Parts(const Layout &layout)
      : slices(countPoints(layout.kept)), elements(countPoints(layout.reduced)),
        length(ceilPowerOfTwo(max(
            ceilDiv(elements, ceilDiv(kWantedParts, slices)), kShortestPart))),
        perSlice((elements <= kShortestPart).isTrue()
                     ? 1
                     : ceilDiv(elements, length)) {}

  Index slices;
  /// The elements of one slice, and of one part.
  Index elements;
  Index length;
  Index perSlice;
};
} // namespace

/// The state of the `count` states that `get` gives, merged pairwise. There is
/// at least one.
static State mergeInOrder(Emitter &emitter, const CombinerSet &combiners,
                          Index count, function_ref<State(Index)> get) {
  auto mergeLeaf = [&](Index first) {
    SmallVector<State> states;
    for (int64_t k = 0; k < kLeafLength; ++k)
      states.push_back(emitter.choose(
          k == 0 || first + k < count, [&] { return get(first + k); },
          [&] { return combiners.identity(emitter, 1); }));
    return combiners.mergePairwise(states);
  };
  return mergeLeaves(emitter, combiners, ceilDiv(count, kLeafLength),
                     [&](Index leaf) { return mergeLeaf(leaf * kLeafLength); });
}

Index red::countInOrderBytes(StridedOp op, const Layout &layout) {
  Parts parts(layout);
  return select(parts.perSlice == 1, 0,
                parts.slices * parts.perSlice *
                    CombinerSet(op, {}).getStateBytes());
}

void red::reduceInOrder(Emitter &emitter, const Core &core,
                        const Instructions &instructions, ForEach forEach) {
  const Layout &layout = core.layout;
  CombinerSet combiners(core.op, {instructions});
  Operands operands(emitter, core.op, core.operands, instructions);
  Parts parts(layout);
  auto locateSlice = [&](Index slice) {
    return locate({layout.offsets}, layout.kept, slice);
  };
  auto finish = [&](Index slice, const State &state) {
    operands.write({locateSlice(slice).offsets},
                   combiners.finish(state, parts.elements));
  };
  auto viewWorkspace = [&] {
    return StateArray::view(emitter, combiners.identity(emitter, 1),
                            parts.slices * parts.perSlice, core.workspace);
  };

  forEach("parts", parts.slices * parts.perSlice, [&](Index number) {
    Index slice = number / parts.perSlice;
    Point first = locateSlice(slice);
    Span own = parts.perSlice.is(1) ? Span{0, parts.elements}
                                    : getPiece(parts.elements, parts.length,
                                               number % parts.perSlice);
    State state = mergeInOrder(emitter, combiners, own.size, [&](Index i) {
      Point element = locate(first, layout.reduced, own.begin + i);
      return combiners.lift(operands.read({element.offsets}).values);
    });
    emitter.when(
        parts.perSlice == 1, [&] { finish(slice, state); },
        [&] { viewWorkspace().store(state, number); });
  });
  emitter.when(parts.perSlice > 1, [&] {
    forEach("merge", parts.slices, [&](Index slice) {
      StateArray own = viewWorkspace().from(slice * parts.perSlice);
      finish(slice, mergeInOrder(emitter, combiners, parts.perSlice,
                                 [&](Index part) { return own.load(part); }));
    });
  });
}

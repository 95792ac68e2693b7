#include "InOrder.h"

using namespace mlir;
using namespace mlir::red;

/// Slices are cut until there are about this many parts in all. More would
/// leave too many states to the one thread that merges those of a slice.
static constexpr int64_t kWantedParts = 8192;
/// Shorter parts would make the workspace large beside the input.
static constexpr int64_t kShortestPart = 1024;

InOrderParts::InOrderParts(const Layout &layout)
    : slices(countPoints(layout.kept)), elements(countPoints(layout.reduced)),
      length(ceilPowerOfTwo(max(
          ceilDiv(elements, ceilDiv(kWantedParts, slices)), kShortestPart))),
      perSlice((elements <= kShortestPart).isTrue()
                   ? 1
                   : ceilDiv(elements, length)) {}

Span InOrderParts::getElements(Index part) const {
  return perSlice.is(1) ? Span{0, elements} : getPiece(elements, length, part);
}

Index red::countInOrderBytes(StridedOp op, const Layout &layout) {
  InOrderParts parts(layout);
  return select(parts.perSlice == 1, 0,
                parts.slices * parts.perSlice *
                    CombinerSet(op, {}).getStateBytes());
}

InOrderReducer::InOrderReducer(Emitter &emitter, const Core &core,
                               const Instructions &instructions)
    : emitter(emitter), core(core), combiners(core.op, {instructions}),
      operands(emitter, core.op, core.operands, instructions),
      parts(core.layout) {}

Point InOrderReducer::locateSlice(Index slice) const {
  return locate({core.layout.offsets}, core.layout.kept, slice);
}

State InOrderReducer::mergeLeaf(Index first, Index end, int64_t lanes,
                                function_ref<State(Index)> get) const {
  SmallVector<State> states;
  for (int64_t k = 0; k < kLeafLength; ++k)
    states.push_back(emitter.choose(
        k == 0 || first + k < end, [&] { return get(first + k); },
        [&] { return combiners.identity(emitter, lanes); }));
  return combiners.mergePairwise(states);
}

/// The state of the `count` states that `get` gives. There is at least one.
State InOrderReducer::mergeScalars(Index count,
                                   function_ref<State(Index)> get) const {
  return mergeLeaves(
      emitter, combiners, ceilDiv(count, kLeafLength),
      [&](Index leaf) { return mergeLeaf(leaf * kLeafLength, count, 1, get); });
}

State InOrderReducer::reduceScalars(const Point &first, Span elements) {
  return mergeScalars(elements.size, [&](Index i) {
    Point element = locate(first, core.layout.reduced, elements.begin + i);
    return combiners.lift(operands.read({element.offsets}).values);
  });
}

void InOrderReducer::finish(Index firstSlice, const State &state) {
  operands.write({locateSlice(firstSlice).offsets,
                  core.layout.kept.back().strides, state[0][0].size()},
                 combiners.finish(state, parts.elements));
}

/// The workspace has the first part of each slice, then the second, and so on.
StateArray InOrderReducer::viewWorkspace() const {
  return StateArray::view(emitter, combiners.identity(emitter, 1),
                          parts.slices * parts.perSlice, core.workspace);
}

void InOrderReducer::deliver(Index firstSlice, Index part, const State &state) {
  emitter.when(
      parts.perSlice == 1, [&] { finish(firstSlice, state); },
      [&] { viewWorkspace().store(state, part * parts.slices + firstSlice); });
}

void InOrderReducer::reduceParts(
    ForEach forEach, function_ref<State(const Point &, Span)> reduce) {
  forEach("parts", parts.slices * parts.perSlice, [&](Index number) {
    Index slice = number / parts.perSlice;
    Index part = number % parts.perSlice;
    deliver(slice, part, reduce(locateSlice(slice), parts.getElements(part)));
  });
}

void InOrderReducer::mergeParts(ForEach forEach) {
  emitter.when(parts.perSlice > 1, [&] {
    forEach("merge", parts.slices, [&](Index slice) {
      StateArray own = viewWorkspace().from(slice);
      finish(slice, mergeScalars(parts.perSlice, [&](Index part) {
               return own.load(part * parts.slices);
             }));
    });
  });
}

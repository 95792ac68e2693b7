#include "StateArray.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

StateArray StateArray::allocate(Emitter &emitter, const State &model,
                                Index size) {
  return allocate(emitter, model, [&](Type element) {
    return emitter.allocateOnStack(element, size);
  });
}

StateArray StateArray::allocate(Emitter &emitter, const State &model,
                                function_ref<Value(Type)> allocateField) {
  return {emitter, mapFields(model, [&](Lanes field) {
            return Lanes(emitter, allocateField(field.getElementType()));
          })};
}

StateArray StateArray::view(Emitter &emitter, const State &model, Index size,
                            Value bytes) {
  // Wider fields come first, so that each is aligned.
  auto fields = llvm::map_to_vector(
      flatten(model), [&](Value field) { return Lanes(emitter, field); });
  auto byWidth = llvm::to_vector(llvm::seq(fields.size()));
  llvm::stable_sort(byWidth, [&](size_t a, size_t b) {
    return fields[a].getBits() > fields[b].getBits();
  });
  SmallVector<Value> views(fields.size());
  Index shift = 0;
  for (size_t i : byWidth) {
    auto type =
        MemRefType::get(ShapedType::kDynamic, fields[i].getElementType());
    Value at = shift.get(emitter);
    views[i] =
        memref::ViewOp::create(emitter, type, bytes, at, size.get(emitter));
    shift = shift + size * (fields[i].getBits() / 8);
  }
  return {emitter, unflatten(model, views)};
}

StateArray StateArray::from(Index offset) const {
  StateArray result = *this;
  result.start = start + offset;
  return result;
}

State StateArray::load(Index at, int64_t lanes) const {
  Index index = start + at;
  return mapFields(
      arrays, [&](Lanes array) { return emitter->load(array, index, lanes); });
}

void StateArray::store(const State &state, Index at) const {
  Index index = start + at;
  for (auto [array, field] : llvm::zip_equal(flatten(arrays), flatten(state)))
    if (field)
      emitter->store(Lanes(*emitter, field), array, index);
}

void StateArray::prefetch(Index at) const {
  for (Value array : flatten(arrays))
    prefetchState(*emitter, array, start + at);
}

void red::prefetchState(Emitter &emitter, Value array, Index at) {
  constexpr uint32_t kIntoL1 = 3;
  memref::PrefetchOp::create(emitter, array, at.get(emitter),
                             /*isWrite=*/false, kIntoL1, /*isDataCache=*/true);
}

// Before node number n of a binary tree, one finished subtree waits for each
// set bit of n. So the bit counts give the depth of the stack at every moment.
void red::emitPairwise(Emitter &emitter, Index outer, Index inner,
                       function_ref<void(Index, Index, Index)> produce,
                       function_ref<void(Index)> merge) {
  emitter.loop(outer, [&](Index group) {
    Index below = popCount(group);
    Index afterGroup = select(group + 1 < outer, popCount(group + 1), 1);
    emitter.loop(inner, [&](Index node) {
      Index slot = below + popCount(node);
      produce(group, node, slot);
      Index depth =
          select(node + 1 < inner, below + popCount(node + 1), afterGroup);
      emitter.loop(slot + 1 - depth,
                   [&](Index done) { merge(slot - 1 - done); });
    });
  });
}

Index red::countPairwiseSlots(Index outer, Index inner) {
  return bitWidth(outer - 1) + bitWidth(inner - 1) + 1;
}

int64_t red::countFixedSlots(Index nodes) {
  // That is enough for 2^47 nodes, more than any thread could read.
  constexpr int64_t kMostSlots = 48;
  return countPairwiseSlots(1, nodes).getConstant().value_or(kMostSlots);
}

State red::mergeLeaves(Emitter &emitter, const CombinerSet &combiners,
                       Index leaves, function_ref<State(Index)> reduceLeaf) {
  StateArray stack = StateArray::allocate(
      emitter, combiners.identity(emitter, 1), countFixedSlots(leaves));
  emitPairwise(
      emitter, 1, leaves,
      [&](Index, Index leaf, Index slot) {
        stack.store(reduceLeaf(leaf), slot);
      },
      [&](Index slot) {
        State earlier = stack.load(slot);
        stack.store(combiners.merge(earlier, stack.load(slot + 1)), slot);
      });
  return stack.load(0);
}

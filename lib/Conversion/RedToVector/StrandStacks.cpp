#include "StrandStacks.h"

using namespace mlir;
using namespace mlir::red;

StackPlan::StackPlan(WorkspacePlan &workspace, Index records, Index tasks,
                     Index elements)
    : nodesPerTask(elements / kStrandLength), nodes(tasks * nodesPerTask),
      heads(workspace.take(2 * records * sizeof(int32_t))),
      links(workspace.take(nodes * sizeof(int32_t))) {}

StrandStacks::StrandStacks(GroupWork &work, const StackPlan &plan, Index task)
    : emitter(work.emitter), firstNode(task * plan.nodesPerTask),
      heads(work.view(plan.heads, emitter.getI32Type())),
      links(work.view(plan.links, emitter.getI32Type())),
      used(emitter.allocateOnStack(emitter.getI64Type(), 1)) {
  emitter.storeIndex(0, used, 0);
}

void StrandStacks::clear(Index record) const {
  emitter.storeIndex(0, heads, 2 * record);
}

Condition StrandStacks::hasNodes() const {
  return emitter.loadIndex(used, 0) != 0;
}

Index StrandStacks::pop(Index record, Index count, Visit prepend) const {
  Index top = emitter.loadIndex(heads, 2 * record + 1);
  return emitter.loopIndex(0, count, 1, top, [&](Index, Index node) {
    prepend(firstNode + node);
    return emitter.loadIndex(links, firstNode + node);
  });
}

void StrandStacks::push(Index record, Visit prepend, Visit move) const {
  Index strands = emitter.loadIndex(heads, 2 * record);
  Index below =
      pop(record, popCount(strands) + 1 - popCount(strands + 1), prepend);
  Index node = emitter.loadIndex(used, 0);
  move(firstNode + node);
  emitter.storeIndex(node + 1, used, 0);
  emitter.storeIndex(below, links, firstNode + node);
  emitter.storeIndex(strands + 1, heads, 2 * record);
  emitter.storeIndex(node, heads, 2 * record + 1);
}

Index StrandStacks::drain(Index record, Visit prepend) const {
  Index strands = emitter.loadIndex(heads, 2 * record);
  pop(record, popCount(strands), prepend);
  return strands * kStrandLength;
}

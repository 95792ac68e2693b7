#include "GroupWork.h"

using namespace mlir;
using namespace mlir::red;

GroupWork::GroupWork(Emitter &emitter, const Core &core,
                     const Instructions &instructions, Workers &workers)
    : emitter(emitter), core(core), shape(core.op, core.layout),
      operands(emitter, core.op, core.operands, instructions),
      workers(workers) {}

// Reading a label or an offset also loads an element, but that load is unused
// and gets erased.
Index GroupWork::readLabel(Index place) {
  Terms terms =
      operands.read({advance(core.layout.offsets, shape.along.strides, place)});
  return emitter.toIndex(terms.values[1]);
}

std::pair<Index, Index> GroupWork::readOffsets(Index group) {
  Terms terms = operands.read({locateResult(core.layout.offsets, group)});
  Index begin = emitter.toIndex(terms.values[1]);
  return {begin, emitter.toIndex(terms.values[2])};
}

void GroupWork::noteWrongKey(Condition isWrong) const {
  emitter.when(workers.reportsKeys() && isWrong,
               [&] { emitter.storeIndex(1, viewFlag(), 0); });
}

Index GroupWork::runChecked(function_ref<void()> check,
                            function_ref<void()> rest) {
  if (workers.reportsKeys())
    workers.forEach("start", 1, 1,
                    [&](Index) { emitter.storeIndex(0, viewFlag(), 0); });
  check();
  Condition isWrong =
      workers.reportsKeys()
          ? emitter.loadIndex(workers.bringToHost(viewFlag()), 0) != 0
          : false;
  emitter.when(!isWrong, rest);
  return select(isWrong, shape.hasLabels ? RedBadLabel : RedBadOffsets,
                RedSuccess);
}

void red::mergeInPlace(Emitter &emitter, Index count,
                       function_ref<void(Index, Index)> merge) {
  emitter.loop(bitWidth(count - 1), [&](Index level) {
    Index distance = powerOfTwo(level);
    emitter.loop(0, count, 2 * distance,
                 [&](Index earlier) { merge(earlier, earlier + distance); });
  });
}

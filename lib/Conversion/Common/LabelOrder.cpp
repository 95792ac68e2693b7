#include "LabelOrder.h"

using namespace mlir;
using namespace mlir::red;

LabelOrder::LabelOrder(const GroupShape &shape, WorkspacePlan &workspace,
                       Index blocks, Index copies)
    : keyBits(countKeyBits(shape)), blocks(blocks),
      order(workspace.take(copies * shape.length * kNumberBytes)),
      starts(workspace.take((shape.size * blocks + 1) * kNumberBytes)) {}

Value LabelOrder::viewNumbers(const GroupWork &work, Span bytes) {
  return work.view(bytes, work.emitter.getI32Type());
}

Index LabelOrder::readKey(GroupWork &work, Index place, bool checks) {
  Index label = work.readLabel(place);
  work.noteWrongKey(checks && label >= work.shape.size);
  return select(label < 0, work.shape.size, min(label, work.shape.size));
}

Index LabelOrder::countKeyBits(const GroupShape &shape) {
  return max(bitWidth(shape.size), 1);
}

Index LabelOrder::loadPlace(GroupWork &work, Index rank) const {
  return work.emitter.loadIndex(viewNumbers(work, order), rank);
}

Index LabelOrder::loadStart(GroupWork &work, Index segment) const {
  return work.emitter.loadIndex(viewNumbers(work, starts), segment);
}

void LabelOrder::findStarts(GroupWork &work,
                            function_ref<Span(Index)> narrowDown) const {
  Emitter &emitter = work.emitter;
  Index blockLength = ceilDiv(work.shape.length, blocks);
  work.workers.forEach(
      "starts", work.shape.size * blocks + 1, kNumbersPerTask,
      [&](Index segment) {
        Index group = segment / blocks;
        Span ranks = narrowDown(group);
        Index start = emitter.findFirst(
            ranks.begin, ranks.begin + ranks.size, [&](Index rank) {
              Index place = loadPlace(work, rank);
              Index key = readKey(work, place);
              return key > group ||
                     (key == group && place >= segment % blocks * blockLength);
            });
        emitter.storeIndex(start, viewNumbers(work, starts), segment);
      });
}

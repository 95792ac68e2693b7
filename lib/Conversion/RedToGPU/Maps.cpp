// Maps on a GPU. Where addresses allow it, a thread stores 16 bytes at once.

#include "Conversion/Common/Buffers.h"
#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kWidestAccessBytes = 16;

int64_t red::getWidestAccess(StridedOp op) {
  int64_t elementBytes = 1;
  for (Value buffer : op.getBuffers())
    elementBytes = std::max(elementBytes, getElementBytes(buffer));
  return kWidestAccessBytes / elementBytes;
}

Condition red::allowsWideAccess(Emitter &emitter, const Layout &layout,
                                ArrayRef<Value> buffers, size_t numInputs,
                                int64_t width) {
  const Group &across = layout.kept.back();
  auto divides = [&](Index number) { return number % width == 0; };
  Condition result = divides(across.extent);
  for (auto [operand, stride] : llvm::enumerate(across.strides)) {
    bool isInput = operand < numInputs;
    if (isInput && stride.is(0))
      continue;
    Value buffer = buffers[operand];
    Condition isAligned =
        divides(getAddress(emitter, buffer) / getElementBytes(buffer) +
                layout.offsets[operand]);
    for (const Group &group : ArrayRef(layout.kept).drop_back())
      isAligned =
          isAligned && (group.extent == 1 || divides(group.strides[operand]));
    result = result &&
             (isInput ? stride != 1 || isAligned : stride == 1 && isAligned);
  }
  return result;
}

Access red::createWideAccess(const Offsets &offsets, ArrayRef<Index> strides,
                             int64_t width) {
  Access access{offsets, strides, width};
  // Only a streamed store states its alignment, and so stays whole.
  access.isAligned = access.isStreamed = access.testsStrides = true;
  return access;
}

void red::launchMap(Emitter &emitter, Launcher &launcher, const Core &core) {
  const Layout &layout = core.layout;
  Operands operands(emitter, core.op, core.operands,
                    launcher.getTarget().instructions);
  auto launch = [&](int64_t width) {
    launcher.launchForEach(
        ("x" + Twine(width)).str(), countPoints(layout.kept) / width,
        [&](Index number) {
          Point first = locate({layout.offsets}, layout.kept, number * width);
          operands.write(createWideAccess(first.offsets,
                                          layout.kept.back().strides, width),
                         {});
        });
  };
  int64_t width = getWidestAccess(core.op);
  emitter.when(
      allowsWideAccess(emitter, layout,
                       llvm::to_vector_of<Value>(core.operands),
                       core.op.getLateInputs().size(), width),
      [&] { launch(width); }, [&] { launch(1); });
}

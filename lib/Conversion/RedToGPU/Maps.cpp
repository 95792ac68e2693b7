// Maps on a GPU. Where addresses allow it, a thread stores 16 bytes at once.

#include "Conversion/Common/Buffers.h"
#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kWidestAccessBytes = 16;

/// Whether each `width` neighbouring points of the fastest group are one
/// aligned access, in every output and in the inputs that are dense there.
static Condition allowsWideAccess(Emitter &emitter, const Core &core,
                                  int64_t width) {
  const Layout &layout = core.layout;
  const Group &across = layout.kept.back();
  auto divides = [&](Index number) { return number % width == 0; };
  Condition result = divides(across.extent);
  for (auto [operand, stride] : llvm::enumerate(across.strides)) {
    Value buffer = core.operands[operand];
    Condition isAligned =
        divides(getAddress(emitter, buffer) / getElementBytes(buffer) +
                layout.offsets[operand]);
    for (const Group &group : ArrayRef(layout.kept).drop_back())
      isAligned =
          isAligned && (group.extent == 1 || divides(group.strides[operand]));
    bool isInput = operand < core.op.getLateInputs().size();
    result = result &&
             (isInput ? stride != 1 || isAligned : stride == 1 && isAligned);
  }
  return result;
}

void red::launchMap(Emitter &emitter, const Core &core) {
  const Layout &layout = core.layout;
  Launcher launcher(emitter, core.name,
                    GpuScheduleAttr::get(emitter.getContext(),
                                         fitsNarrowIndices(core.op) ? 32 : 64,
                                         kMaxGridBlocks, {}));
  Operands operands(emitter, core.op, core.operands, kGpuInstructions);
  auto launch = [&](int64_t width) {
    launcher.launchForEach(
        ("x" + Twine(width)).str(), countPoints(layout.kept) / width,
        [&](Index number) {
          Access access{
              locate({layout.offsets}, layout.kept, number * width).offsets,
              layout.kept.back().strides, width};
          // Only a streamed store states its alignment, and so stays whole.
          access.isAligned = access.isStreamed = access.testsStrides = true;
          operands.write(access, {});
        });
  };

  int64_t elementBytes = 1;
  for (Value buffer : core.op.getBuffers())
    elementBytes = std::max(elementBytes, getElementBytes(buffer));
  int64_t width = kWidestAccessBytes / elementBytes;
  emitter.when(
      allowsWideAccess(emitter, core, width), [&] { launch(width); },
      [&] { launch(1); });
}

// Groups on a GPU: a radix sort of the labels, and then a launch for each step
// of Conversion/Common/Groups.h.

#include "Conversion/Common/Groups.h"
#include "Kernels.h"
#include "RadixSort.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class GpuWorkers final : public Workers {
public:
  GpuWorkers(Emitter &emitter, const Core &core, bool hasHostMemory)
      : emitter(emitter), launcher(emitter, core.op, core.name),
        hasHostMemory(hasHostMemory) {}

  void forEach(StringRef role, Index count, Index,
               function_ref<void(Index)> body) override {
    launcher.launchForEach(role, count, body);
  }

  /// A GPU thread stalls at the first use of a loaded value, so only loads that
  /// come before that use overlap.
  int64_t countElementsAtOnce() const override { return 4; }

  bool reportsKeys() const override { return hasHostMemory; }

  Value bringToHost(Value flag) override {
    Value copy = emitter.allocateOnStack(emitter.getI32Type(), 1);
    copy = memref::CastOp::create(emitter, flag.getType(), copy);
    gpu::MemcpyOp::create(emitter, Type(), ValueRange(), copy, flag);
    return copy;
  }

private:
  Emitter &emitter;
  Launcher launcher;
  bool hasHostMemory;
};

class RadixLabelSort final : public LabelOrder {
public:
  RadixLabelSort(StridedOp op, const GroupShape &shape,
                 WorkspacePlan &workspace, Index blocks)
      : LabelOrder(shape, workspace, blocks),
        radix{1, shape.length, IntegerType::get(op.getContext(), 32),
              IntegerType::get(op.getContext(), 32), keyBits},
        scratch(workspace.take(countRadixSortBytes(radix, GpuTarget::of(op)))) {
  }

  void emit(GroupWork &work) const override {
    Emitter &emitter = work.emitter;
    Launcher launcher(emitter, work.core.op, work.core.name);
    auto read = [&](Index, Index place) {
      return Lanes::index(emitter, radix.keyType, 1,
                          readKey(work, place, /*checks=*/true));
    };
    auto write = [&](Index, Index rank, Lanes place) {
      emitter.store(place, viewNumbers(work, order), rank);
    };
    emitter.when(radix.length != 0, [&] {
      launchRadixSort(emitter, launcher, radix,
                      work.view(scratch, emitter.getI8Type()), {read, write});
    });
    findStarts(work, [&](Index) { return Span{0, radix.length}; });
  }

private:
  RadixShape radix;
  Span scratch;
};
} // namespace

static std::unique_ptr<LabelOrder> planRadixSort(StridedOp op,
                                                 const GroupShape &shape,
                                                 WorkspacePlan &workspace,
                                                 Index blocks) {
  return std::make_unique<RadixLabelSort>(op, shape, workspace, blocks);
}

Index red::countGpuGroupBytes(StridedOp op, const Layout &layout) {
  return countPlainGroupBytes(op, layout, GpuTarget::of(op).instructions,
                              planRadixSort);
}

Index red::launchGroups(Emitter &emitter, const Core &core) {
  auto memory = core.op->getParentOfType<ModuleOp>()->getAttrOfType<StringAttr>(
      kMemoryAttrName);
  GpuWorkers workers(emitter, core, memory.getValue() == "host");
  GroupWork work(emitter, core, GpuTarget::of(core.op).instructions, workers);
  return emitPlainGroups(work, planRadixSort);
}

// Groups on a GPU: a launch for each step of Conversion/Common/Groups.h.

#include "Conversion/Common/Groups.h"
#include "Kernels.h"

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
} // namespace

Index red::launchGroups(Emitter &emitter, const Core &core) {
  auto memory = core.op->getParentOfType<ModuleOp>()->getAttrOfType<StringAttr>(
      kMemoryAttrName);
  GpuWorkers workers(emitter, core, memory.getValue() == "host");
  GroupWork work(emitter, core, GpuTarget::of(core.op).instructions, workers);
  return emitPlainGroups(work);
}

#include "WorkspacePlan.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

Span WorkspacePlan::take(Index bytes) {
  // Each piece starts a cache line.
  constexpr int64_t kAlignment = 64;
  return {std::exchange(used, used + roundUp(bytes, kAlignment)), bytes};
}

Value red::viewPiece(Emitter &emitter, const Core &core, Span bytes,
                     Type element) {
  Value begin = bytes.begin.get(emitter);
  Index size = bytes.size / (element.getIntOrFloatBitWidth() / 8);
  return memref::ViewOp::create(emitter,
                                MemRefType::get(ShapedType::kDynamic, element),
                                core.workspace, begin, size.get(emitter));
}

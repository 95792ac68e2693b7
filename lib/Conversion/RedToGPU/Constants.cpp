#include "Constants.h"

#include "Launcher.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

/// Each run costs every thread a comparison and a selection.
static constexpr size_t kMostRuns = 64;

namespace {
/// Neighbouring elements with the same bits.
struct Run {
  int64_t begin;
  APInt bits;
};
} // namespace

/// Gives nothing for a constant that is better uploaded.
static SmallVector<Run> findRuns(Attribute constant) {
  auto elements = dyn_cast_if_present<DenseIntOrFPElementsAttr>(constant);
  if (!elements || !(elements.getElementType().isSignlessInteger() ||
                     isa<BFloat16Type, Float16Type, Float32Type, Float64Type>(
                         elements.getElementType())))
    return {};
  Type integer = IntegerType::get(
      constant.getContext(), elements.getElementType().getIntOrFloatBitWidth());
  SmallVector<Run> runs;
  for (auto [number, bits] :
       llvm::enumerate(elements.bitcast(integer).getValues<APInt>())) {
    if (runs.empty() || runs.back().bits != bits)
      runs.push_back({static_cast<int64_t>(number), bits});
    if (runs.size() > kMostRuns)
      return {};
  }
  return runs;
}

static void launchWrite(Emitter &emitter, gpu::MemcpyOp upload,
                        ArrayRef<Run> runs) {
  Value buffer = upload.getDst();
  auto type = cast<MemRefType>(buffer.getType());
  Type integer = emitter.getIntegerType(type.getElementTypeBitWidth());
  Launcher(emitter, upload, "red_constant")
      .launchForEachPoint(
          SmallVector<Index>(type.getShape()),
          [&](ArrayRef<Value> point, Index number) {
            Lanes bits = Lanes::number(emitter, integer, 1, 0);
            for (const Run &run : runs)
              bits = select(number >= run.begin, bits.like(run.bits), bits);
            memref::StoreOp::create(
                emitter, bits.bitcast(type.getElementType()), buffer, point);
          });
}

void red::writeConstantsByKernels(ModuleOp module) {
  SymbolTable symbols(module);
  for (gpu::MemcpyOp upload : collectOps<gpu::MemcpyOp>(module)) {
    auto source = upload.getSrc().getDefiningOp<memref::GetGlobalOp>();
    if (!source)
      continue;
    auto global = symbols.lookup<memref::GlobalOp>(source.getName());
    SmallVector<Run> runs = findRuns(global.getConstantInitValue());
    if (runs.empty())
      continue;
    Emitter emitter(upload, symbols);
    launchWrite(emitter, upload, runs);
    upload.erase();
    source.erase();
  }
}

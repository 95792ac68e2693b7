// OpenCL 1.2 has no shuffles. So each thread stores its word, and after a
// barrier loads that of another. The emitters have made sure that all threads
// of a block reach each shuffle.
//
// Barriers are slow, so shuffles that do not need one another share one. And
// such *batches* take turns between two halves of the array, so that the
// barrier of one also tells that the one before has been read.

#include "Steps.h"
#include "red/Schedule/Gpu/GpuTarget.h"
#include "red/Support/Emitter.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kLargestBatch = kExchangedWords / 2;

static bool isExchange(Operation *op) {
  auto shuffle = dyn_cast<gpu::ShuffleOp>(op);
  return shuffle && shuffle.getMode() == gpu::ShuffleMode::XOR &&
         shuffle.getValue().getType().isInteger(32) &&
         shuffle.getValid().use_empty() &&
         getConstantIntValue(shuffle.getWidth()) == kWarpLanes &&
         getConstantIntValue(shuffle.getOffset());
}

static bool hasExchange(Operation *op) {
  return llvm::any_of(collectOps<Operation *>(op), isExchange);
}

namespace {
class Exchanger {
public:
  Exchanger(gpu::GPUFuncOp kernel, int64_t threads)
      : builder(kernel.getLoc(), &kernel.front().front()), threads(threads),
        thread(gpu::ThreadIdOp::create(builder, gpu::Dimension::x)),
        words(kernel.addWorkgroupAttribution(
            MemRefType::get(
                threads * kExchangedWords, builder.getI32Type(), AffineMap(),
                gpu::AddressSpaceAttr::get(kernel.getContext(),
                                           gpu::AddressSpace::Workgroup)),
            kernel.getLoc())) {}

  /// The array is free before `block` and after it.
  void rewrite(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      bool needsBatch = llvm::any_of(op.getOperands(), [&](Value operand) {
        return waiting.contains(operand.getDefiningOp());
      });
      if (isExchange(&op)) {
        if (needsBatch || batch.size() == kLargestBatch)
          endBatch(&op);
        batch.push_back(cast<gpu::ShuffleOp>(op));
        waiting.insert(&op);
      } else if (op.getNumRegions() == 0 && isMemoryEffectFree(&op) &&
                 !op.hasTrait<OpTrait::IsTerminator>()) {
        if (needsBatch)
          waiting.insert(&op);
      } else {
        endBatch(&op);
        leaveFor(op);
      }
    }
  }

private:
  void addBarrier() {
    gpu::BarrierOp::create(builder)->setAttr(kLocalBarrierAttrName,
                                             builder.getUnitAttr());
  }

  /// Before an op that a batch cannot wait for.
  void leaveFor(Operation &op) {
    bool isNested = hasExchange(&op);
    bool isExit =
        op.hasTrait<OpTrait::IsTerminator>() && !isa<gpu::ReturnOp>(op);
    if (isInUse && (isNested || isExit)) {
      builder.setInsertionPoint(&op);
      addBarrier();
    }
    isInUse &= !isNested && !isExit && !isa<gpu::BarrierOp>(op);
    if (isNested)
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          rewrite(inner);
  }

  /// Exchanges the batch before `next`, and then runs what has waited for it.
  void endBatch(Operation *next) {
    if (batch.empty())
      return;
    builder.setInsertionPoint(next);
    half = 1 - half;
    auto locate = [&](size_t word, Value owner) -> Value {
      Index row = half * kLargestBatch + static_cast<int64_t>(word);
      return (row * threads + Index(&builder, owner)).get(builder);
    };
    for (auto [word, shuffle] : llvm::enumerate(batch))
      memref::StoreOp::create(builder, shuffle.getValue(), words,
                              locate(word, thread));
    addBarrier();
    for (auto [word, shuffle] : llvm::enumerate(batch)) {
      Index mask =
          getConstantIntValue(shuffle.getOffset()).value_or(0) % kWarpLanes;
      Value other = arith::XOrIOp::create(builder, thread, mask.get(builder));
      shuffle.getShuffleResult().replaceAllUsesWith(
          memref::LoadOp::create(builder, words, locate(word, other)));
    }
    for (Operation *op : waiting)
      isExchange(op) ? op->erase() : op->moveBefore(next);
    batch.clear();
    waiting.clear();
    isInUse = true;
  }

  ImplicitLocOpBuilder builder;
  int64_t threads;
  Value thread;
  Value words;
  SmallVector<gpu::ShuffleOp> batch;
  /// Those, and the ops that need their results.
  SetVector<Operation *> waiting;
  int64_t half = 1;
  /// Whether some thread may still be reading the last batch.
  bool isInUse = false;
};
} // namespace

void red::exchangeThroughLocalMemory(gpu::GPUFuncOp kernel) {
  std::optional<ArrayRef<int32_t>> size = kernel.getKnownBlockSize();
  if (size && kernel->hasAttr(Emitter::kGeneratedAttrName) &&
      hasExchange(kernel))
    Exchanger(kernel, size->front()).rewrite(kernel.front());
}

#include "DeviceMemory.h"

#include "Launcher.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "red/Dialect/Stages.h"
#include "red/Transforms/Common/Assertions.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Layout/Layout.h"

using namespace mlir;
using namespace mlir::red;

Value red::allocateOnDevice(Emitter &emitter, MemRefType type,
                            ValueRange sizes) {
  return gpu::AllocOp::create(emitter, type, Type(), ValueRange(), sizes,
                              ValueRange())
      .getMemref();
}

void red::freeOnDevice(Emitter &emitter, Value buffer) {
  gpu::DeallocOp::create(emitter, Type(), ValueRange(), buffer);
}

static void copy(Emitter &emitter, Value target, Value source) {
  gpu::MemcpyOp::create(emitter, Type(), ValueRange(), target, source);
}

/// Whether operand `number` has no elements. The labels of no groups have some,
/// and so have the offsets into an empty axis.
static Condition movesAlongEmptyLoop(const Layout &layout, size_t number) {
  Condition moves = countPoints(ArrayRef(layout.kept).drop_front()) == 0;
  for (const Group *loop : {&layout.kept.front(), &layout.reduced.back()})
    if (number < loop->strides.size())
      moves = moves || (loop->extent == 0 && loop->strides[number] != 0);
  return moves;
}

static void stage(StridedOp op, SymbolTable &symbols) {
  Emitter emitter(op, symbols);
  Layout layout = Layout::read(op, op.getDynamicLayout(), &emitter);
  size_t firstOutput = op.getFirstOutput();
  SmallVector<Value> onHost = op.getBuffers();
  for (size_t i = 0; i < onHost.size(); ++i) {
    auto type = cast<MemRefType>(onHost[i].getType());
    // The span of an empty operand can come out negative.
    Index size =
        emitter.index(memref::getMixedSize(emitter, op.getLoc(), onHost[i], 0));
    bool isOfPoints =
        i < op.getInputs().size() ||
        (i >= firstOutput && Stages(op).writesPoints(i - firstOutput));
    Index needed = countPoints(layout.kept) *
                   (isOfPoints ? countPoints(layout.reduced) : 1);
    size = select(op.isGrouped() ? movesAlongEmptyLoop(layout, i) : needed == 0,
                  0, size);
    SmallVector<Value> sizes;
    if (type.isDynamicDim(0))
      sizes.push_back(size.get(emitter));
    Value onDevice = allocateOnDevice(
        emitter, MemRefType::get(type.getShape(), type.getElementType()),
        sizes);
    // Copying an output back must not change the gaps between its elements.
    emitter.when(i < firstOutput || size != needed,
                 [&] { copy(emitter, onDevice, onHost[i]); });
    op->setOperand(i, onDevice);
  }
  emitter.setInsertionPointAfter(op);
  for (auto [i, onDevice] : llvm::enumerate(op.getBuffers())) {
    if (i >= firstOutput)
      copy(emitter, onHost[i], onDevice);
    freeOnDevice(emitter, onDevice);
  }
}

void red::stageThroughDevice(ModuleOp module) {
  SymbolTable symbols(module);
  for (StridedOp op : collectOps<StridedOp>(module))
    stage(op, symbols);
}

static bool isElementwise(linalg::LinalgOp op) {
  WalkResult effects = op.getBlock()->walk([](Operation *inner) {
    // Bufferization turns a `tensor.extract` into a load.
    return isMemoryEffectFree(inner) ||
                   isa<memref::LoadOp, scf::IfOp, scf::ForOp>(inner)
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  return op.hasPureBufferSemantics() && op.getNumReductionLoops() == 0 &&
         !effects.wasInterrupted();
}

/// One thread for each point.
static void emitPlainKernel(linalg::LinalgOp op, SymbolTable &symbols) {
  Emitter emitter(op, symbols);
  SmallVector<Index> extents;
  for (const Range &range : op.createLoopRanges(emitter, op.getLoc()))
    extents.push_back(emitter.index(range.size));
  Launcher(emitter, op, "red_elementwise")
      .launchForEachPoint(extents, [&](ArrayRef<Value> point, Index) {
        auto getIndices = [&](OpOperand &operand) {
          return *affine::expandAffineMap(
              emitter, op.getLoc(), op.getMatchingIndexingMap(&operand), point);
        };
        IRMapping mapping;
        for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
          Value value = operand->get();
          if (isa<MemRefType>(value.getType()) &&
              op.payloadUsesValueFromOperand(operand))
            value =
                memref::LoadOp::create(emitter, value, getIndices(*operand));
          mapping.map(op.getMatchingBlockArgument(operand), value);
        }
        for (Operation &inner : op.getBlock()->without_terminator())
          if (auto index = dyn_cast<linalg::IndexOp>(inner))
            mapping.map(index.getResult(), point[index.getDim()]);
          else
            emitter.clone(inner, mapping);
        for (OpOperand &output : op.getDpsInitsMutable())
          memref::StoreOp::create(
              emitter,
              mapping.lookupOrDefault(op.getMatchingYieldValue(&output)->get()),
              output.get(), getIndices(output));
      });
  op->erase();
}

/// A function uploads the constants that it uses each time it runs.
static void uploadConstant(memref::GetGlobalOp op, SymbolTable &symbols) {
  auto function = op->getParentOfType<func::FuncOp>();
  op->moveBefore(&function.front(), function.front().begin());
  Emitter emitter(op->getNextNode(), symbols);
  Value onDevice = allocateOnDevice(emitter, op.getType(), {});
  op.replaceAllUsesWith(onDevice);
  copy(emitter, onDevice, op);
  function.walk([&](func::ReturnOp exit) {
    emitter.setInsertionPoint(exit);
    freeOnDevice(emitter, onDevice);
  });
}

/// Whether the host can run `op` although its buffers are on the device.
static bool canStayOnHost(Operation *op, SymbolTable &symbols) {
  auto isData = llvm::IsaPred<BaseMemRefType, TensorType>;
  if (llvm::none_of(op->getOperandTypes(), isData) &&
      llvm::none_of(op->getResultTypes(), isData))
    return true;
  if (auto global = dyn_cast<memref::GetGlobalOp>(op))
    return symbols.lookup<memref::GlobalOp>(global.getName()).getConstant();
  if (auto alloc = dyn_cast<memref::AllocOp>(op))
    return alloc.getType().getLayout().isIdentity();
  if (auto copy = dyn_cast<memref::CopyOp>(op))
    return llvm::all_of(copy->getOperandTypes(), llvm::IsaPred<MemRefType>);
  bool isOnTensors =
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>);
  return !isOnTensors &&
         (isa<StridedOp, memref::DeallocOp, func::CallOp,
              RegionBranchOpInterface>(op) ||
          isa_and_present<gpu::GPUDialect>(op->getDialect()) ||
          op->hasTrait<OpTrait::IsTerminator>() || isMemoryEffectFree(op));
}

LogicalResult red::moveToDevice(ModuleOp module) {
  eraseIndexChecks(module);
  SymbolTable symbols(module);
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    WalkResult checked = function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto structured = dyn_cast<linalg::LinalgOp>(op);
          structured && isElementwise(structured))
        return WalkResult::skip();
      if (canStayOnHost(op, symbols))
        return WalkResult::advance();
      op->emitError("expected a reduction, an elementwise op, a fill or a copy "
                    "on device memory, found '")
          << op->getName() << "'; with memory=host it would run on the CPU";
      return WalkResult::interrupt();
    });
    if (checked.wasInterrupted())
      return failure();

    for (memref::GetGlobalOp op : collectOps<memref::GetGlobalOp>(function))
      uploadConstant(op, symbols);
    for (memref::CopyOp op : collectOps<memref::CopyOp>(function)) {
      Emitter emitter(op, symbols);
      linalg::CopyOp::create(emitter, op.getSource(), op.getTarget());
      op.erase();
    }
    for (linalg::LinalgOp op : collectOps<linalg::LinalgOp>(function))
      emitPlainKernel(op, symbols);
    for (memref::AllocOp op : collectOps<memref::AllocOp>(function)) {
      Emitter emitter(op, symbols);
      op.replaceAllUsesWith(
          allocateOnDevice(emitter, op.getType(), op.getDynamicSizes()));
      op.erase();
    }
    for (memref::DeallocOp op : collectOps<memref::DeallocOp>(function)) {
      Emitter emitter(op, symbols);
      freeOnDevice(emitter, op.getMemref());
      op.erase();
    }
  }
  return success();
}

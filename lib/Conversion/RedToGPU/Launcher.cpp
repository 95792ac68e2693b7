#include "Launcher.h"

#include "red/Schedule/Gpu/GpuSchedule.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

/// Data in `f64` always takes the device's own. So do other buffers and
/// accumulators of that type, if the device is sure to have it.
static bool shouldTakeDoubles(Operation *source, const GpuTarget &target) {
  auto isDouble = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
  auto isOtherFloat = [&](Type type) {
    return isa<ShapedType>(type) && getElementTypeOrSelf(type).isFloat() &&
           !isDouble(type);
  };
  TypeRange types = source->getOperandTypes();
  if (!target.hasDoubles)
    return !types.empty() && isDouble(types.front()) &&
           llvm::none_of(types, isOtherFloat);
  auto reduction = dyn_cast<StridedOp>(source);
  return llvm::any_of(reduction ? TypeRange(reduction.getBuffers()) : types,
                      isDouble) ||
         (reduction &&
          llvm::any_of(reduction.getCombiners(), [&](CombinerOpInterface each) {
            return llvm::any_of(each.getAccumulatorTypes(), isDouble);
          }));
}

Launcher::Launcher(Emitter &emitter, Operation *source, StringRef name,
                   GpuScheduleAttr schedule)
    : emitter(emitter), target(GpuTarget::of(source)),
      takesDoubles(shouldTakeDoubles(source, target)), name(name),
      maxBlocks(schedule ? schedule.getMaxBlocks() : kMaxGridBlocks),
      isNarrow(schedule && schedule.getIndexBits() == 32) {}

Value Launcher::allocateShared(Type element, int64_t size) {
  auto space = gpu::AddressSpaceAttr::get(emitter.getContext(),
                                          gpu::AddressSpace::Workgroup);
  // It stands in for an attribution until the kernel exists.
  auto array = memref::AllocaOp::create(
      emitter, MemRefType::get(size, element, AffineMap(), space));
  sharedArrays.push_back(array);
  return array;
}

void Launcher::limitRegisters(int32_t most) {
  kernel->setAttr(kRegistersAttrName, emitter.getI32IntegerAttr(most));
}

void Launcher::takeTurns(Index first, Index count, Index step,
                         function_ref<void(Index)> body) {
  emitter.loop(first, count, step, [&](Index number) {
    body(number);
    // The next trip overwrites what some warp may still be reading.
    if (!sharedArrays.empty())
      gpu::BarrierOp::create(emitter);
  });
}

template <typename IdOp>
static Index readId(Emitter &emitter, gpu::Dimension dimension) {
  return emitter.index(Value(IdOp::create(emitter, dimension)));
}

void Launcher::launch(StringRef role, Index blocks, int64_t threads,
                      function_ref<void(Index, Index)> body) {
  launchGrid(role, min(blocks, maxBlocks), 1, threads, [&](Index thread) {
    Index first = readId<gpu::BlockIdOp>(emitter, gpu::Dimension::x);
    // With narrow indices there are never this many, and the step would wrap.
    bool isOutOfReach = isNarrow && maxBlocks >= kMaxGridBlocks / 2;
    if (isOutOfReach || (blocks <= maxBlocks).isTrue())
      body(blocks.is(1) ? 0 : first, thread);
    else
      takeTurns(first, blocks, maxBlocks,
                [&](Index block) { body(block, thread); });
  });
}

Condition Launcher::launchCrews(StringRef role, Index tasks, Index crews,
                                Index blocks, int64_t threads,
                                function_ref<void(const CrewThread &)> body) {
  auto work = [&](Index thread) {
    Index block = readId<gpu::BlockIdOp>(emitter, gpu::Dimension::x);
    Index crew = readId<gpu::BlockIdOp>(emitter, gpu::Dimension::y);
    takeTurns(crew, tasks, readId<gpu::GridDimOp>(emitter, gpu::Dimension::y),
              [&](Index task) { body({task, crew, block, thread}); });
  };
  // The runtime refuses a grid without crews too.
  launchGrid(role, blocks, min(crews, maxBlocks / blocks), threads, work)
      ->setAttr(kCrewsAttrName, emitter.getUnitAttr());
  Lanes isRefused(emitter, emitter.callExternal("redGpuHasRefusedCrews",
                                                emitter.getI32Type(), {})[0]);
  return {emitter, isRefused == isRefused.like(0)};
}

gpu::LaunchFuncOp Launcher::launchGrid(StringRef role, Index columns,
                                       Index rows, int64_t threads,
                                       function_ref<void(Index)> body) {
  OpBuilder builder(emitter.getContext());
  if (!module) {
    module =
        gpu::GPUModuleOp::create(builder, emitter.getLoc(), name + "_kernels");
    if (isNarrow)
      module->setAttr(kNarrowIndicesAttrName, builder.getUnitAttr());
    if (takesDoubles)
      module->setAttr(kDoublesAttrName, builder.getUnitAttr());
    emitter.addSymbol(module);
    module->getParentOp()->setAttr(
        gpu::GPUDialect::getContainerModuleAttrName(), builder.getUnitAttr());
  }
  kernel = gpu::GPUFuncOp::create(builder, emitter.getLoc(),
                                  (name + "_" + role).str(),
                                  builder.getFunctionType({}, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                  builder.getUnitAttr());
  kernel->setAttr(Emitter::kGeneratedAttrName, builder.getUnitAttr());
  kernel.setKnownBlockSize(
      ArrayRef<int32_t>{static_cast<int32_t>(threads), 1, 1});
  SymbolTable(module).insert(kernel);

  SmallVector<Value> captures = emitter.isolate(kernel.getBody(), [&] {
    body(readId<gpu::ThreadIdOp>(emitter, gpu::Dimension::x));
    gpu::ReturnOp::create(emitter);
  });

  // A launch moves a dynamic offset into the pointer, where it has 64 bits.
  for (auto [capture, argument] :
       llvm::zip(captures, kernel.getBody().getArguments())) {
    auto type = dyn_cast<MemRefType>(capture.getType());
    if (!isNarrow || !type || type.getLayout().isIdentity())
      continue;
    argument.setType(MemRefType::Builder(type).setLayout(StridedLayoutAttr::get(
        emitter.getContext(), ShapedType::kDynamic, {1})));
    capture = emitter.createOrFold<memref::CastOp>(argument.getType(), capture);
  }
  kernel.setFunctionType(
      builder.getFunctionType(ValueRange(captures).getTypes(), {}));
  for (Operation *array : std::exchange(sharedArrays, {})) {
    array->getResult(0).replaceAllUsesWith(kernel.addWorkgroupAttribution(
        array->getResult(0).getType(), array->getLoc()));
    array->erase();
  }

  Value one = Index(1).get(emitter);
  gpu::KernelDim3 grid{columns.get(emitter), rows.get(emitter), one};
  gpu::KernelDim3 block{Index(threads).get(emitter), one, one};
  return gpu::LaunchFuncOp::create(emitter, kernel, grid, block, Value(),
                                   captures);
}

void Launcher::launchForEach(StringRef role, Index count,
                             function_ref<void(Index)> body) {
  int64_t threads = std::min<int64_t>(256, target.blockThreads);
  emitter.when(count != 0, [&] {
    launch(role, ceilDiv(count, threads), threads,
           [&](Index block, Index thread) {
             kernel->setAttr(kLatencyBoundAttrName, emitter.getUnitAttr());
             Index number = block * threads + thread;
             emitter.when(number < count, [&] { body(number); });
           });
  });
}

void Launcher::launchForEachPoint(
    ArrayRef<Index> extents, function_ref<void(ArrayRef<Value>, Index)> body) {
  Index count = 1;
  for (Index extent : extents)
    count = count * extent;
  launchForEach("kernel", count, [&](Index number) {
    SmallVector<Value> point(extents.size());
    Index rest = number;
    for (size_t dim = extents.size(); dim-- > 0; rest = rest / extents[dim])
      point[dim] = (rest % extents[dim]).get(emitter);
    body(point, number);
  });
}

// See red/Runtime/Gpu.h and red/Runtime/OpenCl.h.
// Upstream's lowering would load modules in a global constructor, make and wait
// for a stream at each launch, and report no failure.

#include "HostCalls.h"

#include "Conversion/Common/Buffers.h"
#include "Conversion/Common/CallingConvention.h"
#include "Launcher.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "red/Transforms/Common/Queries.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class HostLowering {
public:
  HostLowering(Operation *op, SymbolTable &symbols,
               const LLVMTypeConverter &converter, const DriverLowering &driver)
      : emitter(op, symbols), symbols(symbols), converter(converter),
        driver(driver), pointer(LLVM::LLVMPointerType::get(op->getContext())),
        function(op->getParentOfType<func::FuncOp>()) {}

  void lower(gpu::AllocOp op) {
    MemRefType type = op.getType();
    auto sizes =
        getMixedValues(type.getShape(), op.getDynamicSizes(), op.getContext());
    // The runtime refuses a size this large.
    Index bytes =
        select(isTooLarge(emitter, sizes), std::numeric_limits<int64_t>::max(),
               countDenseBytes(emitter, type, sizes));
    Value address = call("Allocate", pointer, bytes.get(emitter))[0];
    checkStatus();

    Value buffer =
        createDenseBuffer(emitter, getBytesType(emitter), address, bytes);
    op.getMemref().replaceAllUsesWith(memref::ViewOp::create(
        emitter, type, buffer, Index(0).get(emitter), op.getDynamicSizes()));
  }

  void lower(gpu::DeallocOp op) {
    Value address =
        memref::ExtractAlignedPointerAsIndexOp::create(emitter, op.getMemref());
    call("Free", {}, toPointer(emitter.index(address)));
    checkStatus();
  }

  void lower(gpu::MemcpyOp op) {
    // An empty view may claim any size, so the allocation's counts.
    Value sized =
        op.getSrc().getDefiningOp<memref::ViewOp>() ? op.getSrc() : op.getDst();
    Index bytes =
        countDenseBytes(emitter, cast<MemRefType>(sized.getType()),
                        memref::getMixedSizes(emitter, op.getLoc(), sized));
    call("Copy", {},
         {toPointer(getAddress(emitter, op.getDst())),
          toPointer(getAddress(emitter, op.getSrc())), bytes.get(emitter)});
    checkStatus();
  }

  void lower(gpu::LaunchFuncOp op, LLVM::GlobalOp image) {
    SmallVector<Value> words;
    for (gpu::KernelDim3 sizes :
         {op.getGridSizeOperandValues(), op.getBlockSizeOperandValues()})
      words.append({sizes.x, sizes.y, sizes.z});
    size_t numSizes = words.size();
    for (Value operand : op.getKernelOperands())
      appendParameters(words, operand);

    // Each takes a slot of 8 bytes. A narrower parameter reads the low ones.
    Type i64 = emitter.getI64Type();
    Value slots = toPointer(getAddress(
        emitter,
        emitter.allocateOnStack(i64, static_cast<int64_t>(words.size()))));
    for (auto [i, word] : llvm::enumerate(words))
      LLVM::StoreOp::create(
          emitter,
          castUnrealized(emitter, converter.convertType(word.getType()), word),
          LLVM::GEPOp::create(emitter, pointer, i64, slots,
                              ArrayRef<LLVM::GEPArg>(static_cast<int32_t>(i))));

    std::string name = op.getKernelName().str();
    call(op->hasAttr(kCrewsAttrName) ? "LaunchCrews" : "Launch", {},
         {LLVM::AddressOfOp::create(emitter, image),
          LLVM::AddressOfOp::create(
              emitter, addBytes(symbols, op.getLoc(), name + ".name",
                                driver.getKernelName(op) + '\0')),
          getCache(image.getName()),
          getCache((image.getName() + "." + name).str()), slots,
          Index(static_cast<int64_t>(words.size() - numSizes)).get(emitter)});
    // A core hands the status on.
    if (!findMarkedArgument(function, kContextAttrName))
      checkStatus();
  }

private:
  ValueRange call(StringRef name, TypeRange results, ValueRange arguments) {
    return emitter.callExternal((driver.prefix + name).str(), results,
                                arguments);
  }

  void checkStatus() { emitStatusCheck(emitter, emitGpuStatus(emitter)); }

  Value toWord(Index index) {
    return Lanes::index(emitter, emitter.getI64Type(), 1, index);
  }
  Value toPointer(Index address) {
    return LLVM::IntToPtrOp::create(emitter, pointer, toWord(address));
  }

  /// A memref is the fields of its descriptor.
  void appendParameters(SmallVectorImpl<Value> &words, Value operand) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    if (!type)
      return words.push_back(operand);
    auto metadata = memref::ExtractStridedMetadataOp::create(emitter, operand);
    // A dynamic offset moves into the pointer, since indices may have 32 bits.
    Value address =
        ShapedType::isDynamic(type.getStridesAndOffset().second)
            ? getAddress(emitter, operand).get(emitter)
            : memref::ExtractAlignedPointerAsIndexOp::create(emitter, operand);
    words.append({address, address, Index(0).get(emitter)});
    llvm::append_range(words, metadata.getSizes());
    llvm::append_range(words, metadata.getStrides());
  }

  /// A pointer in the module's data, where the runtime keeps a handle.
  Value getCache(StringRef owner) {
    std::string name = (owner + ".handle").str();
    auto global = symbols.lookup<LLVM::GlobalOp>(name);
    if (!global) {
      OpBuilder detached(emitter.getContext());
      global = LLVM::GlobalOp::create(
          detached, emitter.getLoc(), detached.getI64Type(),
          /*isConstant=*/false, LLVM::Linkage::Private, name,
          detached.getI64IntegerAttr(0), /*alignment=*/8);
      symbols.insert(global);
    }
    return LLVM::AddressOfOp::create(emitter, global);
  }

  Emitter emitter;
  SymbolTable &symbols;
  const LLVMTypeConverter &converter;
  const DriverLowering &driver;
  Type pointer;
  func::FuncOp function;
};
} // namespace

static bool isSupported(Operation *op) {
  auto isDense = [](Type type) {
    auto buffer = dyn_cast<MemRefType>(type);
    return !buffer || (buffer.areTrailingDimsContiguous(buffer.getRank()) &&
                       !buffer.getMemorySpace());
  };
  if (!isa<gpu::AllocOp, gpu::DeallocOp, gpu::MemcpyOp, gpu::LaunchFuncOp>(
          op) ||
      cast<gpu::AsyncOpInterface>(op).getAsyncToken() ||
      !cast<gpu::AsyncOpInterface>(op).getAsyncDependencies().empty())
    return false;
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
    return !launch.getDynamicSharedMemorySize() && !launch.hasClusterSize() &&
           llvm::all_of(launch.getKernelOperands().getTypes(), [](Type type) {
             auto buffer = dyn_cast<MemRefType>(type);
             return buffer ? buffer.isStrided()
                           : type.isIndex() ||
                                 (type.isIntOrFloat() &&
                                  type.getIntOrFloatBitWidth() <= 64);
           });
  return llvm::all_of(op->getOperandTypes(), isDense) &&
         llvm::all_of(op->getResultTypes(), isDense);
}

LogicalResult red::lowerGpuOps(ModuleOp module, const DriverLowering &driver) {
  SymbolTable symbols(module);
  auto modules = llvm::to_vector(module.getOps<gpu::GPUModuleOp>());
  DenseMap<StringAttr, LLVM::GlobalOp> images;
  for (gpu::GPUModuleOp kernels : modules) {
    FailureOr<LLVM::GlobalOp> image = driver.compile(kernels, symbols);
    if (failed(image))
      return failure();
    images[kernels.getSymNameAttr()] = *image;
  }

  LLVMTypeConverter converter(module.getContext());
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
    for (Operation *op : collectOps<Operation *>(function)) {
      if (!isa_and_present<gpu::GPUDialect>(op->getDialect()))
        continue;
      if (!isSupported(op))
        return op->emitError("expected a plain, synchronous launch, allocation "
                             "or copy, found '")
               << op->getName() << "'";
      HostLowering lowering(op, symbols, converter, driver);
      TypeSwitch<Operation *>(op)
          .Case([&](gpu::LaunchFuncOp launch) {
            lowering.lower(launch, images.lookup(launch.getKernelModuleName()));
          })
          .Case<gpu::AllocOp, gpu::DeallocOp, gpu::MemcpyOp>(
              [&](auto typed) { lowering.lower(typed); });
      op->erase();
    }
  for (gpu::GPUModuleOp kernels : modules)
    symbols.erase(kernels);
  module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
  return success();
}

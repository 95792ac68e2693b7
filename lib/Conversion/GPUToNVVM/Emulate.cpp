// Binds NVVM kernels to the emulator. They stay as they are, except that
// special registers, shuffles, barriers, fences and shared arrays become calls,
// and a call checks each access. See red/Runtime/Emulator.h.

#include "Steps.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "red/Runtime/Emulator.h"
#include "red/Transforms/Common/Queries.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

static constexpr unsigned kSharedSpace = 3;

/// The number of a special register in the emulator: tid, ntid, ctaid and
/// nctaid, each with x, y and z.
static std::optional<int64_t> getRegisterNumber(Operation *op) {
  StringRef name = op->getName().getStringRef();
  int64_t number = 0;
  for (StringRef kind : {"tid", "ntid", "ctaid", "nctaid"})
    for (StringRef axis : {"x", "y", "z"}) {
      if (name == ("nvvm.read.ptx.sreg." + kind + "." + axis).str())
        return number;
      ++number;
    }
  return std::nullopt;
}

static bool isShared(Value pointer) {
  return cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
         kSharedSpace;
}

/// Whether `pointer` is into the thread's own stack.
static bool isLocal(Value pointer) {
  while (auto offset = pointer.getDefiningOp<LLVM::GEPOp>())
    pointer = offset.getBase();
  return pointer.getDefiningOp<LLVM::AllocaOp>() != nullptr;
}

namespace {
class Binder {
public:
  Binder(gpu::GPUModuleOp kernels, SymbolTable &host)
      : kernels(kernels), host(host),
        builder(kernels.getLoc(), kernels.getContext()),
        pointer(LLVM::LLVMPointerType::get(kernels.getContext())) {}

  FailureOr<LLVM::GlobalOp> run() {
    SmallVector<Entry> entries;
    for (auto kernel : llvm::to_vector(kernels.getOps<LLVM::LLVMFuncOp>())) {
      if (kernel.isExternal())
        continue;
      hasAtomics = llvm::any_of(
          collectOps<LLVM::AtomicRMWOp>(kernel),
          [](LLVM::AtomicRMWOp op) { return !isShared(op.getPtr()); });
      for (Operation *op : collectOps<Operation *>(kernel))
        if (failed(bind(op)))
          return failure();
      LLVM::GlobalOp name =
          addBytes(host, kernel.getLoc(), kernel.getName() + ".name",
                   kernel.getName().str() + '\0');
      entries.push_back({name, kernel.getNumArguments(), createEntry(kernel)});
    }
    return createImage(entries);
  }

private:
  struct Entry {
    LLVM::GlobalOp name;
    int64_t parameters;
    LLVM::LLVMFuncOp function;
  };

  Value getNumber(int64_t number) {
    return LLVM::ConstantOp::create(builder, builder.getI32Type(), number);
  }

  Value call(StringRef name, Type result, ValueRange arguments) {
    auto function = host.lookup<LLVM::LLVMFuncOp>(name);
    if (!function) {
      OpBuilder detached(builder.getContext());
      function = LLVM::LLVMFuncOp::create(
          detached, builder.getLoc(), name,
          LLVM::LLVMFunctionType::get(
              result ? result : LLVM::LLVMVoidType::get(builder.getContext()),
              llvm::to_vector(arguments.getTypes())));
      host.insert(function);
    }
    return LLVM::CallOp::create(builder, function, arguments).getResult();
  }

  static LogicalResult replace(Operation *op, Value value) {
    if (value)
      op->getResult(0).replaceAllUsesWith(value);
    op->erase();
    return success();
  }

  static LogicalResult refuse(Operation *op) {
    return op->emitError("expected an op that the emulator models, found '")
           << op->getName() << "'";
  }

  LogicalResult bind(Operation *op) {
    builder.setInsertionPoint(op);
    builder.setLoc(op->getLoc());
    if (std::optional<int64_t> number = getRegisterNumber(op))
      return replace(op, call("redEmulatorReadRegister", builder.getI32Type(),
                              getNumber(*number)));
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case([&](LLVM::LoadOp load) {
          return check(load, load.getAddr(), load.getType(), 0);
        })
        .Case([&](LLVM::StoreOp store) {
          return check(store, store.getAddr(), store.getValue().getType(),
                       RedAccessStore);
        })
        .Case([&](NVVM::Barrier0Op) {
          return replace(
              op, call("redEmulatorBarrier", nullptr, getNumber(sites++)));
        })
        .Case<NVVM::ShflOp, LLVM::AddressOfOp, LLVM::CallOp, LLVM::FenceOp,
              LLVM::AtomicRMWOp, LLVM::FPTruncOp>(
            [&](auto typed) { return bindTyped(typed); })
        .Default([&](Operation *) {
          bool isOpaque =
              !isa_and_present<LLVM::LLVMDialect>(op->getDialect()) ||
              !(isMemoryEffectFree(op) ||
                isa<LLVM::AllocaOp, LLVM::LLVMFuncOp>(op));
          return isOpaque ? refuse(op) : success();
        });
  }

  template <typename Op>
  LogicalResult check(Op op, Value address, Type type, int64_t flags) {
    if (isLocal(address))
      return success();
    auto size =
        static_cast<int64_t>(DataLayout().getTypeSize(type).getFixedValue());
    // With a smaller alignment stated, LLVM would split the access.
    int64_t alignment =
        std::min<int64_t>(op.getAlignment().value_or(size), size);
    flags |= (isShared(address) ? RedAccessShared : 0) |
             (hasAtomics ? RedAccessAmongBlocks : 0);
    if (address.getType() != pointer)
      address = LLVM::AddrSpaceCastOp::create(builder, pointer, address);
    call("redEmulatorAccess", nullptr,
         {address, getNumber(size), getNumber(alignment), getNumber(flags),
          getNumber(sites++)});
    return success();
  }

  LogicalResult bindTyped(LLVM::FPTruncOp op) {
    if (!getElementTypeOrSelf(op.getType()).isBF16())
      return success();
    Type half = builder.getI16Type();
    auto round = [&](Value wide) {
      return call(
          "redEmulatorRoundToBFloat", half,
          Value(LLVM::BitcastOp::create(builder, builder.getI32Type(), wide)));
    };
    auto vector = dyn_cast<VectorType>(op.getType());
    Value bits = vector ? LLVM::PoisonOp::create(builder, vector.clone(half))
                        : round(op.getArg());
    for (int64_t lane = 0; vector && lane < vector.getNumElements(); ++lane) {
      Value at = getNumber(lane);
      bits = LLVM::InsertElementOp::create(
          builder, bits,
          round(LLVM::ExtractElementOp::create(builder, op.getArg(), at)), at);
    }
    return replace(op, LLVM::BitcastOp::create(builder, op.getType(), bits));
  }

  void callFence() { call("redEmulatorFence", nullptr, {}); }

  LogicalResult bindTyped(LLVM::FenceOp op) {
    if (op.getSyncscope().value_or("device") != "device" ||
        op.getOrdering() < LLVM::AtomicOrdering::acq_rel)
      return refuse(op);
    callFence();
    return replace(op, nullptr);
  }

  /// The op itself stays: only one emulated thread runs at a time.
  LogicalResult bindTyped(LLVM::AtomicRMWOp op) {
    LLVM::AtomicOrdering ordering = op.getOrdering();
    if (op.getPtr().getType() != pointer && !isShared(op.getPtr()))
      return refuse(op);
    op.removeSyncscopeAttr();
    if (ordering >= LLVM::AtomicOrdering::release)
      callFence();
    LogicalResult checked =
        check(op, op.getPtr(), op.getType(), RedAccessStore | RedAccessAtomic);
    if (ordering == LLVM::AtomicOrdering::acquire ||
        ordering >= LLVM::AtomicOrdering::acq_rel)
      callFence();
    return checked;
  }

  LogicalResult bindTyped(NVVM::ShflOp op) {
    if (op.getReturnValueAndIsValid() || op.getKind() != NVVM::ShflKind::bfly)
      return refuse(op);
    Type i32 = builder.getI32Type();
    Value value = builder.createOrFold<LLVM::BitcastOp>(i32, op.getVal());
    value = call("redEmulatorShuffleXor", i32,
                 {op.getThreadMask(), value, op.getOffset(),
                  op.getMaskAndClamp(), getNumber(sites++)});
    return replace(op,
                   builder.createOrFold<LLVM::BitcastOp>(op.getType(), value));
  }

  LogicalResult bindTyped(LLVM::AddressOfOp op) {
    auto global = kernels.lookupSymbol<LLVM::GlobalOp>(op.getGlobalName());
    if (!global || global.getAddrSpace() != kSharedSpace)
      return refuse(op);
    auto size = static_cast<int64_t>(
        DataLayout().getTypeSize(global.getType()).getFixedValue());
    int64_t number =
        sharedArrays.try_emplace(global, sharedArrays.size()).first->second;
    Value address = call("redEmulatorSharedArray", pointer,
                         {getNumber(number), getNumber(size)});
    return replace(
        op, LLVM::AddrSpaceCastOp::create(builder, op.getType(), address));
  }

  /// libm stands in for libdevice, whose functions have its names.
  LogicalResult bindTyped(LLVM::CallOp op) {
    StringRef name = op.getCallee().value_or("");
    if (!name.consume_front("__nv_") || op.getNumResults() != 1)
      return refuse(op);
    Type type = op.getResult().getType();
    name.consume_front("fast_");
    // As a `math` op it shares its declaration with the host's own calls.
    if (auto math = RegisteredOperationName::lookup(
            ("math." + name.drop_back(type.isF32() ? 1 : 0)).str(),
            op.getContext()))
      return replace(op, builder
                             .create(op.getLoc(), math->getIdentifier(),
                                     op.getOperands(), type)
                             ->getResult(0));
    return replace(op, call(name, type, op.getOperands()));
  }

  /// A host function that takes the kernel's parameters as the driver does.
  LLVM::LLVMFuncOp createEntry(LLVM::LLVMFuncOp kernel) {
    builder.clearInsertionPoint();
    auto entry = LLVM::LLVMFuncOp::create(
        builder, (kernel.getName() + ".emulated").str(),
        LLVM::LLVMFunctionType::get(
            LLVM::LLVMVoidType::get(builder.getContext()), pointer),
        LLVM::Linkage::Internal);
    host.insert(entry);
    entry.getBody().takeBody(kernel.getBody());
    Block *block = &entry.front();
    unsigned count = block->getNumArguments();
    Value parameters = block->addArgument(pointer, kernel.getLoc());
    builder.setInsertionPointToStart(block);
    for (BlockArgument argument : block->getArguments().take_front(count)) {
      Value slot =
          LLVM::GEPOp::create(builder, pointer, pointer, parameters,
                              ArrayRef<LLVM::GEPArg>(static_cast<int32_t>(
                                  argument.getArgNumber())));
      argument.replaceAllUsesWith(
          LLVM::LoadOp::create(builder, argument.getType(),
                               LLVM::LoadOp::create(builder, pointer, slot)));
    }
    block->eraseArguments(0, count);
    // Optimizing all this would take longer than emulating a test does.
    entry.setNoInline(true);
    entry.setOptimizeNone(true);
    return entry;
  }

  /// See RED_EMULATOR_MAGIC.
  LLVM::GlobalOp createImage(ArrayRef<Entry> entries) {
    builder.clearInsertionPoint();
    auto type = LLVM::LLVMArrayType::get(pointer, 3 * entries.size() + 2);
    auto image = LLVM::GlobalOp::create(
        builder, type, /*isConstant=*/true, LLVM::Linkage::Private,
        (kernels.getName() + ".image").str(), Attribute());
    host.insert(image);
    builder.createBlock(&image.getInitializerRegion());
    auto getWord = [&](int64_t number) -> Value {
      return LLVM::IntToPtrOp::create(
          builder, pointer,
          Value(
              LLVM::ConstantOp::create(builder, builder.getI64Type(), number)));
    };
    SmallVector<Value> words{getWord(RED_EMULATOR_MAGIC)};
    for (const Entry &entry : entries)
      words.append({LLVM::AddressOfOp::create(builder, entry.name),
                    LLVM::AddressOfOp::create(builder, entry.function),
                    getWord(entry.parameters)});
    Value table = LLVM::ZeroOp::create(builder, type);
    for (auto [i, word] : llvm::enumerate(words))
      table = LLVM::InsertValueOp::create(builder, table, word,
                                          static_cast<int64_t>(i));
    LLVM::ReturnOp::create(builder, table);
    return image;
  }

  gpu::GPUModuleOp kernels;
  SymbolTable &host;
  ImplicitLocOpBuilder builder;
  Type pointer;
  /// Numbers the accesses, shuffles and barriers.
  int64_t sites = 0;
  /// Whether the kernel at hand has any in device memory.
  bool hasAtomics = false;
  DenseMap<Operation *, int64_t> sharedArrays;
};
} // namespace

FailureOr<LLVM::GlobalOp> red::emulateKernels(gpu::GPUModuleOp kernels,
                                              SymbolTable &host) {
  return Binder(kernels, host).run();
}

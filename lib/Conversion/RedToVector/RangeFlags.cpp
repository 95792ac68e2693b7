#include "RangeFlags.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

static constexpr StringLiteral kTakeFlagsName = "red_take_flags";

/// Defines the function that returns the register, and clears those of its bits
/// that the argument has. It is an `llvm.func` because upstream's deallocation,
/// which a host may run, refuses a `func.func` that calls intrinsics.
///
/// LLVM does not know that arithmetic changes the flags. But arithmetic stays
/// after the loads of its operands and before the store of its result, and
/// those stay on their side of a call that holds a fence.
static LLVM::LLVMFuncOp defineTakeFlags(Location location, bool isX86) {
  ImplicitLocOpBuilder builder(location, location.getContext());
  Type i32 = builder.getI32Type();
  Type i64 = builder.getI64Type();
  auto function = LLVM::LLVMFuncOp::create(
      builder, kTakeFlagsName, LLVM::LLVMFunctionType::get(i32, {i32}),
      LLVM::Linkage::Internal);
  function.setNoInline(true);
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  auto call = [&](StringRef name, Value argument) {
    LLVM::CallIntrinsicOp::create(builder, builder.getStringAttr(name),
                                  argument);
  };

  LLVM::FenceOp::create(builder, LLVM::AtomicOrdering::seq_cst, "singlethread");
  // x86 moves its register only to and from memory.
  Value place;
  Value word;
  if (isX86) {
    place = LLVM::AllocaOp::create(
        builder, LLVM::LLVMPointerType::get(builder.getContext()), i32,
        LLVM::ConstantOp::create(builder, i32, 1));
    call("llvm.x86.sse.stmxcsr", place);
    word = LLVM::LoadOp::create(builder, i32, place);
  } else {
    auto wide = LLVM::CallIntrinsicOp::create(
        builder, i64, builder.getStringAttr("llvm.aarch64.get.fpsr"), {});
    word = LLVM::TruncOp::create(builder, i32, wide.getResult(0));
  }

  // Writing the register takes much longer than reading it.
  Value cleared = LLVM::XOrOp::create(
      builder, word,
      LLVM::AndOp::create(builder, word, function.getArgument(0)));
  Block *write = function.addBlock();
  Block *end = function.addBlock();
  LLVM::CondBrOp::create(
      builder,
      LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, cleared, word),
      write, end);
  builder.setInsertionPointToStart(write);
  if (isX86) {
    LLVM::StoreOp::create(builder, cleared, place);
    call("llvm.x86.sse.ldmxcsr", place);
  } else {
    call("llvm.aarch64.set.fpsr", LLVM::ZExtOp::create(builder, i64, cleared));
  }
  LLVM::BrOp::create(builder, end);
  builder.setInsertionPointToStart(end);
  LLVM::ReturnOp::create(builder, word);
  return function;
}

RangeFlags::RangeFlags(Emitter &emitter, const CpuTarget &target,
                       const CombinerSet &combiners)
    : RangeFlags(emitter, target,
                 combiners.getTraits().mayNeedRescue ||
                     combiners.getTraits().multipliesFloats,
                 /*mindsInvalid=*/false) {}

RangeFlags::RangeFlags(Emitter &emitter, const CpuTarget &target,
                       bool areNeeded, bool mindsInvalid)
    : emitter(emitter), overflowBit(target.isX86 ? 0x8 : 0x4),
      underflowBit(target.isX86 ? 0x10 : 0x8),
      invalidBit(mindsInvalid ? 0x1 : 0) {
  if (!target.instructions.rangeFlags || !areNeeded)
    return;
  if (!emitter.hasSymbol(kTakeFlagsName))
    emitter.addSymbol(defineTakeFlags(emitter.getLoc(), target.isX86));
  shared = emitter.allocateOnStack(emitter.getI32Type(), 1);
  emitter.store(Lanes::number(emitter, emitter.getI32Type(), 1, 0), shared, 0);
}

Lanes RangeFlags::take(int64_t bitsToClear) const {
  Type word = emitter.getI32Type();
  Value bits = LLVM::ConstantOp::create(emitter, word, bitsToClear);
  return {
      emitter,
      LLVM::CallOp::create(emitter, word, kTakeFlagsName, bits).getResult()};
}

void RangeFlags::clear() const {
  if (shared)
    take(overflowBit | underflowBit | invalidBit);
}

RaisedFlags RangeFlags::decode(Lanes word) const {
  auto isUp = [&](int64_t bit) {
    return Condition(emitter, (word & word.like(bit)) != word.like(0));
  };
  return {isUp(overflowBit), isUp(underflowBit),
          invalidBit != 0 ? isUp(invalidBit) : false};
}

RaisedFlags RangeFlags::read() const {
  return shared ? decode(take(0)) : RaisedFlags();
}

void RangeFlags::share() const {
  if (!shared)
    return;
  Lanes word = take(0);
  RaisedFlags raised = decode(word);
  emitter.when(raised.overflow || raised.underflow || raised.invalid, [&] {
    memref::AtomicRMWOp::create(emitter, arith::AtomicRMWKind::ori, word,
                                shared, Index(0).get(emitter));
  });
}

RaisedFlags RangeFlags::readShared() const {
  if (!shared)
    return {};
  Lanes own = take(0);
  return decode(own | emitter.load(shared, 0));
}

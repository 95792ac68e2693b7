// Keeps the caller's floating-point mode away from the C wrappers of a module
// that no driver calls. The C library would do this, but such a module may be
// linked without libm.

#include "Steps.h"
#include "red/Schedule/Cpu/CpuTarget.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;
using namespace mlir::red;

/// Both round to nearest, keep subnormals and trap no exception.
static constexpr int64_t kDefaultMxcsr = 0x1f80;
static constexpr int64_t kDefaultFpcr = 0;

static void callIntrinsic(ImplicitLocOpBuilder &builder, StringRef name,
                          Value argument) {
  LLVM::CallIntrinsicOp::create(builder, builder.getStringAttr(name), argument);
}

static void switchModeOnX86(LLVM::CallOp call) {
  ImplicitLocOpBuilder builder(call.getLoc(), call);
  Type word = builder.getI32Type();
  auto allocate = [&]() -> Value {
    return LLVM::AllocaOp::create(
        builder, LLVM::LLVMPointerType::get(call.getContext()), word,
        LLVM::ConstantOp::create(builder, word, 1));
  };
  Value previous = allocate();
  Value wanted = allocate();
  callIntrinsic(builder, "llvm.x86.sse.stmxcsr", previous);
  LLVM::StoreOp::create(
      builder, LLVM::ConstantOp::create(builder, word, kDefaultMxcsr), wanted);
  callIntrinsic(builder, "llvm.x86.sse.ldmxcsr", wanted);
  builder.setInsertionPointAfter(call);
  callIntrinsic(builder, "llvm.x86.sse.ldmxcsr", previous);
}

static void switchModeOnAArch64(LLVM::CallOp call) {
  ImplicitLocOpBuilder builder(call.getLoc(), call);
  Type word = builder.getI64Type();
  Value previous =
      LLVM::CallIntrinsicOp::create(
          builder, word, builder.getStringAttr("llvm.aarch64.get.fpcr"), {})
          .getResult(0);
  callIntrinsic(builder, "llvm.aarch64.set.fpcr",
                LLVM::ConstantOp::create(builder, word, kDefaultFpcr));
  builder.setInsertionPointAfter(call);
  callIntrinsic(builder, "llvm.aarch64.set.fpcr", previous);
}

void red::useDefaultFloatModeInWrappers(ModuleOp module,
                                        const CpuTarget &target) {
  llvm::Triple triple(target.triple.empty() ? llvm::sys::getProcessTriple()
                                            : target.triple);
  for (auto wrapper : module.getOps<LLVM::LLVMFuncOp>()) {
    StringRef wrapped = wrapper.getName();
    if (!wrapped.consume_front("_mlir_ciface_"))
      continue;
    wrapper.walk([&](LLVM::CallOp call) {
      if (call.getCallee() != wrapped)
        return;
      // Once inlined, arithmetic could move across the switches.
      call.setNoInline(true);
      if (triple.isX86())
        switchModeOnX86(call);
      else if (triple.isAArch64())
        switchModeOnAArch64(call);
    });
  }
}

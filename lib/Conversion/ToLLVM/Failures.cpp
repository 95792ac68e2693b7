// Run-time failures of a function in upstream's style, which has no status to
// return: it prints the cause and exits.

#include "Conversion/Common/CallingConvention.h"
#include "Steps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::red;

/// Calls libc through a pointer, in case the module declares the function with
/// another type.
static void callLibc(ImplicitLocOpBuilder &builder, SymbolTable &symbols,
                     StringRef name, LLVM::LLVMFunctionType type,
                     ValueRange arguments) {
  if (!symbols.lookup(name)) {
    OpBuilder detached(builder.getContext());
    symbols.insert(
        LLVM::LLVMFuncOp::create(detached, builder.getLoc(), name, type));
  }
  SmallVector<Value> operands{LLVM::AddressOfOp::create(
      builder, LLVM::LLVMPointerType::get(builder.getContext()), name)};
  llvm::append_range(operands, arguments);
  LLVM::CallOp::create(builder, type, operands);
}

void red::defineFailFunction(ModuleOp module) {
  SymbolTable symbols(module);
  auto function = symbols.lookup<LLVM::LLVMFuncOp>(kFailFunctionName);
  // GPU code needs the runtime library anyway, which knows more of the cause.
  if (!function || !function.isExternal() || function.getNumArguments() != 1 ||
      symbols.lookup(kGpuStatusFunctionName))
    return;
  ImplicitLocOpBuilder builder(function.getLoc(), function);
  function.setLinkage(LLVM::Linkage::Internal);
  function.setNoInline(true);
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  Type i32 = builder.getI32Type();
  auto getNumber = [&](int32_t number) -> Value {
    return LLVM::ConstantOp::create(builder, i32, number);
  };

  Value message;
  for (int32_t status = RedSuccess + 1; redDescribeStatus(status); ++status) {
    std::string text =
        (Twine("red: error: ") + redDescribeStatus(status) + "\n").str();
    text.push_back('\0');
    Value own = LLVM::createGlobalString(
        function.getLoc(), builder,
        (kFailFunctionName + ".cause." + Twine(status)).str(), text,
        LLVM::Linkage::Private);
    Value matches =
        LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::eq,
                             function.getArgument(0), getNumber(status));
    message =
        message ? LLVM::SelectOp::create(builder, matches, own, message) : own;
  }
  constexpr int32_t kStandardError = 2;
  callLibc(builder, symbols, "dprintf",
           LLVM::LLVMFunctionType::get(i32, {i32, message.getType()},
                                       /*isVarArg=*/true),
           {getNumber(kStandardError), message});
  callLibc(builder, symbols, "exit",
           LLVM::LLVMFunctionType::get(
               LLVM::LLVMVoidType::get(module.getContext()), i32),
           getNumber(EXIT_FAILURE));
  LLVM::UnreachableOp::create(builder);
}

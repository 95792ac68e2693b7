#include "Compile.h"

#include "CodeGen.h"
#include "Inlining.h"
#include "Session.h"
#include "WrittenArguments.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Support/DebugStringHelper.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Constants.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// Lists the module after each pass of the pipeline. Passes that run inside
/// another pass are left out.
class Lister final : public PassInstrumentation {
public:
  explicit Lister(Listing &listing) : listing(listing) {}

private:
  void runBeforePass(Pass *, Operation *) override { ++depth; }
  void runAfterPass(Pass *pass, Operation *op) override {
    if (--depth == 0)
      listing.emplace_back(pass->getArgument(), debugString(*op));
  }

  Listing &listing;
  int64_t depth = 0;
};
} // namespace

/// Refuses a module that defines a name which generated code needs, either to
/// call the runtime or for one of its own tables.
static LogicalResult checkNames(ModuleOp module) {
  llvm::Regex taken("^red((Call|Gpu|OpenCl)[A-Z].*|Entries|Fail|GetThreadCount|"
                    "ParallelFor|Passings|RunIsolated|Signs)$");
  for (auto symbol : module.getOps<SymbolOpInterface>())
    if (!symbol.isDeclaration() && taken.match(symbol.getName()))
      return emitError(
                 symbol.getLoc(),
                 "expected a name that red's runtime does not use, found @")
             << symbol.getName();
  return success();
}

static std::vector<RedSignedness> listSigns(func::FuncOp function) {
  std::vector<RedSignedness> signs;
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes())) {
    Type element = getElementTypeOrSelf(type);
    signs.push_back(element.isUnsignedInteger() ? RedUnsigned
                    : element.isSignedInteger() ? RedSigned
                                                : RedSignless);
  }
  return signs;
}

/// Describes the public functions in `compiled`. A function that returns a
/// memref is refused: the host frees each result, and a memref, unlike a
/// tensor, may be memory that belongs to someone else.
static LogicalResult collectFunctions(ModuleOp module, Compiled &compiled) {
  auto spell = [](TypeRange types) {
    std::vector<std::string> names;
    for (Type type : types)
      names.push_back(debugString(type));
    return names;
  };
  WrittenArguments written(module);
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic() || function.isExternal())
      continue;
    for (Type type : function.getResultTypes())
      if (isa<BaseMemRefType>(type))
        return emitError(function.getLoc(),
                         "expected tensors or scalars as the "
                         "results of a public function, found ")
               << type;
    std::vector<RedPassing> passings;
    for (auto [number, type] : llvm::enumerate(function.getArgumentTypes()))
      passings.push_back(written.contains(function, number) ? RedWritten
                         : isa<BaseMemRefType>(type)        ? RedReadOnly
                                                            : RedByValue);
    compiled.functions.push_back(
        {function.getName().str(), spell(function.getArgumentTypes()),
         spell(function.getResultTypes()), passings, listSigns(function)});
  }
  if (compiled.functions.empty())
    return emitError(module.getLoc(),
                     "expected a public func.func with a body, found none");
  return success();
}

/// Defines the arrays `kPassingsSymbol` and `kSignsSymbol` in `module`.
static void recordOperands(const Compiled &compiled, llvm::Module &module) {
  auto record = [&](StringRef symbol, auto Compiled::Function::*list) {
    std::string all;
    for (const Compiled::Function &function : compiled.functions)
      llvm::append_range(all, function.*list);
    llvm::Constant *bytes =
        llvm::ConstantDataArray::getString(module.getContext(), all);
    module.insertGlobalVariable(new llvm::GlobalVariable(
        bytes->getType(), /*isConstant=*/true,
        llvm::GlobalValue::ExternalLinkage, bytes, symbol));
  };
  record(kPassingsSymbol, &Compiled::Function::passings);
  record(kSignsSymbol, &Compiled::Function::signs);
}

llvm::Expected<Compiled> red::compile(StringRef source,
                                      const CompileOptions &options,
                                      Listing *listing) {
  Session session;
  const Pipeline &pipeline = options.pipeline;
  Compiled compiled;
  compiled.isOnDevice = pipeline.isOnDevice;
  compiled.isForOpenCl = pipeline.openCl.has_value();
  OwningOpRef<ModuleOp> module = session.parse(source, options.sourceName);
  if (!module || failed(checkNames(*module)) ||
      failed(collectFunctions(*module, compiled)))
    return session.takeError();

  PassManager passes(session.getContext());
  passes.enableVerifier(!options.isKernelOnly);
  if (listing) {
    listing->emplace_back("input", debugString(*module->getOperation()));
    passes.addInstrumentation(std::make_unique<Lister>(*listing));
  }
  addInlining(passes, *module);
  for (auto function : module->getOps<func::FuncOp>())
    if (!options.isAheadOfTime && !function.isExternal())
      function->removeAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName());
  pipeline.addPasses(passes);
  if (failed(passes.run(*module)))
    return session.takeError();

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(*module, context);
  if (!translated)
    return session.takeError();
  recordOperands(compiled, *translated);
  // A GPU's host code only launches kernels, so in a library it suits any CPU.
  std::string cpu =
      pipeline.cpu.value_or(options.isAheadOfTime ? "" : "native");
  if (failed(generateCode(*translated, cpu, options, module->getLoc(), compiled,
                          listing)))
    return session.takeError();
  session.showWarnings();
  if (listing)
    describe(pipeline.target).listKernels(*module, *listing);
  return compiled;
}

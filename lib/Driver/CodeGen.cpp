#include "CodeGen.h"

#include "Wrappers.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Support/DebugStringHelper.h"
#include "red/Schedule/Cpu/CpuTarget.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include <mutex>

using namespace mlir;
using namespace mlir::red;

static void registerBackEnds() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

static std::unique_ptr<llvm::TargetMachine>
createMachine(StringRef cpu, const CompileOptions &options, Location loc) {
  static std::once_flag once;
  std::call_once(once, registerBackEnds);
  std::optional<CpuTarget> target =
      cpu.empty() ? CpuTarget() : CpuTarget::lookup(cpu, loc);
  if (!target)
    return nullptr;
  llvm::Triple host(llvm::sys::getProcessTriple());
  llvm::Triple ofCpu =
      target->triple.empty() ? host : llvm::Triple(target->triple);
  llvm::Triple triple = options.triple.value_or(host);
  std::string error;
  const llvm::Target *backend =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backend || (!cpu.empty() && ofCpu.getArch() != triple.getArch())) {
    emitError(loc, "expected a CPU of ")
        << (options.triple ? triple.str() : "this machine's architecture")
        << ", found '" << cpu << "'"
        << (options.triple ? "" : "; red-compile takes a --triple for others");
    return nullptr;
  }
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, target->name, llvm::join(target->features, ","), {},
      llvm::Reloc::PIC_, llvm::CodeModel::Small,
      llvm::CodeGenOptLevel::Aggressive));
}

/// A function of the source may be called `memcpy` or `exp`. It must not get
/// the calls that the runtime or LLVM's own code means for the C library.
static void hideFunctions(llvm::Module &module) {
  for (llvm::Function &function : module) {
    if (function.isDeclaration() || function.hasLocalLinkage() ||
        function.getName().starts_with("_mlir_ciface_"))
      continue;
    function.setName(function.getName() + ".own");
    function.setLinkage(llvm::Function::InternalLinkage);
  }
}

/// Lets a module read arrays that start at any address, as the weights in a
/// memory-mapped checkpoint do. x86 and AArch64 need no other instructions for
/// that. A load that promises more than its element's alignment keeps it.
static void allowAnyAddress(llvm::Module &module) {
  const llvm::DataLayout &layout = module.getDataLayout();
  for (llvm::Function &function : module)
    for (llvm::Instruction &each : llvm::instructions(function)) {
      if (auto *load = dyn_cast<llvm::LoadInst>(&each);
          load && !load->isAtomic() &&
          load->getAlign() <=
              layout.getABITypeAlign(load->getType()->getScalarType()))
        load->setAlignment(llvm::Align(1));
      if (auto *call = dyn_cast<llvm::IntrinsicInst>(&each);
          call && (call->getIntrinsicID() == llvm::Intrinsic::masked_load ||
                   call->getIntrinsicID() == llvm::Intrinsic::masked_gather))
        call->removeParamAttr(0, llvm::Attribute::Alignment);
    }
}

/// What kernels need of -O3, in a third of its time. The last `instcombine`
/// splits addresses inside loops, so their invariant parts are hoisted again.
static constexpr const char *kKernelPasses =
    "function(sroa,early-cse,simplifycfg),ipsccp,"
    "cgscc(inline,function(sroa,instcombine<no-verify-fixpoint>,simplifycfg)),"
    "globaldce,function(early-cse<memssa>,loop-mssa(loop-rotate,licm),"
    "instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm))";

static void optimize(llvm::Module &module, llvm::TargetMachine &machine,
                     StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = true;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

static std::string emit(llvm::Module &module, llvm::TargetMachine &machine,
                        llvm::CodeGenFileType type) {
  SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return std::string(bytes);
}

LogicalResult red::generateCode(llvm::Module &module, StringRef cpu,
                                const CompileOptions &options, Location loc,
                                Compiled &compiled, Listing *listing) {
  std::unique_ptr<llvm::TargetMachine> machine =
      createMachine(cpu, options, loc);
  if (!machine)
    return failure();
  compiled.cpu = machine->getTargetCPU();
  for (const llvm::SubtargetFeatureKV &feature :
       machine->getMCSubtargetInfo()->getEnabledProcessorFeatures())
    compiled.features.emplace_back(feature.Key);

  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  hideFunctions(module);
  if (!options.isKernelOnly)
    allowAnyAddress(module);
  if (options.isAheadOfTime)
    isolateWrappers(module);
  optimize(module, *machine,
           options.isKernelOnly ? kKernelPasses : "default<O3>");
  if (listing) {
    listing->emplace_back("llvm", debugString(module));
    listing->emplace_back("assembly",
                          emit(*llvm::CloneModule(module), *machine,
                               llvm::CodeGenFileType::AssemblyFile));
  }
  compiled.object = emit(module, *machine, llvm::CodeGenFileType::ObjectFile);
  return success();
}

#include "Targets.h"

#include "Ptx.h"
#include "red/Support/Words.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::red;

template <typename Options>
using BuildPipeline = void (*)(OpPassManager &, const Options &, bool);

/// Fills in what follows from the options that all pipelines have.
template <typename Options>
static Pipeline createPipeline(Target target, BuildPipeline<Options> build,
                               const std::shared_ptr<const Options> &options) {
  std::string key = describe(target).name.str();
  llvm::raw_string_ostream stream(key);
  options->print(stream);
  auto addPasses = [build, options](OpPassManager &passes) {
    build(passes, *options, /*exportsFunctions=*/true);
  };
  const FrontOptions &front = options->front;
  return {target,
          addPasses,
          key,
          front.getRaising(),
          front.fuse,
          front.tuning,
          /*cpu=*/std::nullopt,
          /*isOnDevice=*/false,
          /*openCl=*/std::nullopt};
}

Pipeline
Pipeline::create(const std::shared_ptr<const CpuPipelineOptions> &options) {
  Pipeline pipeline = createPipeline(Target::Cpu, buildCpuPipeline, options);
  pipeline.cpu = options->cpu.empty() ? "native" : options->cpu.getValue();
  return pipeline;
}

Pipeline
Pipeline::create(const std::shared_ptr<const NVVMPipelineOptions> &options) {
  Target target = options->emulate ? Target::Emulator : Target::Cuda;
  Pipeline pipeline = createPipeline(target, buildNVVMPipeline, options);
  pipeline.isOnDevice = options->memory == "device";
  return pipeline;
}

Pipeline
Pipeline::create(const std::shared_ptr<const OpenClPipelineOptions> &options) {
  Pipeline pipeline =
      createPipeline(Target::OpenCl, buildOpenClPipeline, options);
  pipeline.isOnDevice = options->memory == "device";
  pipeline.openCl = {options->groupSize, options->localMemory, options->f64};
  return pipeline;
}

std::string red::spellTuningOption(StringRef path) {
  return "tuning-hex=" + llvm::toHex(path);
}

namespace {
/// The options of a pipeline, and the one that `spellTuningOption` writes.
template <typename Options> struct DriverOptions : Options {
  DriverOptions() {
    tuningInHex.setCallback([this](const std::string &digits) {
      if (std::string path; llvm::tryGetFromHex(digits, path))
        this->front.tuning = path;
    });
  }

  static bool takes(StringRef name) {
    return DriverOptions().OptionsMap.contains(name);
  }

  /// `flag` is red-opt's name for the pipeline.
  static llvm::Expected<std::shared_ptr<Options>> parse(StringRef flag,
                                                        StringRef text) {
    auto options = std::make_shared<DriverOptions>();
    std::string cause;
    llvm::raw_string_ostream stream(cause);
    if (failed(options->parseFromString(text, stream)))
      return createFailure(RedCompileError, "expected options of " + flag +
                                                ", found '" + text + "'\n" +
                                                StringRef(cause).rtrim());
    return options;
  }

  mlir::detail::PassOptions::Option<std::string> tuningInHex{*this,
                                                             "tuning-hex"};
};

using ForCpu = DriverOptions<CpuPipelineOptions>;
using ForNVVM = DriverOptions<NVVMPipelineOptions>;
using ForOpenCl = DriverOptions<OpenClPipelineOptions>;
} // namespace

static llvm::Expected<Pipeline> parseCpu(StringRef text) {
  auto options = ForCpu::parse("--red-to-cpu", text);
  if (!options)
    return options.takeError();
  return Pipeline::create(*options);
}

/// The target decides whether to emulate, whatever the text says.
template <bool IsEmulated>
static llvm::Expected<Pipeline> parseNVVM(StringRef text) {
  auto options = ForNVVM::parse("--red-to-nvvm", text);
  if (!options)
    return options.takeError();
  (*options)->emulate = IsEmulated;
  return Pipeline::create(*options);
}

static llvm::Expected<Pipeline> parseOpenCl(StringRef text) {
  auto options = ForOpenCl::parse("--red-to-opencl", text);
  if (!options)
    return options.takeError();
  return Pipeline::create(*options);
}

/// For kernels that are compiled with the host's code, and so listed with it.
static void listNothing(ModuleOp, Listing &) {}

static void listPtx(ModuleOp module, Listing &listing) {
  if (std::string ptx = joinPtx(module); !ptx.empty())
    listing.emplace_back("ptx", ptx);
}

/// Each kernel's source has include guards around the helpers that it brings,
/// so the sources can simply be joined into one program.
static void listOpenCl(ModuleOp module, Listing &listing) {
  SmallVector<StringRef> sources;
  for (auto global : module.getOps<LLVM::GlobalOp>())
    if (auto text = dyn_cast_if_present<StringAttr>(global.getValueOrNull());
        text && global.getName().ends_with(".cl"))
      sources.push_back(text.getValue().rtrim('\0'));
  listing.emplace_back("opencl", llvm::join(sources, "\n"));
}

/// The table of targets. It has no row for a number past the last target.
static std::optional<TargetInfo> findRow(Target target) {
  switch (target) {
  case Target::Cpu:
    return TargetInfo{"cpu",
                      parseCpu,
                      ForCpu::takes,
                      "libred_runtime.so",
                      /*isGpu=*/false,
                      /*isEmulated=*/false,
                      /*memoryFunctions=*/"",
                      listNothing};
  case Target::Cuda:
    return TargetInfo{"cuda",
                      parseNVVM</*IsEmulated=*/false>,
                      ForNVVM::takes,
                      "libred_runtime.so",
                      /*isGpu=*/true,
                      /*isEmulated=*/false,
                      /*memoryFunctions=*/"redGpu",
                      listPtx};
  case Target::OpenCl:
    return TargetInfo{"opencl",
                      parseOpenCl,
                      ForOpenCl::takes,
                      "libred_runtime.so",
                      /*isGpu=*/true,
                      /*isEmulated=*/false,
                      /*memoryFunctions=*/"redOpenCl",
                      listOpenCl};
  case Target::Emulator:
    return TargetInfo{"emulator",
                      parseNVVM</*IsEmulated=*/true>,
                      ForNVVM::takes,
                      "libred_emulator.so",
                      /*isGpu=*/true,
                      /*isEmulated=*/true,
                      /*memoryFunctions=*/"redGpu",
                      listNothing};
  }
  return std::nullopt;
}

TargetInfo red::describe(Target target) { return *findRow(target); }

SmallVector<Target> red::listTargets() {
  SmallVector<Target> targets;
  while (findRow(static_cast<Target>(targets.size())))
    targets.push_back(static_cast<Target>(targets.size()));
  return targets;
}

llvm::Expected<Target> red::parseTarget(StringRef name) {
  SmallVector<StringRef> names;
  for (Target target : listTargets()) {
    if (describe(target).name == name)
      return target;
    names.push_back(describe(target).name);
  }
  return createFailure(RedCompileError, "expected " + spellChoices(names) +
                                            " for the target, found '" + name +
                                            "'");
}

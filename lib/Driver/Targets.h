// The targets that the C API, red-compile and red-tune compile for, and the
// options of their pipelines.

#ifndef RED_LIB_DRIVER_TARGETS_H
#define RED_LIB_DRIVER_TARGETS_H

#include "Failure.h"
#include "red/Pipelines/Pipelines.h"
#include "red/Schedule/Gpu/GpuTarget.h"

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace mlir::red {

enum class Target : uint8_t { Cpu, Cuda, OpenCl, Emulator };

/// The name and text of each stage of a compilation.
using Listing = std::vector<std::pair<std::string, std::string>>;

/// The passes for a target, with their options. A user's text is parsed once,
/// into this. The fields are the options that matter outside the passes.
struct Pipeline {
  static Pipeline
  create(const std::shared_ptr<const CpuPipelineOptions> &options);
  static Pipeline
  create(const std::shared_ptr<const NVVMPipelineOptions> &options);
  static Pipeline
  create(const std::shared_ptr<const OpenClPipelineOptions> &options);

  Target target;
  /// Adds the passes, among which is `red-export`.
  std::function<void(OpPassManager &)> addPasses;
  /// The target and the values of all options. Two pipelines with the same key
  /// generate the same code, so the caches find kernels by it.
  std::string key;
  Raising raising;
  bool fuse;
  /// The path of a tuning file, or empty.
  std::string tuning;
  /// The CPU that runs the kernels. A pipeline for a GPU has none.
  std::optional<std::string> cpu;
  /// Whether the arguments and results of functions are in a GPU's memory.
  bool isOnDevice;
  std::optional<OpenClLimits> openCl;
};

/// All that sets one target apart from the others. Code that depends on the
/// target asks for a field of this row, and does not compare `Target`s.
struct TargetInfo {
  /// What users write, as in `--target=cuda`.
  StringLiteral name;
  /// Reads options as red-opt would, such as "chip=sm_90 memory=device".
  llvm::Expected<Pipeline> (*parsePipeline)(StringRef options);
  /// Whether the pipeline has an option of this name.
  bool (*takesOption)(StringRef name);
  /// The shared library that compiled code calls.
  StringLiteral runtimeLibrary;
  /// Whether kernels get a GPU's schedules, and have memory of their own.
  bool isGpu;
  /// Whether the CPU only imitates the device, so that its times mean nothing.
  bool isEmulated;
  /// For a GPU, how the names start of the runtime's functions that allocate,
  /// copy, free and wait. With "redGpu", the first is `redGpuAllocate`.
  StringLiteral memoryFunctions;
  /// Adds to a listing the kernels that a lowered module holds as text.
  void (*listKernels)(ModuleOp module, Listing &listing);
};

TargetInfo describe(Target target);

/// Each target, in the order of the enum.
SmallVector<Target> listTargets();

llvm::Expected<Target> parseTarget(StringRef name);

/// The option that stands for `tuning=path`, with the path in hexadecimal.
/// MLIR's options cannot escape the quotes and braces that a path may have.
std::string spellTuningOption(StringRef path);

} // namespace mlir::red

#endif // RED_LIB_DRIVER_TARGETS_H

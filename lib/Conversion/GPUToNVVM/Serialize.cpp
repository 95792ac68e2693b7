// From the NVVM dialect to PTX or a cubin, through upstream's serializer.

#include "Steps.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace mlir::red;

StringRef red::getPtxFeature(StringRef chip) {
  return llvm::StringSwitch<StringRef>(chip)
      .Cases({"sm_75", "sm_80"}, "+ptx70")
      .Case("sm_86", "+ptx71")
      .Case("sm_87", "+ptx74")
      .Cases({"sm_89", "sm_90"}, "+ptx78")
      .Case("sm_90a", "+ptx80")
      .Cases({"sm_100", "sm_100a"}, "+ptx86")
      .Case("sm_120", "+ptx87")
      .Cases({"sm_103", "sm_121"}, "+ptx88")
      .Case("sm_110", "+ptx90")
      .Default("");
}

/// The folder of a CUDA Toolkit that has `file`.
static std::optional<std::string> findToolkit(StringRef file) {
  SmallVector<std::string> folders;
  for (StringRef variable : {"CUDA_ROOT", "CUDA_HOME", "CUDA_PATH"})
    if (std::optional<std::string> folder =
            llvm::sys::Process::GetEnv(variable))
      folders.push_back(*folder);
  // A toolkit that the user names is the only one to use.
  if (folders.empty()) {
    if (llvm::ErrorOr<std::string> ptxas =
            llvm::sys::findProgramByName("ptxas"))
      folders.push_back(
          llvm::sys::path::parent_path(llvm::sys::path::parent_path(*ptxas))
              .str());
    folders.push_back("/usr/local/cuda");
  }
  for (const std::string &folder : folders)
    if (llvm::sys::fs::exists(folder + "/" + file))
      return folder;
  return std::nullopt;
}

FailureOr<std::string> red::serialize(gpu::GPUModuleOp kernels, StringRef chip,
                                      bool asCubin) {
  std::optional<std::string> toolkit;
  auto require = [&](StringRef file, const Twine &purpose) -> LogicalResult {
    toolkit = findToolkit(file);
    if (toolkit)
      return success();
    return emitError(kernels.getLoc(), "expected a CUDA Toolkit with ")
           << file << " for " << purpose
           << ", found none; set CUDA_HOME to one";
  };
  if (asCubin && failed(require("bin/ptxas", "format=cubin")))
    return failure();
  // Without libdevice, upstream would quietly leave its functions undefined.
  for (auto function : kernels.getOps<LLVM::LLVMFuncOp>())
    if (function.getName().starts_with("__nv_") &&
        failed(require("nvvm/libdevice/libdevice.10.bc", function.getName())))
      return failure();

  auto target = cast<gpu::TargetAttrInterface>(NVVM::NVVMTargetAttr::get(
      kernels.getContext(), /*optLevel=*/3, "nvptx64-nvidia-cuda", chip,
      getPtxFeature(chip)));
  gpu::TargetOptions options(toolkit.value_or(""), {}, {}, {},
                             asCubin ? gpu::CompilationTarget::Binary
                                     : gpu::CompilationTarget::Assembly);
  std::optional<SmallVector<char, 0>> object =
      target.serializeToObject(kernels, options);
  if (!object)
    return emitError(kernels.getLoc(), "could not compile these kernels for ")
           << chip;
  object->push_back('\0');
  return std::string(object->begin(), object->end());
}

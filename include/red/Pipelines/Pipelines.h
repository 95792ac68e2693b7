// From a whole module to the LLVM dialect.

#ifndef RED_PIPELINES_PIPELINES_H
#define RED_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::red {

/// Which of linalg's reductions a pipeline raises.
enum class Raising : uint8_t { Off, AllButContractions, All };

/// The options that `red-to-cpu` and the pipelines for GPUs share.
struct FrontOptions {
  using Switch = mlir::detail::PassOptions::Option<bool>;

  explicit FrontOptions(mlir::detail::PassOptions &parent)
      : raise(parent, "raise", llvm::cl::desc("Run convert-linalg-to-red"),
              llvm::cl::init(true)),
        contractions(
            parent, "contractions",
            llvm::cl::desc("Raise matmuls, convolutions and windows too"),
            llvm::cl::init(true)),
        fuse(parent, "fuse",
             llvm::cl::desc("Run red-fuse and the passes that fuse further"),
             llvm::cl::init(true)),
        tuning(parent, "tuning",
               llvm::cl::desc("A file of schedules that red-tune wrote")) {}

  Raising getRaising() const {
    if (!raise)
      return Raising::Off;
    return contractions ? Raising::All : Raising::AllButContractions;
  }

  Switch raise;
  Switch contractions;
  Switch fuse;
  mlir::detail::PassOptions::Option<std::string> tuning;
};

struct CpuPipelineOptions : PassPipelineOptions<CpuPipelineOptions> {
  FrontOptions front{*this};
  Option<std::string> cpu{
      *this, "cpu",
      llvm::cl::desc(
          "An LLVM name of an x86-64 or AArch64 CPU, or native (default)")};
  Option<int64_t> threads{
      *this, "threads",
      llvm::cl::desc("How many threads to use; 0 for all that the process may "
                     "use. With 1, the code needs no runtime library"),
      llvm::cl::init(0)};
};

struct NVVMPipelineOptions : PassPipelineOptions<NVVMPipelineOptions> {
  FrontOptions front{*this};
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The GPU to compile for"),
                           llvm::cl::init("sm_80")};
  Option<std::string> format{*this, "format", llvm::cl::desc("ptx or cubin"),
                             llvm::cl::init("ptx")};
  Option<std::string> memory{
      *this, "memory",
      llvm::cl::desc("Where the module's buffers are: host or device"),
      llvm::cl::init("host")};
  Option<bool> emulate{*this, "emulate",
                       llvm::cl::desc("Compile for libred_emulator.so"),
                       llvm::cl::init(false)};
};

struct OpenClPipelineOptions : PassPipelineOptions<OpenClPipelineOptions> {
  FrontOptions front{*this};
  Option<std::string> memory{
      *this, "memory",
      llvm::cl::desc("Where the module's buffers are: host or device"),
      llvm::cl::init("host")};
  Option<int64_t> groupSize{
      *this, "group-size",
      llvm::cl::desc("The most work-items in a work-group"),
      llvm::cl::init(256)};
  Option<int64_t> localMemory{*this, "local-memory",
                              llvm::cl::desc("The bytes of local memory"),
                              llvm::cl::init(32768)};
  Option<bool> f64{*this, "f64",
                   llvm::cl::desc("Whether the devices have cl_khr_fp64"),
                   llvm::cl::init(false)};
};

/// Whether fusion may make staged ops, which only `convert-red-to-vector` and
/// `convert-red-to-gpu` take.
enum class Staging : uint8_t { Off, On, Explained };

/// From a front end's module to `red.generic` ops on tensors.
void addFusion(OpPassManager &passes, Raising raising, bool fuse,
               Staging staging = Staging::Off);

/// From fused ops on tensors to `red.strided` ops on buffers. Without
/// `mapsMoves`, copies and fills stay loops on the host.
void addLayout(OpPassManager &passes, bool fuse, bool isForGpu,
               bool mapsMoves = true);

/// What a pipeline starts with: `addFusion`, and `addLayout` as for a CPU.
void addNormalization(OpPassManager &passes, Raising raising = Raising::All,
                      bool fuse = true, Staging staging = Staging::Off);

/// With `exportsFunctions`, a pipeline also runs `red-export`.

/// `red-to-nvvm`: host code that launches NVIDIA kernels.
void buildNVVMPipeline(OpPassManager &passes,
                       const NVVMPipelineOptions &options,
                       bool exportsFunctions = false);

/// `red-to-opencl`: host code that launches kernels in OpenCL C.
void buildOpenClPipeline(OpPassManager &passes,
                         const OpenClPipelineOptions &options,
                         bool exportsFunctions = false);

/// `red-to-cpu`: vectorized and threaded.
void buildCpuPipeline(OpPassManager &passes, const CpuPipelineOptions &options,
                      bool exportsFunctions = false);

/// `red-to-loops`: plain scalar loops.
void buildLoopsPipeline(OpPassManager &passes);

} // namespace mlir::red

#endif // RED_PIPELINES_PIPELINES_H

// Writes the source of the kernel that does a call's work.
//
// Extents stay arguments of the kernel, as do all strides but those that give
// better code when known. So one kernel serves a whole family of shapes.

#ifndef RED_LIB_JIT_KERNELWRITER_H
#define RED_LIB_JIT_KERNELWRITER_H

#include "Work.h"
#include "red/Schedule/Common/Tuning.h"
#include "red/Schedule/Cpu/CpuTarget.h"

#include <map>

namespace mlir::red {

/// What a kernel takes, but for all that depends on the addresses of arrays.
struct KernelArguments {
  /// A word that needs one of the call's arrays.
  struct Blank {
    size_t word;
    size_t array;
  };

  /// See `RedEntryFunction`.
  SmallVector<int64_t, 0> words;
  /// The array's address is to be added to each of these,
  SmallVector<Blank, 2> addresses;
  /// and each of these is to get its one element.
  SmallVector<Blank, 0> scalars;
};

/// For the works of one function. All its methods, and its destructor, need the
/// session to themselves.
class KernelWriter {
public:
  explicit KernelWriter(Session &session) : session(session) {}
  /// Finds the CPU and reads the tuning file. Reports errors at `loc`.
  LogicalResult configure(const CompileOptions &options, Location loc);

  /// Gives the source, and fills `arguments`.
  std::string write(const Work &work, KernelArguments &arguments);

private:
  /// The kernels of the works that agree in all that is static. They differ
  /// only in their schedules.
  struct Pattern {
    OwningOpRef<ModuleOp> module;
    SmallVector<StridedOp, 1> ops;
    /// For a GPU, that of each op with all its versions.
    SmallVector<Attribute, 1> gpuSchedules;
    /// By the schedule of each op.
    std::map<SmallVector<const void *, 1>, std::string> sources;
  };

  void createPattern(const Work &work, Pattern &pattern);
  Attribute chooseSchedule(const Pattern &pattern, size_t item,
                           const Layout &layout);

  Session &session;
  bool isGpu = false;
  std::string cpu;
  std::optional<CpuTarget> cpuTarget;
  /// For a GPU, an empty one that has its target.
  OwningOpRef<ModuleOp> model;
  std::optional<Tuning> tuning;
  std::map<SmallVector<int64_t>, Pattern> patterns;
};

} // namespace mlir::red

#endif // RED_LIB_JIT_KERNELWRITER_H

// What becomes of one slice, and from that the kernel for a layout.

#ifndef RED_LIB_JIT_SLICEFUNCTION_H
#define RED_LIB_JIT_SLICEFUNCTION_H

#include "Driver/Compile.h"
#include "Driver/Session.h"
#include "red/Schedule/Common/Tuning.h"
#include "red/Schedule/Cpu/CpuTarget.h"
#include "red/Transforms/Layout/Layout.h"

#include <map>

namespace mlir::red {

/// All its methods, and its destructor, need the session to themselves.
class SliceFunction {
public:
  struct Operand {
    RedType type;
    bool isScalar;
  };

  /// One of `operands`, or else the bits of a constant.
  struct Scalar {
    std::optional<size_t> operand;
    int64_t bits;
  };
  /// A kernel takes its buffers, then `entries`, then its scalars.
  struct Kernel {
    /// It is the same for all layouts of one family of shapes.
    std::string source;
    SmallVector<int64_t> entries;
  };

  static llvm::Expected<std::unique_ptr<SliceFunction>>
  create(Session &session, StringRef source, const CompileOptions &options);

  /// `strides` has those of each buffer.
  Layout normalize(Offsets offsets, ArrayRef<SmallVector<Index>> strides,
                   ArrayRef<Index> extents, ArrayRef<int64_t> reducedDims);
  /// For a layout of constants.
  llvm::Expected<Kernel> getKernel(const Layout &layout);

  /// The arguments, and then the results.
  SmallVector<Operand> operands;
  size_t numArguments = 0;
  /// Which of `operands` are the buffers of a kernel.
  SmallVector<size_t> buffers;
  SmallVector<Scalar> scalars;

private:
  /// The kernels of the layouts that agree in all that is worth being static.
  struct Pattern {
    OwningOpRef<ModuleOp> module;
    StridedOp op;
    Attribute gpuSchedule;
    /// By a schedule of only the versions that a layout needs.
    std::map<const void *, std::string> sources;
  };

  SliceFunction(Session &session, Target target)
      : session(session), target(target) {}
  LogicalResult fuse();
  LogicalResult createPattern(const Layout &layout, ArrayRef<int64_t> entries,
                              Pattern &pattern);

  Session &session;
  Target target;
  std::string cpu;
  std::optional<CpuTarget> cpuTarget;
  std::optional<Tuning> tuning;
  OwningOpRef<ModuleOp> module;
  GenericOp op;
  std::map<SmallVector<int64_t>, Pattern> patterns;
};

} // namespace mlir::red

#endif // RED_LIB_JIT_SLICEFUNCTION_H

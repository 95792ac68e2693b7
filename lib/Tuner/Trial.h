// Runs one op by itself, on made-up data, with one schedule after another.

#ifndef RED_LIB_TUNER_TRIAL_H
#define RED_LIB_TUNER_TRIAL_H

#include "Jit/Program.h"
#include "red/Transforms/Layout/Layout.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::red {

class Trial {
public:
  /// `values` has a number for each dynamic entry in the layout of `op`.
  static llvm::Expected<std::unique_ptr<Trial>>
  create(StridedOp op, ArrayRef<int64_t> values, const CompileOptions &options);
  Trial(const Trial &) = delete;
  Trial &operator=(const Trial &) = delete;
  ~Trial();

  /// A copy of the op in a module of its own.
  StridedOp getOp() const { return op; }
  const Layout &getLayout() const { return layout; }

  /// The schedule must fit the layout.
  llvm::Expected<std::unique_ptr<Program>> compile(Attribute schedule);
  /// Runs once, and gives the bytes of all outputs.
  llvm::Expected<std::string> getResults(const Program &program);
  /// The median seconds of a call, over a short turn.
  llvm::Expected<double> time(const Program &program);

private:
  struct Buffer {
    Type element;
    int64_t size = 0;
    int64_t bytes = 0;
    std::unique_ptr<char[]> host;
    /// Where the kernel finds the buffer. On a GPU, further copies of it
    /// follow, `pitch` bytes apart.
    char *address = nullptr;
    int64_t pitch = 0;
  };

  Trial(const CompileOptions &options, const Runtime &runtime)
      : options(options), target(describe(options.pipeline.target)),
        runtime(runtime) {}
  void isolate(StridedOp original);
  llvm::Error allocate(Buffer &buffer, std::optional<bool> undeciding);
  llvm::Error upload();
  llvm::Error call(const Program &program, int64_t times);

  CompileOptions options;
  TargetInfo target;
  const Runtime &runtime;
  OwningOpRef<ModuleOp> module;
  StridedOp op;
  Layout layout;
  SmallVector<Buffer, 0> buffers;
  /// The arguments of the kernel.
  SmallVector<int64_t> words;
  /// How many copies there are of each buffer, and which the next call takes.
  int64_t copies = 1;
  int64_t copy = 0;
};

/// The limits of the device that OpenCL trials run on.
llvm::Expected<OpenClLimits> findOpenClLimits();

/// The layout of `op` with `values` for its dynamic entries.
Layout readLayout(StridedOp op, ArrayRef<int64_t> values);

} // namespace mlir::red

#endif // RED_LIB_TUNER_TRIAL_H

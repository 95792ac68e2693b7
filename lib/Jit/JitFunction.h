// A function that is compiled at its calls, for the strides of their arrays. It
// stands behind red-c/Jit.h and red-c/Reducer.h.

#ifndef RED_LIB_JIT_JITFUNCTION_H
#define RED_LIB_JIT_JITFUNCTION_H

#include "KernelWriter.h"
#include "Program.h"

namespace mlir::red {

/// Safe on several threads at once.
class JitFunction {
public:
  static llvm::Expected<std::unique_ptr<JitFunction>>
  create(FunctionForm form, StringRef source, const CompileOptions &options,
         StringRef cacheFolder);
  ~JitFunction();

  /// For a function of arrays: sets the types, ranks and extents of `results`.
  llvm::Error plan(ArrayRef<RedArray> arguments,
                   MutableArrayRef<RedArray> results);
  /// `axes` are those of the slices, for a function of a slice.
  llvm::Error call(uint64_t axes, ArrayRef<RedArray> arguments,
                   ArrayRef<RedArray> results, const RedCall *call);
  /// The bytes of workspace for such a call on a GPU.
  llvm::Expected<int64_t> measure(uint64_t axes, ArrayRef<RedArray> arguments,
                                  ArrayRef<RedArray> results);
  /// For a function of arrays: the text of `listKernels`. It generates no code.
  llvm::Expected<std::string> explain(ArrayRef<RedArray> arguments,
                                      ArrayRef<const char *> names);

private:
  struct Launch;
  JitFunction(FunctionForm form, const CompileOptions &options,
              StringRef cacheFolder);

  llvm::Error checkCounts(size_t arguments, size_t results) const;
  /// Checks `arrays`, and finds the work of a call on them. The caller must
  /// have the session to itself.
  llvm::Expected<std::optional<Work>> trace(uint64_t axes, Arrays arrays) const;
  /// The launch for `arrays`, which lasts until this thread looks for another.
  /// `program` keeps its code loaded.
  llvm::Expected<const Launch *>
  findLaunch(uint64_t axes, Arrays arrays,
             std::shared_ptr<const Program> &program);
  /// Checks `arrays`, fills `launch`, and gives the source of its code.
  llvm::Expected<std::string> specialize(uint64_t axes, Arrays arrays,
                                         Launch &launch);

  /// Unlike an address, it is never used again.
  int64_t identity;
  FunctionForm form;
  CompileOptions options;
  std::string cacheFolder;
  std::shared_ptr<Session> session;
  FusedFunction fused;
  std::optional<KernelWriter> writer;
};

} // namespace mlir::red

#endif // RED_LIB_JIT_JITFUNCTION_H

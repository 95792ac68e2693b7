// Applies a SliceFunction to arrays; see red-c/Reducer.h.

#ifndef RED_LIB_JIT_REDUCER_H
#define RED_LIB_JIT_REDUCER_H

#include "Program.h"

namespace mlir::red {

class Session;
class SliceFunction;

class Reducer {
public:
  static llvm::Expected<std::unique_ptr<Reducer>>
  create(StringRef source, const CompileOptions &options,
         StringRef cacheFolder);
  ~Reducer();

  llvm::Error apply(uint64_t axes, ArrayRef<RedArray> arguments,
                    ArrayRef<RedArray> results, const RedCall *call);

private:
  struct Launch;
  Reducer();

  llvm::Error check(uint64_t axes, ArrayRef<const RedArray *> arrays) const;
  /// `program` keeps the launch's program loaded.
  llvm::Expected<Launch> prepare(uint64_t axes,
                                 ArrayRef<const RedArray *> arrays,
                                 std::shared_ptr<const Program> &program);

  /// Unlike an address, it is never used again.
  int64_t identity;
  CompileOptions options;
  std::string cacheFolder;
  std::shared_ptr<Session> session;
  std::unique_ptr<SliceFunction> function;
};

} // namespace mlir::red

#endif // RED_LIB_JIT_REDUCER_H

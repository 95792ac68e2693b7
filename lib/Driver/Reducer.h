// Applies a SliceFunction to arrays; see red-c/Reducer.h.

#ifndef RED_LIB_DRIVER_REDUCER_H
#define RED_LIB_DRIVER_REDUCER_H

#include "Program.h"

#include <map>

namespace mlir::red {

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
  llvm::Expected<Launch> prepare(uint64_t axes,
                                 ArrayRef<const RedArray *> arrays);
  llvm::Expected<const Program *> getProgram(const std::string *source);

  /// Unlike an address, it is never used again.
  int64_t identity;
  CompileOptions options;
  std::string cacheFolder;
  std::unique_ptr<SliceFunction> function;
  std::map<const std::string *, std::unique_ptr<Program>> programs;
};

} // namespace mlir::red

#endif // RED_LIB_DRIVER_REDUCER_H

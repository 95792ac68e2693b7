// What the files of the C API share.

#ifndef RED_LIB_CAPI_ERRORS_H
#define RED_LIB_CAPI_ERRORS_H

#include "Driver/Compile.h"
#include "red-c/Module.h"

struct RedError {
  int32_t status;
  std::string message;
};

namespace mlir::red {

inline RedError *toError(llvm::Error error) {
  if (!error)
    return nullptr;
  auto [status, message] = takeFailure(std::move(error));
  return new RedError{status, message};
}

inline RedError *refuseNull(const char *function) {
  return new RedError{RedBadOperand, std::string("expected pointers for ") +
                                         function + ", found null"};
}

/// What is to be compiled, and how.
struct Request {
  static llvm::Expected<Request> create(const char *source, int64_t length,
                                        const RedCompileOptions *options);

  std::string source;
  CompileOptions options;
  std::string cacheFolder;
};

} // namespace mlir::red

#endif // RED_LIB_CAPI_ERRORS_H

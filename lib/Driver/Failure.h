// The errors of the driver, which the C API hands on as values.

#ifndef RED_LIB_DRIVER_FAILURE_H
#define RED_LIB_DRIVER_FAILURE_H

#include "red/Runtime/Types.h"
#include "llvm/Support/Error.h"

namespace mlir::red {

/// The value of the error's code is the status.
inline llvm::Error createFailure(int32_t status, const llvm::Twine &message) {
  return llvm::createStringError(
      std::error_code(status, std::generic_category()), message);
}

/// Any other error counts as a failure to compile.
inline std::pair<int32_t, std::string> takeFailure(llvm::Error error) {
  int32_t status = RedCompileError;
  std::string message = llvm::toStringWithoutConsuming(error);
  llvm::consumeError(
      llvm::handleErrors(std::move(error), [&](const llvm::StringError &own) {
        std::error_code code = own.convertToErrorCode();
        if (code.category() == std::generic_category())
          status = code.value();
      }));
  return {status, message};
}

/// Prints `error`, if it is one, and gives a program's exit status.
inline int reportToUser(llvm::StringRef program, llvm::Error error) {
  if (!error)
    return EXIT_SUCCESS;
  std::string message = llvm::toString(std::move(error));
  if (!llvm::StringRef(message).contains("error: "))
    llvm::errs() << program << ": error: ";
  llvm::errs() << message << '\n';
  return EXIT_FAILURE;
}

} // namespace mlir::red

#endif // RED_LIB_DRIVER_FAILURE_H

// Finds the files that were installed with this code.

#ifndef RED_LIB_DRIVER_INSTALLATION_H
#define RED_LIB_DRIVER_INSTALLATION_H

#include "Failure.h"

#include <string>

namespace mlir::red {

/// The program or library that holds this code.
std::string getOwnPath();

/// The path of a library of `red`: beside this code, or in `../lib`.
llvm::Expected<std::string> findLibrary(llvm::StringRef name);

} // namespace mlir::red

#endif // RED_LIB_DRIVER_INSTALLATION_H

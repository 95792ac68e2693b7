// Writes files under any name. LLVM's own temporary files would take each `%`
// in a path for the place of a random digit.

#ifndef RED_LIB_DRIVER_FILES_H
#define RED_LIB_DRIVER_FILES_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::red {

/// A new folder whose name is `path`, a dot and six random characters.
llvm::Expected<std::string> createFolderBeside(llvm::StringRef path);

llvm::Error writeFile(const llvm::Twine &path, llvm::StringRef bytes);

/// A reader finds the old file or the new one, never a part. A failure leaves
/// the old one.
llvm::Error replaceFile(llvm::StringRef path, llvm::StringRef bytes);

} // namespace mlir::red

#endif // RED_LIB_DRIVER_FILES_H

// Joins compiled code, its C functions and the runtime into one file.

#ifndef RED_LIB_AOT_LINK_H
#define RED_LIB_AOT_LINK_H

#include "CInterface.h"

namespace mlir::red {

struct LinkOptions {
  /// A program, and perhaps flags for it.
  std::string compiler;
  /// Of the file. One that ends in `.o` or `.a` is an object file or a static
  /// library, and any other a shared library.
  std::string name;
  bool isEmulated;
  /// For another system, the runtime is compiled from its source.
  bool isCross;
};

/// Works in `folder`, and gives the path of the file that it has made there.
llvm::Expected<std::string> link(const Compiled &compiled,
                                 const CInterface &text,
                                 const LinkOptions &options,
                                 const std::string &folder);

} // namespace mlir::red

#endif // RED_LIB_AOT_LINK_H

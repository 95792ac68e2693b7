#include "Installation.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>
#include <link.h>

using namespace mlir;
using namespace mlir::red;

std::string red::getOwnPath() {
  static const std::string path = [] {
    static char marker;
    Dl_info info;
    link_map *object = nullptr;
    dladdr1(&marker, &info, reinterpret_cast<void **>(&object),
            RTLD_DL_LINKMAP);
    // The main program has no name there.
    llvm::SmallString<256> real;
    if (!object || !*object->l_name ||
        llvm::sys::fs::real_path(object->l_name, real))
      return llvm::sys::fs::getMainExecutable("", &marker);
    return std::string(real);
  }();
  return path;
}

llvm::Expected<std::string> red::findLibrary(llvm::StringRef name) {
  std::string folder = llvm::sys::path::parent_path(getOwnPath()).str();
  for (const char *step : {"/", "/../lib/"}) {
    llvm::SmallString<256> real;
    if (!llvm::sys::fs::real_path(folder + step + name, real))
      return std::string(real);
  }
  return createFailure(RedNotFound, "expected " + name + " in " + folder +
                                        " or in ../lib from there, found none");
}

#include "Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

#include <cstdlib>
#include <fstream>

using namespace mlir;
namespace fs = llvm::sys::fs;

llvm::Expected<std::string> red::createFolderBeside(llvm::StringRef path) {
  std::string folder = (path + ".XXXXXX").str();
  if (!mkdtemp(folder.data()))
    return llvm::createFileError(path, llvm::errnoAsErrorCode());
  return folder;
}

llvm::Error red::writeFile(const llvm::Twine &path, llvm::StringRef bytes) {
  std::ofstream stream(path.str(), std::ios::binary);
  stream << std::string_view(bytes);
  stream.close();
  return stream ? llvm::Error::success()
                : llvm::createFileError(path, llvm::errnoAsErrorCode());
}

llvm::Error red::replaceFile(llvm::StringRef path, llvm::StringRef bytes) {
  // A file of `mkstemp` would be its owner's alone, whatever the umask.
  llvm::Expected<std::string> folder = createFolderBeside(path);
  if (!folder)
    return folder.takeError();
  llvm::scope_exit cleanUp(
      [&] { std::ignore = fs::remove_directories(*folder); });
  std::string draft = *folder + "/draft";
  if (llvm::Error error = writeFile(draft, bytes))
    return error;
  if (std::error_code error = fs::rename(draft, path))
    return llvm::createFileError(path, error);
  return llvm::Error::success();
}

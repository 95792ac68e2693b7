// A file is named for all that its code depends on, and ends in a checksum of
// that name and the code. It appears by a rename, so readers never see a part.

#include "Cache.h"

#include "Installation.h"
#include "Program.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/TargetParser/Host.h"

#include <fstream>

using namespace mlir;
using namespace mlir::red;

static std::string digest(ArrayRef<StringRef> parts) {
  constexpr size_t kBytes = 16;
  llvm::BLAKE3 hash;
  for (StringRef part : parts) {
    hash.update(std::to_string(part.size()) + ":");
    hash.update(part);
  }
  return llvm::toHex(hash.final<kBytes>(), /*LowerCase=*/true);
}

/// The version alone would not tell two builds from source apart.
static std::string describeCompilerAndCpu() {
  llvm::sys::fs::file_status own;
  std::ignore = llvm::sys::fs::status(getOwnPath(), own);
  std::vector<std::string> words{
      RED_VERSION, std::to_string(own.getSize()),
      std::to_string(own.getLastModificationTime().time_since_epoch().count()),
      llvm::sys::getHostCPUName().str()};
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    if (feature.second)
      words.push_back(feature.first().str());
  llvm::sort(words);
  return llvm::join(words, " ");
}

static std::string getName(StringRef source, const CompileOptions &options) {
  std::string schedules;
  if (std::string path = ScheduleOptions(options).tuning;
      llvm::sys::fs::is_regular_file(path))
    if (auto file = llvm::MemoryBuffer::getFile(path))
      schedules = (*file)->getBuffer();
  return digest({describeCompilerAndCpu(), options.pipeline, schedules, source,
                 std::to_string(static_cast<int>(options.target))});
}

static void store(StringRef folder, const std::string &path, StringRef bytes) {
  namespace fs = llvm::sys::fs;
  SmallString<256> draft;
  if (fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all) ||
      fs::createUniqueFile(path + ".%%%%%%%%", draft))
    return;
  std::ofstream file(draft.c_str(), std::ios::binary);
  file << std::string_view(bytes);
  file.close();
  if (!file || fs::rename(draft, path))
    std::ignore = fs::remove(draft);
}

llvm::Expected<std::string> red::compileOrReuse(StringRef source,
                                                const CompileOptions &options,
                                                StringRef folder) {
  std::string name = folder.empty() ? "" : getName(source, options);
  std::string path = (folder + "/" + name + ".kernel").str();
  if (!folder.empty() && llvm::sys::fs::is_regular_file(path))
    if (auto file =
            llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                        /*RequiresNullTerminator=*/false,
                                        /*IsVolatile=*/true)) {
      StringRef bytes = (*file)->getBuffer();
      StringRef object = bytes.drop_back(std::min(name.size(), bytes.size()));
      if (bytes.drop_front(object.size()) == digest({name, object}))
        return object.str();
    }

  llvm::Expected<Compiled> compiled = compile(source, options);
  if (!compiled)
    return compiled.takeError();
  if (llvm::Error error = checkCpu(*compiled))
    return error;
  if (!folder.empty())
    store(folder, path, compiled->object + digest({name, compiled->object}));
  return std::move(compiled->object);
}

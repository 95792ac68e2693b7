// The name of a cached file is a hash of all that its code depends on. The file
// holds the code, and then a checksum of the name and the code. It is written
// under another name and then renamed, so no reader ever sees half of it.

#include "Cache.h"

#include "Driver/Files.h"
#include "Driver/Installation.h"
#include "Program.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::red;
namespace fs = llvm::sys::fs;

static constexpr StringLiteral kSuffix = ".kernel";
static constexpr size_t kDigestBytes = 16;
static constexpr uint64_t kMostBytes = 256 << 20;
/// Storing a kernel lists the whole folder, so it must not hold too many files.
static constexpr size_t kMostKernels = 4096;

static std::string digest(ArrayRef<StringRef> parts) {
  llvm::BLAKE3 hash;
  for (StringRef part : parts) {
    hash.update(std::to_string(part.size()) + ":");
    hash.update(part);
  }
  return llvm::toHex(hash.final<kDigestBytes>(), /*LowerCase=*/true);
}

/// Two builds from source can have the same version, so this also has the size
/// and the date of the library that holds the compiler.
static std::string describeCompilerAndCpu() {
  fs::file_status own;
  std::ignore = fs::status(getOwnPath(), own);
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
  if (const std::string &path = options.pipeline.tuning;
      fs::is_regular_file(path))
    if (auto file = llvm::MemoryBuffer::getFile(path))
      schedules = (*file)->getBuffer();
  return digest(
      {describeCompilerAndCpu(), options.pipeline.key, schedules, source});
}

/// Removes the kernels that have gone unused the longest, and no other file.
/// `llvm::pruneCache` would take other programs' files, and not these.
static void prune(StringRef folder) {
  struct CachedFile {
    llvm::sys::TimePoint<> lastUse;
    uint64_t bytes;
    std::string path;
  };
  std::vector<CachedFile> kernels;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    StringRef name = llvm::sys::path::filename(file->path());
    if (!name.consume_back(kSuffix) || name.size() != 2 * kDigestBytes ||
        !llvm::all_of(name, llvm::isHexDigit))
      continue;
    if (auto status = file->status())
      kernels.push_back({std::max(status->getLastAccessedTime(),
                                  status->getLastModificationTime()),
                         status->getSize(), file->path()});
  }
  llvm::sort(kernels, [](const CachedFile &a, const CachedFile &b) {
    return a.lastUse > b.lastUse;
  });
  uint64_t bytes = 0;
  for (auto [newer, kernel] : llvm::enumerate(kernels))
    if (bytes += kernel.bytes; bytes > kMostBytes || newer >= kMostKernels)
      std::ignore = fs::remove(kernel.path);
}

static void store(StringRef folder, StringRef path, StringRef bytes) {
  // A kernel that is over the cap by itself would only push all others out.
  if (bytes.size() > kMostBytes ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all))
    return;
  llvm::consumeError(replaceFile(path, bytes));
  prune(folder);
}

llvm::Expected<std::string> red::compileOrReuse(StringRef source,
                                                const CompileOptions &options,
                                                StringRef folder) {
  std::string name = folder.empty() ? "" : getName(source, options);
  std::string path = (folder + "/" + name + kSuffix).str();
  if (!folder.empty() && fs::is_regular_file(path))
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

#include "LoadedKernels.h"

#include "Driver/CompilerLock.h"
#include "llvm/ADT/STLExtras.h"

#include <map>
#include <mutex>

using namespace mlir;
using namespace mlir::red;

/// A loaded kernel takes about 60 KB, and three of the 65,530 mappings of
/// memory that Linux allows a process.
static constexpr size_t kMostKernels = 1024;

namespace {
class Kernels {
public:
  /// The source, the pipeline's key and the cache folder.
  using Key = std::tuple<std::string, std::string, std::string>;

  std::shared_ptr<const Program> find(const Key &key) {
    CompilerLock compilerLock;
    std::lock_guard<std::mutex> lock(mutex);
    auto found = entries.find(key);
    if (found == entries.end())
      return nullptr;
    found->second.lastUse = ++uses;
    return found->second.program;
  }

  /// Returns the program of another thread, if that has added one meanwhile.
  std::shared_ptr<const Program> add(Key key,
                                     std::shared_ptr<const Program> program) {
    CompilerLock compilerLock;
    std::lock_guard<std::mutex> lock(mutex);
    if (entries.size() == kMostKernels)
      entries.erase(llvm::min_element(entries, [](auto &a, auto &b) {
        return a.second.lastUse < b.second.lastUse;
      }));
    return entries.emplace(std::move(key), Entry{std::move(program), ++uses})
        .first->second.program;
  }

private:
  struct Entry {
    std::shared_ptr<const Program> program;
    int64_t lastUse;
  };

  std::mutex mutex;
  std::map<Key, Entry> entries;
  int64_t uses = 0;
};
} // namespace

/// This is never destroyed, since other threads may still be running kernels
/// while the process exits.
static Kernels &kernels = *new Kernels; // NOLINT(*-throwing-static-*)

llvm::Expected<std::shared_ptr<const Program>>
red::loadKernel(StringRef source, const CompileOptions &options,
                StringRef cacheFolder) {
  Kernels::Key key(source, options.pipeline.key, cacheFolder);
  if (std::shared_ptr<const Program> program = kernels.find(key))
    return program;
  auto program = Program::create(source, options, cacheFolder);
  if (!program)
    return program.takeError();
  return kernels.add(std::move(key), std::move(*program));
}

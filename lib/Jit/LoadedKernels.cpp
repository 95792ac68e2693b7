#include "LoadedKernels.h"

#include "Driver/CompilerLock.h"
#include "llvm/ADT/STLExtras.h"

#include <map>
#include <mutex>

using namespace mlir;
using namespace mlir::red;

/// Each takes about 60 KB, and three of the 65,530 mappings that Linux allows.
static constexpr size_t kMostKernels = 1024;

namespace {
class Kernels {
public:
  /// The source, the pipeline's options, the target and the cache folder.
  using Key = std::tuple<std::string, std::string, Target, std::string>;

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

/// Never destroyed, since other threads may be in a kernel while one exits.
static Kernels &kernels = *new Kernels; // NOLINT(*-throwing-static-*)

llvm::Expected<std::shared_ptr<const Program>>
red::loadKernel(StringRef source, const CompileOptions &options,
                StringRef cacheFolder) {
  Kernels::Key key(source, options.pipeline, options.target, cacheFolder);
  if (std::shared_ptr<const Program> program = kernels.find(key))
    return program;
  auto program = Program::create(source, options, cacheFolder);
  if (!program)
    return program.takeError();
  return kernels.add(std::move(key), std::move(*program));
}

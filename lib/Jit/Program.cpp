#include "Program.h"

#include "Cache.h"
#include "Driver/CompilerLock.h"
#include "Driver/Installation.h"
#include "Driver/Session.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"
#include "llvm/Support/BuryPointer.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::red;
namespace orc = llvm::orc;

llvm::Expected<const Runtime *> Runtime::get(Target target) {
  static std::mutex mutex;
  CompilerLock compilerLock;
  std::lock_guard<std::mutex> lock(mutex);
  // This is never destroyed, since calls may go on while the process exits.
  static auto &runtimes = *new llvm::StringMap<Runtime>;
  StringRef library = describe(target).runtimeLibrary;
  Runtime &runtime = runtimes[library];
  if (runtime.handle)
    return &runtime;
  llvm::Expected<std::string> path = findLibrary(library);
  if (!path)
    return path.takeError();
  runtime.handle = dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!runtime.handle)
    return createFailure(RedNotFound, dlerror());
  auto bind = [&](auto &function, const char *name) {
    function = reinterpret_cast<std::decay_t<decltype(function)>>(
        dlsym(runtime.handle, name));
  };
  bind(runtime.plan, "redPlanEntry");
  bind(runtime.call, "redCallEntry");
  bind(runtime.run, "redRunEntry");
  bind(runtime.measure, "redMeasureEntry");
  bind(runtime.freeResult, "redFreeResult");
  bind(runtime.describeFailure, "redDescribeFailure");
  bind(runtime.checkCpu, "redCheckCpu");
  bind(runtime.unloadKernels, "redGpuUnload");
  return &runtime;
}

llvm::Error red::checkCpu(const Compiled &compiled) {
  llvm::Expected<const Runtime *> runtime = Runtime::get(Target::Cpu);
  if (!runtime)
    return runtime.takeError();
  std::vector<const char *> features;
  features.reserve(compiled.features.size() + 1);
  for (const std::string &feature : compiled.features)
    features.push_back(feature.c_str());
  features.push_back(nullptr);
  return (*runtime)->check(
      (*runtime)->checkCpu(compiled.cpu.c_str(), features.data()));
}

class Program::Linker {
public:
  explicit Linker(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session(std::move(process)), layer(session),
        library(session.createBareJITDylib("red")) {
    session.setErrorReporter([this](llvm::Error error) {
      cause = llvm::toString(std::move(error));
    });
  }
  Linker(const Linker &) = delete;
  Linker &operator=(const Linker &) = delete;
  ~Linker() { llvm::consumeError(session.endSession()); }

  llvm::Error add(StringRef object, const Runtime &runtime) {
    // Symbols come first from the runtime, which links libm. Functions that the
    // source only declares come from the rest of the process.
    for (void *handle : {runtime.handle, dlopen(nullptr, RTLD_NOW)})
      library.addGenerator(std::make_unique<orc::DynamicLibrarySearchGenerator>(
          llvm::sys::DynamicLibrary(handle), /*GlobalPrefix=*/'\0'));
    return layer.add(library, llvm::MemoryBuffer::getMemBufferCopy(object));
  }

  /// Finds a symbol of the object. The first look-up links the object.
  template <typename T> llvm::Error lookUp(StringRef name, const T *&address) {
    auto symbol = session.lookup({&library}, name);
    if (symbol) {
      address = symbol->getAddress().toPtr<const T *>();
      return llvm::Error::success();
    }
    std::string effect = llvm::toString(symbol.takeError());
    return createFailure(RedCompileError, cause.empty() ? effect : cause);
  }

private:
  std::string cause;
  orc::ExecutionSession session;
  orc::ObjectLinkingLayer layer;
  orc::JITDylib &library;
};

Program::Program() = default;

Program::~Program() {
  // Kernels that a CUDA graph has captured cannot be unloaded. The code then
  // stays too, since the emulator's kernels are a part of it.
  if (!entries.empty() &&
      !runtime->unloadKernels(entries.data(),
                              static_cast<int64_t>(entries.size())))
    llvm::BuryPointer(std::move(linker));
  CompilerLock lock;
  linker.reset();
}

llvm::Error Program::load(StringRef source, const CompileOptions &options,
                          StringRef cacheFolder) {
  if (llvm::Error error =
          Runtime::get(options.pipeline.target).moveInto(runtime))
    return error;
  llvm::Expected<std::string> object =
      compileOrReuse(source, options, cacheFolder);
  if (!object)
    return object.takeError();

  auto process = orc::SelfExecutorProcessControl::Create();
  if (!process)
    return process.takeError();
  linker = std::make_unique<Linker>(std::move(*process));
  if (llvm::Error error = linker->add(*object, *runtime))
    return error;
  const RedEntry *table = nullptr;
  if (llvm::Error error = linker->lookUp("redEntries", table))
    return error;
  size_t count = 0;
  while (table[count].name)
    ++count;
  entries = ArrayRef(table, count);
  if (llvm::Error error = linker->lookUp(kPassingsSymbol, passings))
    return error;
  return linker->lookUp(kSignsSymbol, signs);
}

llvm::Expected<std::unique_ptr<Program>>
Program::create(StringRef source, const CompileOptions &options,
                StringRef cacheFolder) {
  std::unique_ptr<Program> program(new Program);
  if (llvm::Error error = runCompiler(
          [&] { return program->load(source, options, cacheFolder); }))
    return error;
  return program;
}

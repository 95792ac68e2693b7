// A call looks for its code in three places: this thread's launches, by the
// exact shapes and strides; the loaded kernels, by their source; and the cache
// on disk.

#include "JitFunction.h"

#include "Driver/CompilerLock.h"
#include "ListKernels.h"
#include "LoadedKernels.h"
#include "Runtime/ArrayCheck.h"
#include "Runtime/Stack.h"
#include "red/Transforms/Fuse/Bands.h"

#include "llvm/ADT/StringMap.h"

#include <atomic>
#include <cstring>
#include <mutex>

using namespace mlir;
using namespace mlir::red;
using red_abi::describeType;

/// A thread forgets its launches when it has this many.
static constexpr size_t kMostLaunches = 4096;

/// Guards the sessions of all functions. No code is generated while it is held.
static std::mutex sessionsMutex;

/// A session is slow to create, so functions share one. But it keeps each type
/// and constant that it has ever seen, so only some hundreds do.
static std::shared_ptr<Session> takeSession() {
  constexpr int64_t kFunctionsPerSession = 512;
  static auto &current = *new std::shared_ptr<Session>;
  static int64_t functions = 0;
  if (functions++ % kFunctionsPerSession == 0)
    current = std::make_shared<Session>();
  return current;
}

/// All that a call needs but for the addresses of its arrays.
struct JitFunction::Launch {
  std::weak_ptr<const Program> program;
  /// Without these, the program is the whole module and not just a kernel. Its
  /// own entry then finds the shapes of the results, and checks them.
  std::optional<KernelArguments> arguments;
  SmallVector<SmallVector<int64_t>, 0> resultShapes;
};

JitFunction::JitFunction(FunctionForm form, const CompileOptions &options,
                         StringRef cacheFolder)
    : form(form), options(options), cacheFolder(cacheFolder) {
  static std::atomic<int64_t> count;
  identity = ++count;
}

JitFunction::~JitFunction() {
  CompilerLock compilerLock;
  std::lock_guard<std::mutex> lock(sessionsMutex);
  writer.reset();
  fused.module = nullptr;
  session.reset();
}

llvm::Expected<std::unique_ptr<JitFunction>>
JitFunction::create(FunctionForm form, StringRef source,
                    const CompileOptions &options, StringRef cacheFolder) {
  std::unique_ptr<JitFunction> function(
      new JitFunction(form, options, cacheFolder));
  FusedFunction &fused = function->fused;
  if (llvm::Error error = runCompiler([&]() -> llvm::Error {
        std::lock_guard<std::mutex> lock(sessionsMutex);
        Session &session = *(function->session = takeSession());
        if (failed(fused.read(session, form, source, options)) ||
            (form == FunctionForm::OfSlice &&
             failed(verifySliceFunction(fused))) ||
            failed(function->writer.emplace(session).configure(
                options, fused.module->getLoc())))
          return session.takeError();
        session.showWarnings();
        return llvm::Error::success();
      }))
    return error;
  return function;
}

llvm::Error JitFunction::checkCounts(size_t arguments, size_t results) const {
  if (arguments == fused.numArguments && results == fused.countResults())
    return llvm::Error::success();
  return createFailure(RedBadOperand,
                       "expected " + Twine(fused.numArguments) +
                           " arguments and " + Twine(fused.countResults()) +
                           " results, found " + Twine(arguments) + " and " +
                           Twine(results));
}

llvm::Expected<std::optional<Work>> JitFunction::trace(uint64_t axes,
                                                       Arrays arrays) const {
  if (form == FunctionForm::OfSlice)
    return traceSlices(fused, axes, arrays);
  return traceArrays(fused, arrays,
                     describe(options.pipeline.target).isGpu ? kGpuBandBytes
                                                             : kCpuBandBytes);
}

llvm::Expected<std::string>
JitFunction::specialize(uint64_t axes, Arrays arrays, Launch &launch) {
  std::lock_guard<std::mutex> lock(sessionsMutex);
  std::optional<Work> work;
  if (llvm::Error error = trace(axes, arrays).moveInto(work))
    return error;
  if (!work)
    return fused.specialize(arrays);
  launch.resultShapes.assign(work->resultShapes.begin(),
                             work->resultShapes.end());
  return writer->write(*work, launch.arguments.emplace());
}

/// Appends all that the checks and the choice of a kernel depend on. So an
/// array that is wrong never finds the launch of one that was right.
static void appendKey(SmallVectorImpl<int64_t> &key, const RedArray &array) {
  auto address = reinterpret_cast<intptr_t>(array.data);
  bool isReadable = ::red::hasReadableShape(array);
  key.append({array.type, isReadable ? array.rank : -1, array.strides ? 1 : 0,
              address ? address & (describeType(array.type).bytes - 1) : -1});
  if (!isReadable)
    return;
  key.append(array.shape, array.shape + array.rank);
  if (array.strides)
    key.append(array.strides, array.strides + array.rank);
}

llvm::Expected<const JitFunction::Launch *>
JitFunction::findLaunch(uint64_t axes, Arrays arrays,
                        std::shared_ptr<const Program> &program) {
  // A function of arrays has dense results, whose shapes follow from the rest.
  if (form == FunctionForm::OfArrays)
    arrays = arrays.take_front(fused.numArguments);
  SmallVector<int64_t, 64> words{identity, static_cast<int64_t>(axes)};
  for (const RedArray *array : arrays)
    appendKey(words, *array);
  static thread_local llvm::StringMap<Launch> launches;
  StringRef key(reinterpret_cast<const char *>(words.data()),
                words.size_in_bytes());
  auto found = launches.find(key);
  program = found == launches.end() ? nullptr : found->second.program.lock();
  if (program)
    return &found->second;

  Launch launch;
  std::string source;
  // This comes with each new shape. One op is too shallow to need a large
  // stack.
  if (llvm::Error error = runCompiler(
          [&] { return specialize(axes, arrays, launch).moveInto(source); },
          form == FunctionForm::OfSlice ? ::red::kCallStackBytes
                                        : kCompilerStackBytes))
    return error;
  CompileOptions own = options;
  own.isKernelOnly = launch.arguments.has_value();
  if (llvm::Error error =
          loadKernel(source, own, cacheFolder).moveInto(program))
    return error;
  launch.program = program;
  if (launches.size() == kMostLaunches)
    launches.clear();
  return &launches.insert_or_assign(key, std::move(launch)).first->second;
}

static SmallVector<const RedArray *, 8> listArrays(ArrayRef<RedArray> arguments,
                                                   ArrayRef<RedArray> results) {
  return llvm::to_vector<8>(llvm::make_pointer_range(
      llvm::concat<const RedArray>(arguments, results)));
}

llvm::Error JitFunction::plan(ArrayRef<RedArray> arguments,
                              MutableArrayRef<RedArray> results) {
  std::shared_ptr<const Program> program;
  const Launch *launch = nullptr;
  if (llvm::Error error = checkCounts(arguments.size(), results.size()))
    return error;
  if (llvm::Error error =
          findLaunch(/*axes=*/0, listArrays(arguments, {}), program)
              .moveInto(launch))
    return error;
  if (const Runtime &runtime = program->getRuntime(); !launch->arguments)
    return runtime.check(runtime.plan(program->getEntries().data(),
                                      arguments.data(), results.data(), nullptr,
                                      nullptr));

  for (auto [number, result, shape] :
       llvm::enumerate(results, launch->resultShapes)) {
    if (!shape.empty() && !result.shape)
      return createFailure(RedBadOperand, "result " + Twine(number) +
                                              ": expected room for " +
                                              Twine(shape.size()) +
                                              " extents, found a null shape");
    result.type = fused.operands[fused.numArguments + number].type;
    result.rank = static_cast<int32_t>(shape.size());
    llvm::copy(shape, result.shape);
  }
  return llvm::Error::success();
}

/// Runs a whole module, which would allocate a result that has no data.
static llvm::Error callModule(const Program &program,
                              const FusedFunction &fused,
                              ArrayRef<RedArray> arguments,
                              ArrayRef<RedArray> results, const RedCall *call) {
  SmallVector<RedArray> supplied(results);
  for (auto [number, result] : llvm::enumerate(supplied)) {
    size_t operand = fused.numArguments + number;
    if (llvm::Error error =
            fused.check(operand, result, fused.operands[operand].shape,
                        /*mustBeDense=*/true))
      return error;
    alignas(int64_t) static char nothing;
    result.data = result.data ? result.data : &nothing;
  }
  const Runtime &runtime = program.getRuntime();
  return runtime.check(runtime.call(program.getEntries().data(),
                                    arguments.data(), supplied.data(), call));
}

llvm::Error JitFunction::call(uint64_t axes, ArrayRef<RedArray> arguments,
                              ArrayRef<RedArray> results, const RedCall *call) {
  std::shared_ptr<const Program> program;
  const Launch *launch = nullptr;
  SmallVector<const RedArray *, 8> arrays = listArrays(arguments, results);
  if (llvm::Error error = checkCounts(arguments.size(), results.size()))
    return error;
  if (llvm::Error error = findLaunch(axes, arrays, program).moveInto(launch))
    return error;
  if (!launch->arguments)
    return callModule(*program, fused, arguments, results, call);
  for (auto [number, shape] : llvm::enumerate(launch->resultShapes))
    if (llvm::Error error =
            fused.check(fused.numArguments + number, results[number], shape,
                        /*mustBeDense=*/true))
      return error;

  SmallVector<int64_t, 64> words(ArrayRef(launch->arguments->words));
  for (auto [word, array] : launch->arguments->addresses)
    words[word] += reinterpret_cast<intptr_t>(arrays[array]->data);
  for (auto [word, array] : launch->arguments->scalars)
    std::memcpy(&words[word], arrays[array]->data,
                describeType(arrays[array]->type).bytes);
  const Runtime &runtime = program->getRuntime();
  return runtime.check(
      runtime.run(program->getEntries().data(), words.data(), call));
}

llvm::Expected<int64_t> JitFunction::measure(uint64_t axes,
                                             ArrayRef<RedArray> arguments,
                                             ArrayRef<RedArray> results) {
  std::shared_ptr<const Program> program;
  const Launch *launch = nullptr;
  if (llvm::Error error = checkCounts(arguments.size(), results.size()))
    return error;
  if (llvm::Error error =
          findLaunch(axes, listArrays(arguments, results), program)
              .moveInto(launch))
    return error;
  const Runtime &runtime = program->getRuntime();
  const RedEntry *entry = program->getEntries().data();
  // A plan writes the extents of its results.
  SmallVector<RedArray> planned(results);
  std::vector<std::array<int64_t, red_abi::kMaxRank>> shapes(results.size());
  for (auto [result, shape] : llvm::zip_equal(planned, shapes))
    result.shape = shape.data();
  int64_t bytes = 0;
  if (llvm::Error error = runtime.check(
          launch->arguments
              ? runtime.measure(entry, launch->arguments->words.data(), &bytes)
              : runtime.plan(entry, arguments.data(), planned.data(), nullptr,
                             &bytes)))
    return error;
  return bytes;
}

llvm::Expected<std::string> JitFunction::explain(ArrayRef<RedArray> arguments,
                                                 ArrayRef<const char *> names) {
  if (llvm::Error error =
          checkCounts(arguments.size(), names.size() - arguments.size()))
    return error;
  std::string text;
  if (llvm::Error error = runCompiler([&]() -> llvm::Error {
        std::lock_guard<std::mutex> lock(sessionsMutex);
        auto work = trace(/*axes=*/0, listArrays(arguments, {}));
        if (!work)
          return work.takeError();
        text = listKernels(fused, *work, names);
        return llvm::Error::success();
      }))
    return error;
  return text;
}

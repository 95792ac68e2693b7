// A call looks in three places: this thread's launches, by the exact shapes;
// the loaded kernels, by family of shapes; and the cache on disk.

#include "Reducer.h"

#include "Driver/CompilerLock.h"
#include "LoadedKernels.h"
#include "Runtime/Stack.h"
#include "SliceFunction.h"

#include "llvm/ADT/StringMap.h"

#include <atomic>
#include <cstring>
#include <mutex>

using namespace mlir;
using namespace mlir::red;
using red_abi::describeType;

/// A thread forgets its launches when it has this many.
static constexpr size_t kMostLaunches = 4096;
/// Address, extent and stride.
static constexpr size_t kWordsPerBuffer = 3;

/// Guards the sessions of all reducers, whose work in them is brief.
static std::mutex sessionsMutex;

/// A session is slow to create, so reducers share one. But it keeps each type
/// and constant that it has ever seen, so only some hundreds do.
static std::shared_ptr<Session> takeSession() {
  constexpr int64_t kReducersPerSession = 512;
  static auto &current = *new std::shared_ptr<Session>;
  static int64_t reducers = 0;
  if (reducers++ % kReducersPerSession == 0)
    current = std::make_shared<Session>();
  return current;
}

struct Reducer::Launch {
  std::weak_ptr<const Program> program;
  /// The address of each buffer is relative to its array's, and the scalars
  /// are missing.
  SmallVector<int64_t, 0> words;
};

Reducer::Reducer() {
  static std::atomic<int64_t> count;
  identity = ++count;
}

Reducer::~Reducer() {
  CompilerLock compilerLock;
  std::lock_guard<std::mutex> lock(sessionsMutex);
  function.reset();
  session.reset();
}

llvm::Expected<std::unique_ptr<Reducer>>
Reducer::create(StringRef source, const CompileOptions &options,
                StringRef cacheFolder) {
  std::unique_ptr<Reducer> reducer(new Reducer);
  reducer->options = options;
  reducer->options.isKernelOnly = true;
  reducer->cacheFolder = cacheFolder;
  if (llvm::Error error = runCompiler([&] {
        std::lock_guard<std::mutex> lock(sessionsMutex);
        reducer->session = takeSession();
        return SliceFunction::create(*reducer->session, source, options)
            .moveInto(reducer->function);
      }))
    return error;
  return reducer;
}

static ArrayRef<int64_t> getShape(const RedArray &array) {
  return {array.shape, static_cast<size_t>(array.rank)};
}

static llvm::SmallBitVector toBits(uint64_t axes, size_t rank) {
  llvm::SmallBitVector reduced(rank);
  for (size_t axis = 0; axis < rank; ++axis)
    reduced[axis] = (axes >> axis & 1) != 0;
  return reduced;
}

static std::string spell(int64_t type, ArrayRef<int64_t> shape) {
  std::string text = "tensor<";
  for (int64_t extent : shape)
    text += std::to_string(extent) + "x";
  const char *name = describeType(static_cast<int32_t>(type)).mlirName;
  return text + (name ? name : "?") + ">";
}

llvm::Error Reducer::check(uint64_t axes,
                           ArrayRef<const RedArray *> arrays) const {
  ArrayRef<int64_t> shape = getShape(*arrays[function->buffers.front()]);
  if (shape.size() < red_abi::kMaxRank && axes >> shape.size() != 0)
    return createFailure(RedBadOperand, "expected axes below " +
                                            Twine(shape.size()) + ", found " +
                                            Twine(llvm::Log2_64(axes)));
  int64_t elements = 1;
  for (int64_t extent : shape)
    if (extent < 0 || llvm::MulOverflow(elements, extent, elements))
      return createFailure(RedBadOperand,
                           "expected extents from 0 on, and fewer "
                           "than 2^63 elements");

  for (auto [i, array, operand] : llvm::enumerate(arrays, function->operands)) {
    bool isResult = i >= function->numArguments;
    SmallVector<int64_t> expected(operand.isScalar ? ArrayRef<int64_t>()
                                                   : shape);
    if (isResult)
      expected =
          getResultExtents<int64_t>(shape, toBits(axes, shape.size()),
                                    getShape(*array).size() == shape.size(), 1);
    if (array->type != operand.type || getShape(*array) != ArrayRef(expected))
      return createFailure(
          RedBadOperand,
          (isResult ? "result " + Twine(i - function->numArguments)
                    : "argument " + Twine(i)) +
              ": expected " + spell(operand.type, expected) + ", found " +
              spell(array->type, getShape(*array)));
  }
  return llvm::Error::success();
}

/// The stride of `array` along each of the axes of `reduced`. A result has none
/// along those that are set.
static SmallVector<Index> getStrides(const RedArray &array,
                                     const llvm::SmallBitVector &reduced,
                                     bool isResult) {
  bool hasEachAxis = static_cast<size_t>(array.rank) == reduced.size();
  SmallVector<Index> strides(reduced.size());
  Index dense = 1;
  for (size_t axis = reduced.size(), own = array.rank; axis-- > 0;) {
    if (reduced[axis] && !hasEachAxis)
      continue;
    --own;
    if (!isResult || !reduced[axis])
      strides[axis] = array.strides ? array.strides[own] : dense;
    dense = dense * array.shape[own];
  }
  return strides;
}

llvm::Expected<Reducer::Launch>
Reducer::prepare(uint64_t axes, ArrayRef<const RedArray *> arrays,
                 std::shared_ptr<const Program> &program) {
  if (llvm::Error error = check(axes, arrays))
    return error;
  ArrayRef<int64_t> shape = getShape(*arrays[function->buffers.front()]);
  llvm::SmallBitVector reduced = toBits(axes, shape.size());
  SmallVector<Index> extents(shape);

  Launch launch;
  Offsets offsets;
  SmallVector<SmallVector<Index>> strides;
  for (size_t operand : function->buffers) {
    const RedArray &array = *arrays[operand];
    strides.push_back(
        getStrides(array, reduced, operand >= function->numArguments));
    // A buffer runs from the lowest element to the highest.
    Index below = 0;
    Index span = 1;
    for (auto [stride, extent] : llvm::zip_equal(strides.back(), extents)) {
      below = below + max(0 - stride * (extent - 1), 0);
      span = span + abs(stride * (extent - 1));
    }
    if (llvm::is_contained(getShape(array), 0))
      below = span = 0;
    offsets.push_back(below);
    launch.words.append({-*below.getConstant() * describeType(array.type).bytes,
                         *span.getConstant(), 1});
  }

  SliceFunction::Kernel kernel;
  auto chooseKernel = [&] {
    std::lock_guard<std::mutex> lock(sessionsMutex);
    return function
        ->getKernel(function->normalize(
            offsets, strides, extents,
            llvm::to_vector_of<int64_t>(reduced.set_bits())))
        .moveInto(kernel);
  };
  // This comes with each new shape, and is too shallow to need a larger stack.
  if (llvm::Error error = runCompiler(chooseKernel, ::red::kCallStackBytes))
    return error;
  if (llvm::Error error =
          loadKernel(kernel.source, options, cacheFolder).moveInto(program))
    return error;
  launch.program = program;
  launch.words.append(kernel.entries);
  return launch;
}

llvm::Error Reducer::apply(uint64_t axes, ArrayRef<RedArray> arguments,
                           ArrayRef<RedArray> results, const RedCall *call) {
  size_t numResults = function->operands.size() - function->numArguments;
  if (arguments.size() != function->numArguments ||
      results.size() != numResults)
    return createFailure(RedBadOperand,
                         "expected " + Twine(function->numArguments) +
                             " arguments and " + Twine(numResults) +
                             " results, found " + Twine(arguments.size()) +
                             " and " + Twine(results.size()));

  SmallVector<const RedArray *, 8> arrays;
  SmallVector<int64_t, 64> words{identity, static_cast<int64_t>(axes)};
  for (const RedArray &array :
       llvm::concat<const RedArray>(arguments, results)) {
    int64_t bytes = describeType(function->operands[arrays.size()].type).bytes;
    if (array.rank < 0 || array.rank > red_abi::kMaxRank ||
        (array.rank > 0 && !array.shape) ||
        ((!array.data ||
          reinterpret_cast<uintptr_t>(array.data) & (bytes - 1)) &&
         !llvm::is_contained(getShape(array), 0)))
      return createFailure(RedBadOperand,
                           "expected a rank up to 64, a shape, and "
                           "data that is aligned to its elements");
    arrays.push_back(&array);
    words.append({array.type, array.strides ? ~array.rank : array.rank});
    words.append(array.shape, array.shape + array.rank);
    if (array.strides)
      words.append(array.strides, array.strides + array.rank);
  }

  static thread_local llvm::StringMap<Launch> launches;
  StringRef key(reinterpret_cast<const char *>(words.data()),
                words.size_in_bytes());
  auto found = launches.find(key);
  std::shared_ptr<const Program> program =
      found == launches.end() ? nullptr : found->second.program.lock();
  if (!program) {
    llvm::Expected<Launch> launch = prepare(axes, arrays, program);
    if (!launch)
      return launch.takeError();
    if (launches.size() == kMostLaunches)
      launches.clear();
    found = launches.insert_or_assign(key, std::move(*launch)).first;
  }

  words.assign(found->second.words);
  for (auto [i, operand] : llvm::enumerate(function->buffers))
    words[i * kWordsPerBuffer] +=
        reinterpret_cast<intptr_t>(arrays[operand]->data);
  for (auto [operand, bits] : function->scalars) {
    words.push_back(bits);
    if (operand)
      std::memcpy(&words.back(), arrays[*operand]->data,
                  describeType(arrays[*operand]->type).bytes);
  }
  const Runtime &runtime = program->getRuntime();
  return runtime.check(
      runtime.run(program->getEntries().data(), words.data(), call));
}

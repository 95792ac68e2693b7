#include "Trial.h"

#include "red/Runtime/Gpu.h"
#include "red/Runtime/OpenCl.h"
#include "red/Schedule/Common/Schedule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/DebugStringHelper.h"

#include <chrono>
#include <random>

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::red;

/// A sample is long against the clock's resolution, and a turn holds several.
static constexpr double kSampleSeconds = 0.001;
static constexpr double kTurnSeconds = 0.02;
/// Data repeats after this many elements: a prime, and more than a branch
/// predictor can learn.
static constexpr int64_t kPeriod = 65521;
/// A GPU's calls take turns among copies of their operands that have this many
/// bytes together, several times any L2 cache. Tiny operands stay in the cache,
/// as they would in a program.
static constexpr int64_t kRotatedBytes = 512 << 20;
static constexpr int64_t kMostCopies = 512;
static constexpr int64_t kCopyAlignment = 256;

Layout red::readLayout(StridedOp op, ArrayRef<int64_t> values) {
  Block constants;
  ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
  builder.setInsertionPointToEnd(&constants);
  return Layout::read(
      op,
      llvm::map_to_vector(
          values, [&](int64_t value) { return Index(value).get(builder); }),
      &builder);
}

/// Positive and small, so that no fused op traps or overflows.
static uint64_t drawBits(Type type, std::mt19937 &random) {
  auto real = dyn_cast<FloatType>(type);
  if (!real)
    return type.isInteger(1) ? random() % 2 : 1 + random() % 127;
  APFloat number(std::uniform_real_distribution(0.9, 1.1)(random));
  bool isInexact = false;
  number.convert(real.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                 &isInexact);
  return number.bitcastToAPInt().getZExtValue();
}

/// Random data would decide some results at once, and a schedule should be fast
/// where it must read all. For such an op, the value that decides nothing.
static std::optional<bool> getUndeciding(StridedOp op) {
  if (op.getCombiners().size() != 1 ||
      getTerms(*op.getBody()).front() != op.getBody()->getArgument(0))
    return std::nullopt;
  return CombinerSet(op, {}).getTraits().undecidingElement;
}

/// The elements of a flat buffer, up to the highest that `layout` reaches.
static int64_t countElements(const Layout &layout, size_t operand) {
  Index end = layout.offsets[operand] + 1;
  ArrayRef<Group> ofSlice = layout.points;
  if (ofSlice.empty())
    ofSlice = layout.reduced;
  for (const Group &group : llvm::concat<const Group>(layout.kept, ofSlice)) {
    size_t firstOutput = layout.offsets.size() - group.outputStrides.size();
    Index stride = operand < group.strides.size() ? group.strides[operand]
                   : operand >= firstOutput
                       ? group.outputStrides[operand - firstOutput]
                       : 0;
    end = end + max(stride * (group.extent - 1), 0);
  }
  return *end.getConstant();
}

#define RED_FIND(runtime, name)                                                \
  reinterpret_cast<decltype(&(name))>(dlsym((runtime).handle, #name))

static llvm::Error takeGpuStatus(const Runtime &runtime) {
  int32_t status = RED_FIND(runtime, redGpuTakeStatus)();
  return status == RedSuccess
             ? llvm::Error::success()
             : createFailure(status,
                             RED_FIND(runtime, redGpuDescribeFailure)());
}

/// Calls the target's form of a function of Gpu.h: for `Copy`, that may be
/// `redGpuCopy` or `redOpenClCopy`.
#define RED_CALL_GPU(name, ...)                                                \
  reinterpret_cast<decltype(&redGpu##name)>(                                   \
      dlsym(runtime.handle, (target.memoryFunctions + #name).str().c_str()))(  \
      __VA_ARGS__)

llvm::Expected<OpenClLimits> red::findOpenClLimits() {
  llvm::Expected<const Runtime *> runtime = Runtime::get(Target::OpenCl);
  if (!runtime)
    return runtime.takeError();
  RedOpenClLimits found{};
  RED_FIND(**runtime, redOpenClGetLimits)(&found);
  if (llvm::Error error = takeGpuStatus(**runtime))
    return error;
  return OpenClLimits{found.groupSize, found.localMemory,
                      found.hasDoubles != 0};
}

void Trial::isolate(StridedOp original) {
  ImplicitLocOpBuilder builder(UnknownLoc::get(original.getContext()),
                               original.getContext());
  module = ModuleOp::create(builder);
  copyGpuTarget(original, *module);
  builder.setInsertionPointToStart(module->getBody());
  SmallVector<Type> types(original->getOperandTypes());
  for (size_t i = 0; i < original.getBuffers().size(); ++i)
    types[i] = MemRefType::get(cast<MemRefType>(types[i]).getShape(),
                               getElementTypeOrSelf(types[i]));
  auto function = func::FuncOp::create(builder, "trial",
                                       builder.getFunctionType(types, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  op = cast<StridedOp>(builder.clone(*original));
  op->setOperands(function.getArguments());
  op->setAttr(kAssumeFitAttrName, builder.getUnitAttr());
  func::ReturnOp::create(builder);
}

llvm::Error Trial::allocate(Buffer &buffer, std::optional<bool> undeciding) {
  int64_t width = red_abi::describeType(*toRedType(buffer.element)).bytes;
  buffer.bytes = buffer.size * width;
  buffer.host.reset(new (std::nothrow) char[buffer.bytes]);
  if (!buffer.host)
    return createFailure(RedOutOfMemory, redDescribeStatus(RedOutOfMemory));
  char *data = buffer.host.get();
  // Ask for huge pages, as NumPy and red do for large arrays.
  if (int64_t skip =
          -reinterpret_cast<intptr_t>(data) & (red_abi::kLargestPage - 1);
      buffer.bytes >= red_abi::kFewestHugePageBytes)
    madvise(data + skip, buffer.bytes - skip, MADV_HUGEPAGE);
  std::mt19937 random(buffers.size()); // NOLINT(bugprone-random-generator-seed)
  for (int64_t i = 0; i < std::min(buffer.size, kPeriod); ++i) {
    uint64_t bits = undeciding ? *undeciding : drawBits(buffer.element, random);
    std::memcpy(data + i * width, &bits, width);
  }
  for (int64_t at = kPeriod * width; at < buffer.bytes; at += kPeriod * width)
    std::memcpy(data + at, data, std::min(kPeriod * width, buffer.bytes - at));
  // The last element decides its result, so a schedule that skips it is caught.
  if (undeciding && buffer.bytes > 0)
    data[buffer.bytes - 1] = *undeciding ? 0 : 1;
  if (!target.isGpu)
    buffer.address = data;
  return llvm::Error::success();
}

llvm::Error Trial::upload() {
  int64_t bytes = 1;
  for (const Buffer &buffer : buffers)
    bytes += buffer.bytes;
  // The emulator has no cache, but two copies try the rotation.
  copies =
      target.isEmulated
          ? 2
          : std::min(llvm::divideCeilSigned(kRotatedBytes, bytes), kMostCopies);
  for (Buffer &buffer : buffers) {
    buffer.pitch =
        static_cast<int64_t>(llvm::alignTo(buffer.bytes, kCopyAlignment));
    buffer.address =
        static_cast<char *>(RED_CALL_GPU(Allocate, buffer.pitch * copies));
    for (int64_t each = 0; each < copies; ++each)
      RED_CALL_GPU(Copy, buffer.address + each * buffer.pitch,
                   buffer.host.get(), buffer.bytes);
  }
  return takeGpuStatus(runtime);
}

llvm::Expected<std::unique_ptr<Trial>>
Trial::create(StridedOp op, ArrayRef<int64_t> values,
              const CompileOptions &options) {
  llvm::Expected<const Runtime *> runtime =
      Runtime::get(options.pipeline.target);
  if (!runtime)
    return runtime.takeError();
  std::unique_ptr<Trial> trial(new Trial(options, **runtime));
  trial->isolate(op);
  trial->layout = readLayout(op, values);
  // Outputs are kept twice more, to compare them.
  double room = static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                static_cast<double>(sysconf(_SC_PAGESIZE)) / 4;
  for (auto [i, operand] : llvm::enumerate(op.getBuffers())) {
    auto type = cast<MemRefType>(operand.getType());
    Buffer &buffer = trial->buffers.emplace_back();
    buffer.element = type.getElementType();
    buffer.size = type.hasStaticShape() ? type.getNumElements()
                                        : countElements(trial->layout, i);
    room -= static_cast<double>(buffer.size) *
            static_cast<double>(getElementBytes(operand));
    if (room < 0 || buffer.size < countElements(trial->layout, i))
      return createFailure(
          RedOutOfMemory,
          "its operands would take over a quarter of this machine's memory");
    if (llvm::Error error =
            trial->allocate(buffer, i == 0 ? getUndeciding(op) : std::nullopt))
      return error;
    // Each call fills the address in.
    trial->words.append({0, buffer.size, 1});
  }
  if (trial->target.isGpu)
    if (llvm::Error error = trial->upload())
      return error;
  llvm::append_range(trial->words, values);
  std::mt19937 random(0); // NOLINT(bugprone-random-generator-seed)
  for (Type type : op.getScalars().getTypes())
    trial->words.push_back(static_cast<int64_t>(drawBits(type, random)));
  return trial;
}

Trial::~Trial() {
  for (Buffer &buffer : buffers)
    if (target.isGpu && buffer.address)
      RED_CALL_GPU(Free, buffer.address);
}

llvm::Expected<std::unique_ptr<Program>> Trial::compile(Attribute schedule) {
  op.setScheduleAttr(schedule);
  return Program::create(debugString(*module->getOperation()), options,
                         /*cacheFolder=*/"");
}

llvm::Error Trial::call(const Program &program, int64_t times) {
  for (int64_t i = 0; i < times; ++i, copy = (copy + 1) % copies) {
    for (auto [number, buffer] : llvm::enumerate(buffers))
      words[3 * number] =
          reinterpret_cast<intptr_t>(buffer.address + copy * buffer.pitch);
    if (llvm::Error error = runtime.check(
            runtime.run(program.getEntries().data(), words.data(), nullptr)))
      return error;
  }
  if (!target.isGpu)
    return llvm::Error::success();
  RED_CALL_GPU(Wait, );
  return takeGpuStatus(runtime);
}

llvm::Expected<std::string> Trial::getResults(const Program &program) {
  auto outputs = MutableArrayRef(buffers).take_back(op.getOutputs().size());
  // What an earlier schedule wrote must not pass for this one's.
  for (Buffer &output : outputs) {
    std::memset(output.host.get(), 0x55, output.bytes);
    if (target.isGpu)
      RED_CALL_GPU(Copy, output.address, output.host.get(), output.bytes);
  }
  copy = 0;
  if (llvm::Error error = call(program, 1))
    return error;
  std::string results;
  for (Buffer &output : outputs) {
    if (target.isGpu)
      RED_CALL_GPU(Copy, output.host.get(), output.address, output.bytes);
    results.append(output.host.get(), output.bytes);
  }
  if (llvm::Error error =
          target.isGpu ? takeGpuStatus(runtime) : llvm::Error::success())
    return error;
  return results;
}

llvm::Expected<double> Trial::time(const Program &program) {
  using Clock = std::chrono::steady_clock;
  SmallVector<double> samples;
  int64_t calls = 1;
  for (double total = 0; total < kTurnSeconds;) {
    Clock::time_point start = Clock::now();
    if (llvm::Error error = call(program, calls))
      return error;
    double seconds =
        std::chrono::duration<double>(Clock::now() - start).count();
    if (seconds < kSampleSeconds) {
      calls *= 2;
      continue;
    }
    samples.push_back(seconds / static_cast<double>(calls));
    total += seconds;
  }
  llvm::sort(samples);
  return samples[samples.size() / 2];
}

// Tunes each op of a module, and writes a tuning file.

#include "Driver/Files.h"
#include "Driver/Session.h"
#include "Driver/Tools.h"
#include "Tuner.h"
#include "red/Passes.h"
#include "red/Pipelines/Pipelines.h"
#include "red/Schedule/Common/Tuning.h"
#include "red/Schedule/Cpu/CpuTarget.h"
#include "red/Support/Evaluator.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace mlir;
using namespace mlir::red;

namespace cl = llvm::cl;
namespace fs = llvm::sys::fs;

/// Without `--extents`, an op with dynamic extents gets about this many points.
static constexpr int64_t kDefaultPoints = 1 << 24;

namespace {
struct Flags {
  using Flag = cl::opt<std::string>;

  cl::OptionCategory category{"red-tune options"};
  Flag input{cl::Positional, cl::Required, cl::desc("<input file>"),
             cl::cat(category)};
  Flag output{
      "o", cl::value_desc("file"), cl::cat(category),
      cl::desc("The tuning file. For f.mlir, by default f.tuning.json")};
  Flag target{"target", cl::init("cpu"), cl::cat(category),
              cl::desc("cpu (default), cuda, opencl or emulator")};
  Flag cpu{"cpu", cl::init("native"), cl::cat(category),
           cl::desc("An LLVM name such as x86-64-v3. By default this CPU")};
  cl::list<int64_t> extents{
      "extents", cl::CommaSeparated, cl::cat(category),
      cl::desc("What axis 0, 1 and so on is taken to be where it is dynamic")};
};

/// On a terminal the bar is redrawn in place. In a log it gets a new line for
/// each quarter of the work.
class ProgressBar {
public:
  explicit ProgressBar(std::string label) : label(std::move(label)) {}

  void show(double share) {
    constexpr int kWidth = 20;
    bool isLive = llvm::errs().is_displayed();
    int filled = static_cast<int>(share * kWidth);
    if (!isLive &&
        std::exchange(quarter, filled * 4 / kWidth) == filled * 4 / kWidth)
      return;
    llvm::errs() << llvm::formatv("{0} [{1}{2}] {3,3}%", label,
                                  std::string(filled, '#'),
                                  std::string(kWidth - filled, '.'),
                                  static_cast<int>(share * 100))
                 << (isLive && filled < kWidth ? '\r' : '\n');
  }

private:
  std::string label;
  int quarter = -1;
};
} // namespace

static llvm::Error refuse(const Twine &message) {
  return createFailure(RedCompileError, message);
}

/// The dynamic layout of `op`, if it follows from the extents of its function's
/// arguments. A strided argument is taken to be dense.
static std::optional<SmallVector<int64_t>>
evaluateLayout(StridedOp op, function_ref<int64_t(int64_t)> getExtent) {
  auto assume = [&](Value value) -> Attribute {
    Operation *query = value.getDefiningOp();
    if (!isa_and_present<memref::DimOp, memref::ExtractStridedMetadataOp>(
            query) ||
        !value.getType().isIndex())
      return nullptr;
    auto type = dyn_cast<MemRefType>(query->getOperand(0).getType());
    if (!type || !isa<BlockArgument>(query->getOperand(0)))
      return nullptr;
    auto getSize = [&](int64_t axis) {
      return type.isDynamicDim(axis) ? getExtent(axis) : type.getDimSize(axis);
    };
    Builder builder(op);
    if (auto dim = dyn_cast<memref::DimOp>(query)) {
      int64_t axis = dim.getConstantIndex().value_or(-1);
      return axis >= 0 && axis < type.getRank()
                 ? builder.getIndexAttr(getSize(axis))
                 : nullptr;
    }
    // After the base and the offset come the sizes, and then the strides.
    int64_t number =
        static_cast<int64_t>(cast<OpResult>(value).getResultNumber()) - 2;
    if (number < type.getRank())
      return builder.getIndexAttr(number < 0 ? 0 : getSize(number));
    Index stride = 1;
    for (int64_t axis = number - type.getRank() + 1; axis < type.getRank();
         ++axis)
      stride = stride * getSize(axis);
    return builder.getIndexAttr(*stride.getConstant());
  };
  Evaluator evaluator(assume);
  SmallVector<int64_t> values;
  for (Value value : op.getDynamicLayout()) {
    auto number = dyn_cast_if_present<IntegerAttr>(evaluator.evaluate(value));
    if (!number)
      return std::nullopt;
    values.push_back(number.getInt());
  }
  return values;
}

static double countWork(StridedOp op, ArrayRef<int64_t> values) {
  Layout layout = readLayout(op, values);
  double points = 1;
  for (const Group &group :
       llvm::concat<const Group>(layout.kept, layout.reduced))
    points *= static_cast<double>(*group.extent.getConstant());
  int64_t places = op.getFormInfo().layout.countsResults
                       ? *layout.kept.front().extent.getConstant()
                       : 1;
  return points / static_cast<double>(std::max<int64_t>(places, 1));
}

/// Axes that `--extents` leaves out all get one power of two.
static std::optional<SmallVector<int64_t>>
chooseLayout(StridedOp op, ArrayRef<int64_t> given) {
  for (int64_t other = kDefaultPoints;; other /= 2) {
    auto values = evaluateLayout(op, [&](int64_t axis) {
      return static_cast<size_t>(axis) < given.size() ? given[axis] : other;
    });
    // Larger products may have wrapped around.
    double work = values ? countWork(op, *values) : 0;
    if (!values || other == 2 || (work >= 1 && work <= kDefaultPoints))
      return values;
  }
}

/// Adds the best schedule of `op` to `tuning`. An op that cannot be tuned is
/// skipped with a note; only a fault that would stop every op is an error.
static llvm::Error tuneOp(StridedOp op, const Flags &flags,
                          const CompileOptions &options, ProgressBar bar,
                          Tuning &tuning) {
  std::string key = getTuningKey(op, Layout::read(op, {}, nullptr));
  auto skip = [&](const Twine &cause) -> llvm::Error {
    llvm::outs() << key << "\n  skipped: " << cause << "\n";
    return llvm::Error::success();
  };
  std::optional<SmallVector<int64_t>> values = chooseLayout(op, flags.extents);
  if (!values)
    return skip(
        "its extents do not follow from those of its function's arguments");
  if (countWork(op, *values) < 1)
    return skip("it is empty");
  if (op.getForm() == Form::Contraction)
    return skip("it is a contraction, whose tiles follow from the registers");
  if (op.selects())
    return skip("it selects, by a method that follows from its extents");
  if (op.getWindow())
    return skip("it has windows, whose tiles follow from the caches");
  if (op.isGrouped())
    return skip("it has groups, so its speed depends on labels or offsets that "
                "a trial cannot know");
  if (!op.getBody()->getOps<GatherOp>().empty())
    return skip("it gathers, so its speed depends on indices that a trial "
                "cannot know");

  std::unique_ptr<Trial> trial;
  Tuned tuned;
  llvm::Error error = Trial::create(op, *values, options).moveInto(trial);
  if (!error)
    error =
        tune(*trial, [&](double share) { bar.show(share); }).moveInto(tuned);
  if (error) {
    auto [status, cause] = takeFailure(std::move(error));
    if (status == RedOutOfMemory || status == RedPositionOverflow ||
        status == RedTooFewElements)
      return skip(cause);
    return createFailure(status, cause);
  }
  bar.show(1);

  std::string note = llvm::formatv(
      "{0:f1} us, {1:f2}x the default; the best of {2} schedules",
      tuned.seconds * 1e6, tuned.defaultSeconds / tuned.seconds, tuned.tried);
  if (!values->empty())
    note += " at " + describeLayout(trial->getLayout());
  tuning.entries[key] = {debugString(tuned.schedule), note};
  llvm::outs() << key << "\n  " << note << "\n  " << tuned.schedule << "\n";
  llvm::outs().flush();
  return llvm::Error::success();
}

/// The pipeline for the trials, whose operands stay in a GPU's memory.
static llvm::Expected<Pipeline> choosePipeline(Target target,
                                               const Flags &flags) {
  switch (target) {
  case Target::Cpu: {
    auto options = std::make_shared<CpuPipelineOptions>();
    options->cpu = flags.cpu.getValue();
    return Pipeline::create(options);
  }
  case Target::Cuda:
  case Target::Emulator: {
    auto options = std::make_shared<NVVMPipelineOptions>();
    // The driver compiles PTX for this oldest chip for any later one.
    options->chip = "sm_75";
    options->memory = "device";
    options->emulate = describe(target).isEmulated;
    return Pipeline::create(options);
  }
  case Target::OpenCl: {
    llvm::Expected<OpenClLimits> limits = findOpenClLimits();
    if (!limits)
      return limits.takeError();
    auto options = std::make_shared<OpenClPipelineOptions>();
    options->memory = "device";
    options->groupSize = limits->groupSize;
    options->localMemory = limits->localMemory;
    options->f64 = limits->hasDoubles;
    return Pipeline::create(options);
  }
  }
  llvm_unreachable("unknown target");
}

static llvm::Error tuneFile(const Flags &flags) {
  llvm::Expected<Target> target = parseTarget(flags.target);
  if (!target)
    return target.takeError();
  bool isForCpu = !describe(*target).isGpu;
  if (!isForCpu && flags.cpu.getNumOccurrences() != 0)
    return refuse("expected --target=cpu for --cpu, found " + flags.target);
  if (llvm::any_of(flags.extents, [](int64_t extent) {
        return extent < 1 || extent > int64_t{1} << 40;
      }))
    return refuse("expected --extents from 1 to 2^40");
  SmallString<256> output(flags.output.empty() ? flags.input : flags.output);
  if (flags.output.empty())
    llvm::sys::path::replace_extension(output, "tuning.json");
  StringRef folder = llvm::sys::path::parent_path(output);
  if ((flags.input == "-" && flags.output.empty()) ||
      fs::equivalent(output, flags.input) ||
      (fs::exists(output) && !fs::is_regular_file(output)) ||
      !fs::can_write(folder.empty() ? "." : folder))
    return refuse("expected the name of a file to write for -o, found '" +
                  output + "'");
  auto source = llvm::MemoryBuffer::getFileOrSTDIN(flags.input);
  if (!source)
    return llvm::createFileError(flags.input, source.getError());

  llvm::Expected<Pipeline> pipeline = choosePipeline(*target, flags);
  if (!pipeline)
    return pipeline.takeError();

  Session session;
  OwningOpRef<ModuleOp> module =
      session.parse((*source)->getBuffer(), flags.input);
  PassManager passes(session.getContext());
  RedTileCpuOptions tileOptions;
  tileOptions.cpu = flags.cpu;
  if (const std::optional<OpenClLimits> &limits = pipeline->openCl)
    passes.addPass(createRedTargetOpenCL(
        {limits->groupSize, limits->localMemory, limits->hasDoubles}));
  addNormalization(passes, Raising::All, /*fuse=*/true, Staging::On);
  passes.addPass(isForCpu ? createRedTileCpu(tileOptions) : createRedTileGpu());
  if (!module || failed(passes.run(*module)))
    return session.takeError();

  std::set<std::string> seen;
  SmallVector<StridedOp> ops;
  for (StridedOp op : collectOps<StridedOp>(*module))
    if (op.getScheduleAttr() &&
        seen.insert(getTuningKey(op, Layout::read(op, {}, nullptr))).second)
      ops.push_back(op);
  Tuning tuning(isForCpu ? CpuTarget::lookup(flags.cpu, module->getLoc())->name
                         : GpuTarget::of(*module).name.str());
  CompileOptions options{*pipeline};
  if (describe(*target).isEmulated)
    llvm::errs()
        << "red-tune: warning: the emulator's times say nothing of a GPU\n";
  for (auto [i, op] : llvm::enumerate(ops))
    if (llvm::Error error =
            tuneOp(op, flags, options,
                   ProgressBar(llvm::formatv("op {0}/{1}", i + 1, ops.size())),
                   tuning))
      return error;
  std::string text;
  llvm::raw_string_ostream stream(text);
  tuning.write(stream);
  if (output == "-")
    llvm::outs() << text;
  else if (llvm::Error error = replaceFile(output, text))
    return error;
  llvm::outs() << "wrote " << output << ", for " << tuning.entries.size()
               << " of " << ops.size() << " ops\n";
  return llvm::Error::success();
}

static int run(int argc, char **argv) {
  llvm::InitLLVM llvm(argc, argv);
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Times the schedules of each op on this machine, "
                              "and keeps the fastest\n");
  return reportToUser("red-tune", tuneFile(flags));
}

int redTuneMain(int argc, char **argv) { return runTool(run, argc, argv); }

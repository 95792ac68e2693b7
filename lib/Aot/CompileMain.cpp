// Compiles ahead of time, to a library or an object file, and its header.

#include "Driver/Files.h"
#include "Driver/Tools.h"
#include "Link.h"
#include "Names.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::red;
namespace cl = llvm::cl;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

namespace {
struct Flags {
  using Flag = cl::opt<std::string>;

  cl::OptionCategory category{"red-compile options"};
  Flag input{cl::Positional, cl::Required, cl::desc("<input file>"),
             cl::cat(category)};
  Flag output{
      "o", cl::Required, cl::value_desc("libNAME.so"), cl::cat(category),
      cl::desc("The library, or libNAME.a or NAME.o. NAME.h goes beside it")};
  Flag target{"target", cl::init("cpu"), cl::cat(category),
              cl::desc("cpu (default), cuda, opencl or emulator")};
  Flag prefix{"prefix", cl::cat(category),
              cl::desc("What each C name starts with. By default NAME")};
  Flag cc{"cc", cl::cat(category),
          cl::desc("The C compiler that links, with any flags. By default $CC, "
                   "or else cc or TRIPLE-gcc")};
  Flag triple{"triple", cl::cat(category),
              cl::desc("Another system, such as aarch64-linux-gnu")};

  Flag cpu{"cpu", cl::cat(category),
           cl::desc("An LLVM name such as x86-64-v3. By default this CPU")};
  Flag threads{"threads", cl::cat(category),
               cl::desc("The most threads to use. By default all")};
  Flag tuning{"tuning", cl::cat(category),
              cl::desc("A file of schedules that red-tune wrote")};
  Flag chip{"chip", cl::cat(category), cl::desc("The GPU. By default sm_80")};
  Flag format{"format", cl::cat(category), cl::desc("ptx (default) or cubin")};
  Flag memory{"memory", cl::cat(category),
              cl::desc("Where operands are: host (default) or device")};
  Flag groupSize{"group-size", cl::cat(category),
                 cl::desc("OpenCL's largest work-group. By default 256")};
  Flag localMemory{
      "local-memory", cl::cat(category),
      cl::desc("OpenCL's bytes of local memory. By default 32768")};
  Flag f64{
      "f64", cl::cat(category),
      cl::desc("Whether OpenCL's devices have f64: true or false (default)")};
};
} // namespace

static llvm::Error refuse(const Twine &message) {
  return createFailure(RedCompileError, message);
}

/// The flags that are options of a pipeline, as the text that red-opt takes.
static llvm::Expected<std::string> joinPipelineFlags(const Flags &flags,
                                                     const TargetInfo &target) {
  std::string text;
  for (const Flags::Flag *flag :
       {&flags.cpu, &flags.threads, &flags.chip, &flags.format, &flags.memory,
        &flags.groupSize, &flags.localMemory, &flags.f64}) {
    if (flag->empty())
      continue;
    if (!target.takesOption(flag->ArgStr))
      for (Target other : listTargets())
        if (describe(other).takesOption(flag->ArgStr))
          return refuse("expected --target=" + describe(other).name +
                        " for --" + flag->ArgStr + ", found " + target.name);
    // Any other character could be taken for a quote, or start another option.
    if (!llvm::all_of(flag->getValue(), [](char letter) {
          return llvm::isAlnum(letter) || StringRef("-_.").contains(letter);
        }))
      return refuse("expected a name or a number for --" + flag->ArgStr +
                    ", found '" + *flag + "'");
    text += (flag->ArgStr + "=" + *flag + " ").str();
  }
  if (!flags.tuning.empty())
    text += spellTuningOption(flags.tuning);
  return text;
}

static llvm::Expected<CompileOptions> getOptions(const Flags &flags) {
  llvm::Expected<Target> target = parseTarget(flags.target);
  if (!target)
    return target.takeError();
  TargetInfo info = describe(*target);
  llvm::Expected<std::string> text = joinPipelineFlags(flags, info);
  if (!text)
    return text.takeError();
  std::optional<llvm::Triple> triple;
  if (!flags.triple.empty()) {
    triple.emplace(llvm::Triple::normalize(flags.triple));
    bool isX86 = triple->getArch() == llvm::Triple::x86_64;
    if ((!isX86 && triple->getArch() != llvm::Triple::aarch64) ||
        !triple->isOSLinux())
      return refuse("expected Linux on x86_64 or aarch64 for --triple, such as "
                    "aarch64-linux-gnu; found '" +
                    flags.triple + "'");
    // This machine's CPU, the usual default, says nothing of another system's.
    if (info.takesOption("cpu") && flags.cpu.empty())
      *text += isX86 ? " cpu=x86-64" : " cpu=generic";
  }
  llvm::Expected<Pipeline> pipeline = info.parsePipeline(*text);
  if (!pipeline)
    return pipeline.takeError();
  return CompileOptions{std::move(*pipeline), flags.input,
                        /*isAheadOfTime=*/true, /*isKernelOnly=*/false, triple};
}

static LinkOptions getLinkOptions(const Flags &flags,
                                  const CompileOptions &options) {
  llvm::Triple host(llvm::sys::getProcessTriple());
  llvm::Triple triple = options.triple.value_or(host);
  bool isCross = triple.getArch() != host.getArch() ||
                 triple.getEnvironment() != host.getEnvironment();
  std::string usual = llvm::sys::Process::GetEnv("CC").value_or(
      isCross ? flags.triple + "-gcc" : "cc");
  return {flags.cc.empty() ? usual : flags.cc.getValue(),
          path::filename(flags.output).str(),
          describe(options.pipeline.target).isEmulated, isCross};
}

static llvm::Error create(const Flags &flags) {
  StringRef name = path::filename(flags.output);
  name = name.take_front(name.find('.'));
  if (name != "lib")
    name.consume_front("lib");
  SmallString<256> header(path::parent_path(flags.output));
  path::append(header, name + ".h");
  for (StringRef file : {StringRef(flags.output), header.str()})
    if (name.empty() || header == flags.output ||
        (fs::exists(file) && !fs::is_regular_file(file)) ||
        fs::equivalent(file, flags.input))
      return refuse("expected the name of a file to write, found '" + file +
                    "'");
  if (hidesSystemHeader(name))
    return refuse("expected a name for the library whose header would not hide "
                  "one of the C library, found " +
                  name + ".h");
  std::string prefix =
      flags.prefix.empty() ? toIdentifier(name) : flags.prefix.getValue();
  if (prefix != toIdentifier(prefix))
    return refuse("expected a C name for --prefix, found '" + prefix + "'");

  llvm::Expected<CompileOptions> options = getOptions(flags);
  if (!options)
    return options.takeError();
  auto source = llvm::MemoryBuffer::getFileOrSTDIN(flags.input);
  if (!source)
    return llvm::createFileError(flags.input, source.getError());
  llvm::Expected<Compiled> compiled = compile((*source)->getBuffer(), *options);
  if (!compiled)
    return compiled.takeError();
  llvm::Expected<CInterface> text = CInterface::create(*compiled, prefix);
  if (!text)
    return text.takeError();

  // The files are made in a folder beside the output, so that a rename can put
  // each in its place at once.
  SmallString<256> absolute(flags.output);
  std::ignore = fs::make_absolute(absolute);
  std::string folder;
  if (llvm::Error error = createFolderBeside(absolute).moveInto(folder))
    return error;
  llvm::scope_exit cleanUp(
      [&] { std::ignore = fs::remove_directories(folder); });
  if (llvm::Error error = writeFile(folder + "/header", text->header))
    return error;
  llvm::Expected<std::string> linked =
      red::link(*compiled, *text, getLinkOptions(flags, *options), folder);
  if (!linked)
    return linked.takeError();
  if (std::error_code error = fs::rename(folder + "/header", header))
    return llvm::createFileError(header, error);
  if (std::error_code error = fs::rename(*linked, flags.output))
    return llvm::createFileError(flags.output, error);
  return llvm::Error::success();
}

static int run(int argc, char **argv) {
  llvm::InitLLVM llvm(argc, argv);
  // LLVM registers a flag --threads for its own tools, which would clash.
  if (cl::Option *taken = cl::getRegisteredOptions().lookup("threads"))
    taken->removeArgument();
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(
      argc, argv,
      "Compiles MLIR to a library or an object file, and a C header\n");
  return reportToUser("red-compile", create(flags));
}

int redCompileMain(int argc, char **argv) { return runTool(run, argc, argv); }

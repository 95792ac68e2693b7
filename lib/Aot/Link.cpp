#include "Link.h"

#include "Driver/Files.h"
#include "Driver/Installation.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/StringSaver.h"

using namespace mlir;
using namespace mlir::red;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

using Words = std::vector<std::string>;

/// `given` is split into words as a shell would, unless it is a program's name
/// as it stands.
static llvm::Expected<Words> findCompiler(const std::string &given) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  SmallVector<const char *> split;
  if (!fs::can_execute(given))
    llvm::cl::TokenizeGNUCommandLine(given, saver, split);
  Words words =
      split.empty() ? Words{given} : Words(split.begin(), split.end());
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(words[0]);
  if (!program || !fs::can_execute(*program))
    return createFailure(RedCompileError,
                         "expected a C compiler to link with, found no '" +
                             words[0] + "'; name one with --cc");
  words[0] = *program;
  return words;
}

static llvm::Error run(Words command, const Words &arguments) {
  llvm::append_range(command, arguments);
  if (llvm::sys::ExecuteAndWait(command[0],
                                llvm::to_vector_of<StringRef>(command)))
    return createFailure(RedCompileError, "could not link with " + command[0]);
  return llvm::Error::success();
}

/// The path of an object file, in `folder`.
static llvm::Expected<std::string> compileRuntime(const Words &compiler,
                                                  const std::string &folder) {
  llvm::Expected<std::string> sources = findLibrary("red-runtime-source");
  if (!sources)
    return sources.takeError();
  Words files;
  std::error_code error;
  for (fs::recursive_directory_iterator each(*sources, error), end;
       !error && each != end; each.increment(error))
    if (path::extension(each->path()) == ".cpp")
      files.push_back(each->path());
  if (error)
    return llvm::createFileError(*sources, error);
  llvm::sort(files);
  std::string object = folder + "/runtime.o";
  llvm::append_values(files, "-std=c++17", "-O2", "-fPIC", "-I" + *sources,
                      "-r", "-nostdlib", "-o", object);
  if (llvm::Error failure = run(compiler, files))
    return failure;
  return object;
}

static llvm::Expected<std::string> getRuntime(const Words &compiler,
                                              const LinkOptions &options,
                                              const std::string &folder) {
  if (options.isCross)
    return compileRuntime(compiler, folder);
  return findLibrary(options.isEmulated ? "libred_emulator.so"
                                        : "libred_runtime.a");
}

/// Makes all other symbols of the object file `path` local. So two such files
/// can be in one program, each with its own runtime, as two shared libraries.
static llvm::Error keepGlobal(const std::string &path, const Words &exports) {
  namespace objcopy = llvm::objcopy;
  objcopy::ConfigManager settings;
  for (const std::string &pattern : exports)
    llvm::cantFail(settings.Common.SymbolsToKeepGlobal.addMatcher(
        objcopy::NameOrPattern::create(pattern, objcopy::MatchStyle::Wildcard,
                                       [](llvm::Error own) { return own; })));
  std::string bytes;
  {
    auto object = llvm::object::createBinary(path);
    if (!object)
      return object.takeError();
    llvm::raw_string_ostream stream(bytes);
    if (llvm::Error error = objcopy::executeObjcopyOnBinary(
            settings, *object->getBinary(), stream))
      return error;
  }
  return writeFile(path, bytes);
}

static llvm::Error writeArchive(const std::string &object,
                                const std::string &archive) {
  auto member = llvm::NewArchiveMember::getFile(object, /*Deterministic=*/true);
  if (!member)
    return member.takeError();
  member->MemberName = "red.o";
  auto bytes = llvm::writeArchiveToBuffer(
      *member, llvm::SymtabWritingMode::NormalSymtab,
      llvm::object::Archive::K_GNU, /*Deterministic=*/true, /*Thin=*/false);
  return bytes ? writeFile(archive, (*bytes)->getBuffer()) : bytes.takeError();
}

llvm::Expected<std::string> red::link(const Compiled &compiled,
                                      const CInterface &text,
                                      const LinkOptions &options,
                                      const std::string &folder) {
  StringRef extension = path::extension(options.name);
  bool isShared = extension != ".o" && extension != ".a";
  if (options.isEmulated && (options.isCross || !isShared))
    return createFailure(
        RedCompileError,
        "expected a shared library for this machine with --target=emulator");
  std::string script =
      "{ global: " + llvm::join(text.exports, "; ") + "; local: *; };\n";
  for (auto [file, bytes] : {std::pair("/code.o", &compiled.object),
                             std::pair("/definitions.c", &text.definitions),
                             std::pair("/exports", &std::as_const(script))})
    if (llvm::Error error = writeFile(folder + file, *bytes))
      return error;
  Words compiler;
  std::string runtime;
  if (llvm::Error error = findCompiler(options.compiler).moveInto(compiler))
    return error;
  if (llvm::Error error =
          getRuntime(compiler, options, folder).moveInto(runtime))
    return error;

  std::string linked = folder + "/linked";
  Words flags{"-fPIC",
              "-O1",
              "-o",
              linked,
              folder + "/definitions.c",
              folder + "/code.o",
              runtime,
              "-Wl,-z,noexecstack"};
  // The runtime's threads outlive a host that unloads the library. And a group
  // of sections, which a later link may drop, must not hold a local symbol.
  if (isShared)
    llvm::append_values(flags, "-shared", "-Xlinker",
                        "--version-script=" + folder + "/exports", "-Xlinker",
                        "-soname=" + options.name, "-Wl,-z,nodelete",
                        "-pthread", "-l:libstdc++.so.6", "-lm", "-ldl");
  else
    llvm::append_values(flags, "-r", "-nostdlib",
                        "-Wl,--force-group-allocation");
  if (options.isEmulated)
    llvm::append_values(flags, "-Xlinker",
                        "-rpath=" + path::parent_path(runtime).str());
  if (llvm::Error error = run(compiler, flags))
    return error;
  if (isShared)
    return linked;
  if (llvm::Error error = keepGlobal(linked, text.exports))
    return error;
  if (extension == ".o")
    return linked;
  if (llvm::Error error = writeArchive(linked, folder + "/archive"))
    return error;
  return folder + "/archive";
}

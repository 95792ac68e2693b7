#include "CInterface.h"

#include "Names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::red;

// The text of red/Runtime/Types.h and of Entry.h.
#include "RuntimeHeaders.inc"

static constexpr const char *kOpening =
    R"(// Written by red-compile. The library needs no LLVM at run time.
//
// Each function returns a RedStatus, and is safe on several threads at once.
//
// NAME_plan sets the type, rank and extents of each result, whose `shape` must
// have room for them, and the bytes of workspace. Of the arguments' data it
// needs only the scalars. Give it the `call` that NAME will get.
//
// NAME allocates each result whose `data` is null. With all results and a
// workspace supplied, it allocates nothing. Results must overlap no operand.

#ifndef {0}_RED_H
#define {0}_RED_H

{1}
#ifdef __cplusplus
extern "C" {{
#endif
)";

static constexpr const char *kClosing = R"(
#ifdef __cplusplus
}
#endif

#endif
)";

static std::string writeComment(const Compiled::Function &function) {
  std::string text;
  for (auto [i, type] : llvm::enumerate(function.arguments))
    text += llvm::formatv(
                "/// arguments[{0}]: {1}{2}\n", i, type,
                function.passings[i] == RedWritten ? ", which is written" : "")
                .str();
  for (auto [i, type] : llvm::enumerate(function.results))
    text += llvm::formatv("/// results[{0}]: {1}\n", i, type).str();
  return text;
}

llvm::Expected<CInterface> CInterface::create(const Compiled &compiled,
                                              StringRef prefix) {
  CInterface text;
  text.header = llvm::formatv(kOpening, prefix, kTypesHeader);
  text.definitions = std::string(kTypesHeader) + kEntryHeader +
                     "extern const RedEntry redEntries[];\n"
                     "static const char *const features[] = {";
  for (const std::string &feature : compiled.features)
    text.definitions += '"' + feature + "\", ";
  text.definitions += "0};\nstatic _Atomic int isCpuChecked;\n";

  llvm::StringSet<> names;
  SmallVector<std::string> clashes;
  auto define = [&](StringRef comment, StringRef result, const Twine &suffix,
                    StringRef parameters, const Twine &body) {
    std::string name = (prefix + "_" + suffix).str();
    if (!names.insert(name).second)
      clashes.push_back(name + " twice");
    else if (StringRef meaning = findOtherMeaning(name); !meaning.empty())
      clashes.push_back(name + ", which is " + meaning.str());
    std::string head = (result + name + "(" + parameters + ")").str();
    text.header += (comment + head + ";\n").str();
    text.definitions += (head + " {\n" + body + "\n}\n").str();
    text.exports.push_back(name);
  };

  define(
      "\n/// RedUnsupportedCpu if this CPU cannot run the library. Each call "
      "checks.\n",
      "int32_t ", "check_cpu", "void",
      "int32_t status = isCpuChecked ? 0 : redCheckCpu(\"" + compiled.cpu +
          "\", features);\nif (!status && !isCpuChecked) isCpuChecked = 1;\n"
          "return status;");
  define("/// The cause of the last failure on this thread.\n", "const char *",
         "describe_failure", "void", "return redDescribeFailure();");
  define("/// Frees the data of a result that a call has allocated.\n", "void ",
         "free", "void *data, const RedCall *call",
         "redFreeResult(" + Twine(compiled.isOnDevice ? 1 : 0) +
             ", data, call);");
  if (compiled.isOnDevice && compiled.isForOpenCl) {
    text.definitions += "void *redOpenClAdopt(void *);\n"
                        "void *redOpenClGetBuffer(const void *);\n";
    define("/// A made-up address for a cl_mem, to which offsets may be added. "
           "It keeps the\n/// buffer until it is freed like a result.\n",
           "void *", "adopt_buffer", "void *buffer",
           "return redOpenClAdopt(buffer);");
    define("/// The cl_mem that such an address, or a result, is in.\n",
           "void *", "get_buffer", "const void *data",
           "return redOpenClGetBuffer(data);");
  }
  for (auto [i, function] : llvm::enumerate(compiled.functions)) {
    std::string name = toIdentifier("_" + function.name).substr(1);
    std::string parameters = "\n    const RedArray *arguments, RedArray "
                             "*results, const RedCall *call";
    auto forward = [&, number = i](StringRef callee, StringRef more) {
      return llvm::formatv("int32_t status = {0}_check_cpu();\nreturn status ? "
                           "status : {1}(redEntries + {2}, arguments, results, "
                           "call{3});",
                           prefix, callee, number, more)
          .str();
    };
    define("\n" + writeComment(function), "int32_t ", name, parameters,
           forward("redCallEntry", ""));
    define("", "int32_t ", name + "_plan",
           parameters + ",\n    int64_t *workspaceBytes",
           forward("redPlanEntry", ", workspaceBytes"));
  }
  if (!clashes.empty())
    return createFailure(
        RedCompileError,
        "expected a C name of its own for each function, found " +
            llvm::join(clashes, " and ") +
            "; rename or hide the function, or choose another --prefix");
  text.header += kClosing;
  text.exports.emplace_back("_mlir_ciface_*");
  return text;
}

// Compiles MLIR source to an object file. Each public function gets an entry,
// through which a host calls it.

#ifndef RED_LIB_DRIVER_COMPILE_H
#define RED_LIB_DRIVER_COMPILE_H

#include "Targets.h"
#include "mlir/Support/LLVM.h"
#include "red-c/Module.h"
#include "llvm/TargetParser/Triple.h"

#include <string>
#include <vector>

namespace mlir::red {

struct CompileOptions {
  Pipeline pipeline;
  /// What error messages call the source.
  std::string sourceName = "<source>";
  /// Whether the code is for a library, which may run on another machine. Such
  /// code also keeps the wrappers that `llvm.emit_c_interface` asks for.
  bool isAheadOfTime = false;
  /// Whether the source holds only ops that already have their schedules, as
  /// the JIT writes them. A caller is waiting for such code, and -O3 would find
  /// little to improve in it, so it gets fewer of LLVM's passes.
  bool isKernelOnly = false;
  /// The system to compile a library for. By default it is this machine's.
  std::optional<llvm::Triple> triple = std::nullopt;
};

struct Compiled {
  struct Function {
    std::string name;
    /// The types of the arguments and results, as MLIR prints them.
    std::vector<std::string> arguments;
    std::vector<std::string> results;
    /// How each argument is passed.
    std::vector<RedPassing> passings;
    /// The signedness of each argument, and then of each result.
    std::vector<RedSignedness> signs;
  };

  std::string object;
  /// The public functions, in the order of the object's table `redEntries`.
  std::vector<Function> functions;
  std::string cpu;
  /// The LLVM features that the code may use.
  std::vector<std::string> features;
  bool isOnDevice = false;
  bool isForOpenCl = false;
};

/// The name of an array in each object file. The array has a byte for each
/// argument of each function in turn, which is its RedPassing.
inline constexpr StringLiteral kPassingsSymbol = "redPassings";
/// The name of a similar array, with the RedSignedness of each argument and
/// each result.
inline constexpr StringLiteral kSignsSymbol = "redSigns";

/// Several threads may compile at once. `runCompiler` gives a thread the stack
/// that this needs. With a `listing`, the text of each stage is added to it.
llvm::Expected<Compiled> compile(StringRef source,
                                 const CompileOptions &options,
                                 Listing *listing = nullptr);

} // namespace mlir::red

#endif // RED_LIB_DRIVER_COMPILE_H

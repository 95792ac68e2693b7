// The programs, as functions, so that Python's one library can hold them too.

#ifndef RED_LIB_DRIVER_TOOLS_H
#define RED_LIB_DRIVER_TOOLS_H

extern "C" {
int redOptMain(int argc, char **argv);
int redCompileMain(int argc, char **argv);
int redLspServerMain(int argc, char **argv);
int redTuneMain(int argc, char **argv);
}

namespace mlir::red {
/// Runs the body of one of those with the stack that the compiler needs.
int runTool(int (*tool)(int, char **), int argc, char **argv);
} // namespace mlir::red

#endif // RED_LIB_DRIVER_TOOLS_H

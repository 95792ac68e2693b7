// Upstream's language server, with the dialect of `red`.

#include "Tools.h"
#include "red/Registration.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

static int run(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::red::registerAll(registry);
  mlir::red::registerFrontEnds(registry);
  return succeeded(mlir::MlirLspServerMain(argc, argv, registry))
             ? EXIT_SUCCESS
             : EXIT_FAILURE;
}

int redLspServerMain(int argc, char **argv) {
  return mlir::red::runTool(run, argc, argv);
}

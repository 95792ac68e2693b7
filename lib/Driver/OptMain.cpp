// The opt-style driver: upstream's dialects and passes, and those of `red`.

#include "Tools.h"
#include "red/Registration.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

static int run(int argc, char **argv) {
  mlir::registerAllPasses();
  mlir::DialectRegistry registry;
  mlir::red::registerAll(registry);
  mlir::red::registerFrontEnds(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "red optimizer driver\n", registry));
}

int redOptMain(int argc, char **argv) {
  return mlir::red::runTool(run, argc, argv);
}

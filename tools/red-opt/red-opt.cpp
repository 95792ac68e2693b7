// The opt-style driver: upstream's dialects and passes, and those of `red`.

#include "red/Registration.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::registerAllPasses();
  mlir::red::registerPasses();
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::red::registerDialect(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "red optimizer driver\n", registry));
}

// The dialect and the passes, for a stock `mlir-opt`.

#include "red/Registration.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "red", RED_VERSION,
          [](mlir::DialectRegistry *registry) {
            mlir::red::registerDialect(*registry);
            mlir::red::registerFrontEnds(*registry);
            mlir::red::registerPasses();
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "red", RED_VERSION,
          mlir::red::registerPasses};
}

#include "red-c/Registration.h"

#include "mlir/CAPI/Registration.h"
#include "red/Dialect/RedOps.h"
#include "red/Registration.h"

// Upstream's macro would leave out the dialect's interfaces.
// NOLINTNEXTLINE(*-reserved-identifier,*-identifier-naming)
MlirDialectHandle mlirGetDialectHandle__red__() {
  static MlirDialectRegistrationHooks hooks = {
      [](MlirDialectRegistry registry) {
        mlir::red::registerDialect(*unwrap(registry));
      },
      [](MlirContext context) {
        mlir::DialectRegistry registry;
        mlir::red::registerDialect(registry);
        unwrap(context)->appendDialectRegistry(registry);
        return wrap(unwrap(context)->getOrLoadDialect<mlir::red::RedDialect>());
      },
      [] { return wrap(mlir::red::RedDialect::getDialectNamespace()); }};
  return {&hooks};
}

void mlirRegisterRedPasses() { mlir::red::registerPasses(); }

void redRegisterAll(MlirDialectRegistry registry) {
  mlir::red::registerAll(*unwrap(registry));
}

void redRegisterFrontEnds(MlirDialectRegistry registry) {
  mlir::red::registerFrontEnds(*unwrap(registry));
}

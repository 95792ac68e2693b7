// Adds `red` to a compiler that uses MLIR's C API. This header is stable.

#ifndef RED_C_REGISTRATION_H
#define RED_C_REGISTRATION_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTNEXTLINE(*-reserved-identifier,*-identifier-naming)
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Red, red);

/// Makes the passes and pipelines available by name. Safe to call again.
MLIR_CAPI_EXPORTED void mlirRegisterRedPasses(void);

/// The dialect, the passes, and upstream's dialects and extensions, which the
/// pipelines need.
MLIR_CAPI_EXPORTED void redRegisterAll(MlirDialectRegistry registry);

/// Lets MLIR parse the text of torch-mlir and JAX without their dialects. Call
/// it last: it adds a stand-in only for each dialect that `registry` lacks.
MLIR_CAPI_EXPORTED void redRegisterFrontEnds(MlirDialectRegistry registry);

#ifdef __cplusplus
}
#endif

#endif // RED_C_REGISTRATION_H

// Adds `red` to another compiler. This header is stable.

#ifndef RED_REGISTRATION_H
#define RED_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::red {

/// All that a compiler needs: `registerDialect`, `registerPasses`, and
/// upstream's dialects and extensions.
void registerAll(DialectRegistry &registry);

/// Adds the dialect and its interfaces. The pipelines also need upstream's
/// dialects and extensions.
void registerDialect(DialectRegistry &registry);

/// Lets MLIR parse the text of torch-mlir and JAX without their dialects. Call
/// it last: it adds a stand-in only for each dialect that `registry` lacks.
void registerFrontEnds(DialectRegistry &registry);

/// Makes the passes and pipelines available by name. Safe to call again.
void registerPasses();

} // namespace mlir::red

#endif // RED_REGISTRATION_H

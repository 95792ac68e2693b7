// The steps of `red-lower-gpu-to-opencl`.

#ifndef RED_LIB_CONVERSION_GPUTOOPENCL_STEPS_H
#define RED_LIB_CONVERSION_GPUTOOPENCL_STEPS_H

#include "Expressions.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::red {

/// On a `gpu.barrier` that orders only local memory.
inline constexpr StringLiteral kLocalBarrierAttrName = "red.local";

/// Turns the shuffles of `kernel` into stores, barriers and loads.
void exchangeThroughLocalMemory(gpu::GPUFuncOp kernel);

struct PrintedKernel {
  std::string text;
  /// See `redOpenClLaunch`.
  std::string parameters;
};

FailureOr<PrintedKernel> printKernel(gpu::GPUFuncOp kernel,
                                     const Expressions &expressions);

/// The functions `f64_add` and so on, on the bits of an `f64` in a `ulong`.
StringRef getSoftDoubleSource();

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_GPUTOOPENCL_STEPS_H

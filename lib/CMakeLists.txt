add_subdirectory(Runtime)
add_subdirectory(Emulator)

add_library(RedCompiler STATIC
  Combiner/Combiner.cpp
  Combiner/CombinerSet.cpp
  Combiner/Convert.cpp
  Combiner/Elementary.cpp
  Combiner/Extreme.cpp
  Combiner/LogSumExp.cpp
  Combiner/Position.cpp
  Combiner/Sum.cpp
  Combiner/Truth.cpp
  Combiner/Variance.cpp
  Conversion/Common/Arithmetic.cpp
  Conversion/Common/Buffers.cpp
  Conversion/Common/CallingConvention.cpp
  Conversion/Common/LaneWise.cpp
  Conversion/Common/MergeSort.cpp
  Conversion/Common/Operands.cpp
  Conversion/Common/Powers.cpp
  Conversion/Common/Sort.cpp
  Conversion/Common/StateArray.cpp
  Conversion/Common/WholeBytes.cpp
  Conversion/GPUToNVVM/Emulate.cpp
  Conversion/GPUToNVVM/HostCalls.cpp
  Conversion/GPUToNVVM/LowerGpuToNVVM.cpp
  Conversion/GPUToNVVM/Serialize.cpp
  Conversion/LinalgToRed/Accumulation.cpp
  Conversion/LinalgToRed/LinalgToRed.cpp
  Conversion/LinalgToRed/Positions.cpp
  Conversion/LinalgToRed/Selection.cpp
  Conversion/RedToGPU/Columns.cpp
  Conversion/RedToGPU/Constants.cpp
  Conversion/RedToGPU/DeviceMemory.cpp
  Conversion/RedToGPU/Launcher.cpp
  Conversion/RedToGPU/Maps.cpp
  Conversion/RedToGPU/Parts.cpp
  Conversion/RedToGPU/RedToGPU.cpp
  Conversion/RedToGPU/Rows.cpp
  Conversion/RedToGPU/Warp.cpp
  Conversion/RedToLinalg/RedToLinalg.cpp
  Conversion/RedToLoops/RedToLoops.cpp
  Conversion/RedToVector/Columns.cpp
  Conversion/RedToVector/EarlyExit.cpp
  Conversion/RedToVector/Maps.cpp
  Conversion/RedToVector/PackedRows.cpp
  Conversion/RedToVector/Parallel.cpp
  Conversion/RedToVector/RedToVector.cpp
  Conversion/RedToVector/RowRuns.cpp
  Conversion/RedToVector/Rows.cpp
  Conversion/RedToVector/SortPairs.cpp
  Conversion/RedToVector/SortTasks.cpp
  Conversion/RedToVector/Strategies.cpp
  Conversion/RedToVector/Tasks.cpp
  Conversion/ToLLVM/Allocations.cpp
  Conversion/ToLLVM/EntryTable.cpp
  Conversion/ToLLVM/Export.cpp
  Conversion/ToLLVM/Failures.cpp
  Conversion/ToLLVM/FloatMode.cpp
  Conversion/ToLLVM/LongFunctions.cpp
  Conversion/ToLLVM/LowerToLLVM.cpp
  Conversion/ToLLVM/ParallelLoops.cpp
  Conversion/ToLLVM/Plan.cpp
  Conversion/ToLLVM/SplatGlobals.cpp
  Conversion/ToLLVM/Vectors.cpp
  Dialect/AxesOperand.cpp
  Dialect/BytecodeVersion.cpp
  Dialect/Canonicalize.cpp
  Dialect/Clauses.cpp
  Dialect/Constraints.cpp
  Dialect/Fold.cpp
  Dialect/InternalOps.cpp
  Dialect/LayoutSyntax.cpp
  Dialect/PublicOps.cpp
  Dialect/RedAttrs.cpp
  Dialect/RedDialect.cpp
  Dialect/SortOps.cpp
  Pipelines/Explain.cpp
  Pipelines/Pipelines.cpp
  Registration.cpp
  Schedule/CpuOrder.cpp
  Schedule/CpuPlan.cpp
  Schedule/CpuTarget.cpp
  Schedule/CpuVersions.cpp
  Schedule/GpuOrder.cpp
  Schedule/GpuVersions.cpp
  Schedule/Schedule.cpp
  Schedule/SortPlan.cpp
  Schedule/TileCpu.cpp
  Schedule/TileGpu.cpp
  Schedule/Tuning.cpp
  Support/Emitter.cpp
  Support/Evaluator.cpp
  Support/Index.cpp
  Support/Lanes.cpp
  Support/Limits.cpp
  Transforms/Bufferize/Bufferize.cpp
  Transforms/Bufferize/Lifetimes.cpp
  Transforms/Bufferize/Simplify.cpp
  Transforms/Bufferize/Tensors.cpp
  Transforms/BufferizeGeneric.cpp
  Transforms/CanonicalizeLayout.cpp
  Transforms/Draft.cpp
  Transforms/Elementwise.cpp
  Transforms/Expand.cpp
  Transforms/Extents.cpp
  Transforms/FoldPacking.cpp
  Transforms/FoldViews.cpp
  Transforms/Fuse.cpp
  Transforms/Generalize.cpp
  Transforms/Gradient.cpp
  Transforms/Layout.cpp
  Transforms/Padding.cpp
  Transforms/Prepare/CheckExtents.cpp
  Transforms/Prepare/ControlFlow.cpp
  Transforms/Prepare/Decompose.cpp
  Transforms/Prepare/Prepare.cpp
  Transforms/Quantized.cpp
  Transforms/Queries.cpp
  Transforms/StripQuantizedTypes.cpp
  Transforms/Subviews.cpp)
add_dependencies(RedCompiler RedIncGen)

target_include_directories(RedCompiler
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(RedCompiler SYSTEM
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include;${MLIR_INCLUDE_DIRS};${LLVM_INCLUDE_DIRS}>")
target_compile_features(RedCompiler PUBLIC cxx_std_17)
target_link_libraries(RedCompiler PUBLIC MLIR LLVM)
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(RedCompiler PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
endif()

# Parsing MLIR's headers would take most of each file's compile time.
target_precompile_headers(RedCompiler PRIVATE
  <mlir/Dialect/Affine/IR/AffineOps.h>
  <mlir/Dialect/Bufferization/IR/Bufferization.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/LLVMIR/NVVMDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/Pass/PassManager.h>)

add_subdirectory(Driver)
add_subdirectory(CAPI)

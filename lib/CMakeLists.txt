include(${PROJECT_SOURCE_DIR}/cmake/Layers.cmake)

# These two link no LLVM. The layers below may use the runtime's headers.
add_subdirectory(Runtime)
add_subdirectory(Emulator)
set_property(GLOBAL PROPERTY red_allowed_in_Runtime Runtime)

# The dialect and its passes, which hosts link as Red::Compiler.
add_library(RedCompiler STATIC)
target_include_directories(RedCompiler
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(RedCompiler SYSTEM
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include;${MLIR_INCLUDE_DIRS};${LLVM_INCLUDE_DIRS}>")
target_compile_features(RedCompiler PUBLIC cxx_std_17)
target_link_libraries(RedCompiler PUBLIC MLIR LLVM)

# What the programs and the C API add to that. It is not installed.
add_library(RedTools STATIC)
target_include_directories(RedTools INTERFACE .)
target_link_libraries(RedTools PUBLIC RedCompiler Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(RedTools red_runtime red_runtime_static red_emulator)

add_library(RedLayerOptions INTERFACE)
target_include_directories(RedLayerOptions
  INTERFACE . ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(RedLayerOptions SYSTEM
  INTERFACE ${PROJECT_BINARY_DIR}/include ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
# A kind, type or strategy that a table or a switch leaves out must not compile.
target_compile_options(RedLayerOptions
  INTERFACE -Werror=switch -Werror=missing-field-initializers)
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(RedCompiler PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
  target_compile_options(RedLayerOptions INTERFACE -fno-rtti)
endif()

red_layer(Support IN RedCompiler USES Runtime
  SOURCES
  Emitter.cpp
  Evaluator.cpp
  Index.cpp
  Lanes.cpp
  Limits.cpp)

red_layer(Dialect IN RedCompiler USES Support
  SOURCES
  AxesOperand.cpp
  BytecodeVersion.cpp
  Canonicalize.cpp
  Clauses.cpp
  Constraints.cpp
  ElementTypes.cpp
  Fold.cpp
  Forms.cpp
  GroupOps.cpp
  InternalOps.cpp
  Kinds.cpp
  LayerOps.cpp
  LayoutSyntax.cpp
  MatmulOp.cpp
  OwnMergeOps.cpp
  PublicOps.cpp
  RedAttrs.cpp
  RedDialect.cpp
  SelectOps.cpp
  SortOps.cpp
  Stages.cpp
  StateOps.cpp
  WindowOps.cpp)
# Parsing these headers would take most of each file's compile time. All later
# layers use this one's precompiled header.
target_precompile_headers(RedDialectObjects PRIVATE
  <mlir/Dialect/Affine/IR/AffineOps.h>
  <mlir/Dialect/Bufferization/IR/Bufferization.h>
  <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/LLVMIR/NVVMDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>
  <mlir/Transforms/GreedyPatternRewriteDriver.h>
  <red/Dialect/RedOps.h>)

red_layer(Combiner IN RedCompiler USES Dialect
  SOURCES
  Activations.cpp
  Combiner.cpp
  CombinerSet.cpp
  Convert.cpp
  Elementary.cpp
  Extreme.cpp
  GroupCombiner.cpp
  KindCombiner.cpp
  LaneWise.cpp
  LogSumExp.cpp
  OwnMerge.cpp
  Peak.cpp
  Position.cpp
  Powers.cpp
  Product.cpp
  PublicState.cpp
  RangeScales.cpp
  Scaling.cpp
  ScanCombiner.cpp
  Shift.cpp
  Sum.cpp
  Trigonometry.cpp
  Truth.cpp
  Variance.cpp
  WindowCombiner.cpp)

red_layer(Transforms/Common IN RedCompiler USES Dialect
  SOURCES
  Assertions.cpp
  Counters.cpp
  Draft.cpp
  Elementwise.cpp
  Extents.cpp
  Queries.cpp
  Reshape.cpp
  Subviews.cpp)

red_layer(Transforms/Prepare IN RedCompiler USES Transforms/Common
  SOURCES
  CheckExtents.cpp
  ControlFlow.cpp
  Decompose.cpp
  InOrderGathers.cpp
  Prepare.cpp
  Signedness.cpp)

red_layer(Transforms/Views IN RedCompiler USES Transforms/Common
  SOURCES
  FoldPacking.cpp
  FoldViews.cpp
  Padding.cpp)

red_layer(Transforms/Expand IN RedCompiler USES Combiner Transforms/Views
  SOURCES
  Expand.cpp
  Generalize.cpp
  Gradient.cpp
  Groups.cpp
  Matmul.cpp
  Merge.cpp
  Normalize.cpp
  OwnMerge.cpp
  Quantiles.cpp
  Quantized.cpp
  Scan.cpp
  Selection.cpp
  Softmax.cpp
  States.cpp
  StripQuantizedTypes.cpp
  Window.cpp)

red_layer(Transforms/Fuse IN RedCompiler USES Transforms/Expand
  SOURCES
  Alignment.cpp
  Fuse.cpp
  FuseContractions.cpp
  FuseMaps.cpp
  FuseStages.cpp
  Gathers.cpp
  Indexing.cpp
  KeepsOrder.cpp
  MaskedKeys.cpp
  Merger.cpp
  Nests.cpp
  Reshaping.cpp
  SharedLoops.cpp
  SplitRows.cpp
  TileNests.cpp)

red_layer(Transforms/Bufferize IN RedCompiler USES Transforms/Expand
  SOURCES
  Accesses.cpp
  Bufferize.cpp
  BufferizeGeneric.cpp
  Lifetimes.cpp
  Loops.cpp
  MapMoves.cpp
  Simplify.cpp
  Tensors.cpp)

red_layer(Transforms/Layout IN RedCompiler USES Transforms/Bufferize
  SOURCES
  CanonicalizeLayout.cpp
  Layout.cpp)

red_layer(Order IN RedCompiler USES Transforms/Layout
  SOURCES
  Order.cpp)

red_layer(Schedule/Common IN RedCompiler USES Combiner Order
  SOURCES
  ContractionShape.cpp
  GroupShape.cpp
  Schedule.cpp
  SelectShape.cpp
  SortShape.cpp
  Tuning.cpp
  TuningUpgrade.cpp
  WindowGrid.cpp)

red_layer(Schedule/Cpu IN RedCompiler USES Schedule/Common
  SOURCES
  BlockGrid.cpp
  CpuLimits.cpp
  CpuSearchSpace.cpp
  CpuStrategies.cpp
  CpuTarget.cpp
  CpuTiles.cpp
  CpuVersions.cpp
  ScanGrid.cpp
  SelectMethod.cpp
  SortMethod.cpp
  TaskGrid.cpp
  TileCpu.cpp)

red_layer(Schedule/Gpu IN RedCompiler USES Schedule/Common
  SOURCES
  GpuLimits.cpp
  GpuTarget.cpp
  GpuVersions.cpp
  Holding.cpp
  TileGpu.cpp)

red_layer(Conversion/LinalgToRed IN RedCompiler USES Transforms/Prepare Transforms/Views
  SOURCES
  Accumulation.cpp
  Bodies.cpp
  Chains.cpp
  LinalgToRed.cpp
  OwnMerge.cpp
  Payload.cpp
  Positions.cpp
  Selection.cpp
  Windows.cpp)

red_layer(Conversion/FrontEnds IN RedCompiler USES Conversion/LinalgToRed
  SOURCES
  Attention.cpp
  Comparators.cpp
  ControlFlow.cpp
  FlatScatters.cpp
  ForeignOp.cpp
  Import.cpp
  Maps.cpp
  Scans.cpp
  Scatters.cpp
  ScatterSyntax.cpp
  Sorts.cpp
  Syntax.cpp
  Tosa.cpp)

red_layer(Conversion/Common IN RedCompiler USES Schedule/Common
  SOURCES
  Arithmetic.cpp
  BlockStates.cpp
  Buffers.cpp
  CallingConvention.cpp
  ColumnStrips.cpp
  Contraction.cpp
  Groups.cpp
  GroupWork.cpp
  InOrder.cpp
  LabelOrder.cpp
  LabelSort.cpp
  MergeSort.cpp
  Operands.cpp
  PlainSelection.cpp
  Rescue.cpp
  Scan.cpp
  SegmentReducer.cpp
  Selector.cpp
  SlidingLists.cpp
  Sort.cpp
  StagePlan.cpp
  StateArray.cpp
  WholeBytes.cpp
  WindowPlaces.cpp
  WindowTile.cpp
  WorkspacePlan.cpp)

red_layer(Transforms/Tiling IN RedCompiler USES Transforms/Prepare Conversion/Common
  SOURCES
  PartialReduction.cpp
  Tiling.cpp)

red_layer(Conversion/RedToLinalg IN RedCompiler USES Conversion/Common
  SOURCES
  RedToLinalg.cpp)

red_layer(Conversion/RedToLoops IN RedCompiler USES Conversion/Common
  SOURCES
  RedToLoops.cpp)

red_layer(Conversion/RedToVector IN RedCompiler USES Conversion/Common Schedule/Cpu
  SOURCES
  Columns.cpp
  CopiedKeys.cpp
  Crosswise.cpp
  EarlyExit.cpp
  GroupTables.cpp
  GroupTasks.cpp
  InOrderTasks.cpp
  Maps.cpp
  PackedConstants.cpp
  PackedRows.cpp
  Parallel.cpp
  Prefetcher.cpp
  Quickselect.cpp
  RangeFlags.cpp
  RedToVector.cpp
  RollingColumns.cpp
  RowRuns.cpp
  Rows.cpp
  RowTables.cpp
  ScanStrips.cpp
  ScanTasks.cpp
  Segments.cpp
  SelectCopies.cpp
  SelectNetwork.cpp
  SelectShared.cpp
  SelectSliding.cpp
  SelectTasks.cpp
  Shuffles.cpp
  SliceLanes.cpp
  SmallWindows.cpp
  SortMerges.cpp
  SortPairs.cpp
  SortTasks.cpp
  StagedTasks.cpp
  StrandStacks.cpp
  Strategies.cpp
  Streaming.cpp
  Strips.cpp
  Tasks.cpp
  TileInputs.cpp
  TilePrefetcher.cpp
  TileResults.cpp
  TileTasks.cpp
  TransposedRows.cpp
  Transposing.cpp
  WindowLines.cpp
  WindowPasses.cpp
  WindowSchedule.cpp
  WindowTasks.cpp)

red_layer(Conversion/RedToGPU IN RedCompiler USES Conversion/Common Schedule/Gpu
  SOURCES
  Columns.cpp
  Constants.cpp
  ContractionPlan.cpp
  Contractions.cpp
  Crews.cpp
  DeviceMemory.cpp
  Groups.cpp
  HeldElements.cpp
  HostCalls.cpp
  Launcher.cpp
  Mail.cpp
  Maps.cpp
  NarrowColumns.cpp
  Parts.cpp
  RadixSelect.cpp
  RadixSort.cpp
  RedToGPU.cpp
  Rows.cpp
  Runs.cpp
  Scans.cpp
  Selections.cpp
  Sorts.cpp
  Stages.cpp
  Versions.cpp
  Warp.cpp
  Windows.cpp)

red_layer(Conversion/GPUToNVVM IN RedCompiler USES Conversion/RedToGPU
  SOURCES
  Emulate.cpp
  LowerGpuToNVVM.cpp
  Peepholes.cpp
  Serialize.cpp)

red_layer(Conversion/GPUToOpenCL IN RedCompiler USES Conversion/RedToGPU
  SOURCES
  Expressions.cpp
  LowerGpuToOpenCL.cpp
  Printer.cpp
  Shuffles.cpp
  SoftDoubles.cpp)

red_layer(Conversion/ToLLVM IN RedCompiler USES Conversion/Common Schedule/Cpu Schedule/Gpu
  SOURCES
  Allocations.cpp
  EntryTable.cpp
  Export.cpp
  Failures.cpp
  FloatMode.cpp
  LongFunctions.cpp
  LowerToLLVM.cpp
  ParallelLoops.cpp
  Plan.cpp
  SplatGlobals.cpp
  Vectors.cpp)

red_layer(Pipelines IN RedCompiler
  USES Transforms/Fuse Conversion/FrontEnds Schedule/Cpu Schedule/Gpu Transforms/Tiling
  SOURCES
  Explain.cpp
  Pipelines.cpp
  Registration.cpp
  ScalarOps.cpp)

red_layer(Driver IN RedTools USES Pipelines
  SOURCES
  CodeGen.cpp
  Compile.cpp
  CompilerLock.cpp
  Files.cpp
  Inlining.cpp
  Installation.cpp
  LspMain.cpp
  OptMain.cpp
  Ptx.cpp
  Session.cpp
  Targets.cpp
  Tools.cpp
  Wrappers.cpp
  WrittenArguments.cpp)
target_sources(RedDriverObjects PRIVATE Runtime/Stack.cpp)

red_layer(Jit IN RedTools USES Driver Conversion/Common
  SOURCES
  Cache.cpp
  FusedFunction.cpp
  JitFunction.cpp
  KernelWriter.cpp
  ListKernels.cpp
  LoadedKernels.cpp
  Program.cpp
  TraceArrays.cpp
  TraceSlices.cpp
  Work.cpp)
target_sources(RedJitObjects PRIVATE Runtime/ArrayCheck.cpp)

red_layer(Aot IN RedTools USES Driver
  SOURCES
  CInterface.cpp
  CompileMain.cpp
  Link.cpp
  Names.cpp)
include(${PROJECT_SOURCE_DIR}/cmake/RuntimeHeaders.cmake)

red_layer(Tuner IN RedTools USES Jit
  SOURCES
  Trial.cpp
  TuneMain.cpp
  Tuner.cpp)

# Python's private library is made of the same objects.
red_layer(CAPI USES Jit
  SOURCES
  Jit.cpp
  Kinds.cpp
  Module.cpp)
add_library(RedCAPI SHARED CAPI/Registration.cpp $<TARGET_OBJECTS:RedCAPIObjects>)
target_link_libraries(RedCAPI PRIVATE RedTools)
target_include_directories(RedCAPI PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

set_source_files_properties(Jit/Cache.cpp CAPI/Module.cpp PROPERTIES
  COMPILE_DEFINITIONS RED_VERSION="${PROJECT_VERSION}")

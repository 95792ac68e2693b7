// Every pass, in the order in which the pipelines run them.

#ifndef RED_PASSES_TD
#define RED_PASSES_TD

include "mlir/Pass/PassBase.td"

// A pass takes reductions at any earlier stage, so it needs the dialects of
// the stages before it.
defvar GeneralizeDialects = [
  "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
  "::mlir::cf::ControlFlowDialect", "::mlir::linalg::LinalgDialect",
  "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
  "::mlir::quant::QuantDialect", "::mlir::red::RedDialect",
  "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"
];
defvar LayoutDialects = GeneralizeDialects # [
  "::mlir::bufferization::BufferizationDialect"
];
defvar ConversionDialects = LayoutDialects # [
  "::mlir::func::FuncDialect", "::mlir::LLVM::LLVMDialect",
  "::mlir::vector::VectorDialect"
];

defvar TuningOption = Option<"tuning", "tuning", "std::string", "",
                             "A file of schedules that red-tune wrote">;

def RedImport : Pass<"red-import", "::mlir::ModuleOp"> {
  let summary = "Rewrite what torch-mlir, JAX and TOSA emit beside linalg";
  let description = [{
    Lowers TOSA with upstream's passes. Turns the scans, sorts, top-ks, scatters
    and attention of `tm_tensor`, and the sorts and scatters of `stablehlo`, into
    ops of `red` and linalg, and the control flow of `stablehlo` into `scf`. It
    knows those ops by their names, so it also runs in a host that links the real
    dialects. Any other op of a front end is an error, which names
    [the recipe](frameworks.md) to use. The pipelines start with this.
  }];
  let dependentDialects = LayoutDialects # [
    "::mlir::index::IndexDialect", "::mlir::ub::UBDialect"
  ];
}

def RedPrepare : Pass<"red-prepare", "::mlir::ModuleOp"> {
  let summary = "Make a front end's module one that the later passes can take";
  let description = [{
    Puts a `red.check` before each op whose dynamic extents may not fit each
    other. Makes types such as `ui8` and `si8` signless. In functions with
    tensors, turns branches between blocks into `scf` ops. Rewrites
    `linalg.softmax`, `tensor.gather`, `tensor.scatter` and `tensor.bitcast`,
    which upstream cannot lower. What is beyond the [limits](limits.md) is an
    error.
  }];
  let dependentDialects = LayoutDialects # ["::mlir::ub::UBDialect"];
}

def ConvertLinalgToRed : Pass<"convert-linalg-to-red"> {
  let summary = "Raise linalg's reductions to red.generic";
  let description = [{
    Recognizes `linalg.reduce`, reducing `linalg.generic` ops, `linalg.softmax` and
    pooling over a whole image, on tensors or memrefs. Start values, accumulator
    types, NaNs, signed zeros and ties keep the source's meaning. **The order of
    float additions and multiplications may change**, and nothing else. In the
    body of each linalg op, tensors of rank 0 become scalars, and an `scf.if` of
    plain arithmetic becomes a `select`.

    An op with the attribute `red.associative` or `red.commutative` is also raised
    if its body is a merge that no built-in kind computes, as `red.reduce_with` has
    one. If it cannot be, the pass warns.

    Matmuls, convolutions and sliding windows are raised only with `contractions`,
    which the pipelines set. Whatever is not recognized stays as it is.
    [Raising and fusion](linalg.md) lists the idioms.
  }];
  let options = [
    Option<"contractions", "contractions", "bool", "false",
           "Also raise matmuls, convolutions and sliding windows">,
    Option<"explain", "explain", "bool", "false",
           "Say in a remark why each reduction that stays was not raised">
  ];
  let dependentDialects = GeneralizeDialects;
}

def ConvertRedToLinalg : Pass<"convert-red-to-linalg"> {
  let summary = "Rewrite reductions on tensors as linalg ops";
  let description = [{
    For back ends that `red` lacks. Each op becomes a reducing `linalg.generic`
    and, if it has a last step such as a division, an elementwise one. Types,
    NaNs, ties and empty slices keep their meaning, and the run-time checks of
    `red.argreduce` become `cf.assert`. The order of addition is the back end's,
    so the promises of accuracy and of equal bits are up to it. A scan, a
    window, a group, a sort or a selection is an error.
  }];
  let dependentDialects = GeneralizeDialects;
}

def RedStripQuantizedTypes : Pass<"red-strip-quantized-types"> {
  let summary = "Replace each quantized type by its storage type";
  let description = [{
    Reductions, `quant.qcast` and `quant.dcast` first become arithmetic on the
    stored integers. Then the types change everywhere, in function signatures too.
    The pipelines run this early, so that views of quantized tensors fold.
  }];
  let dependentDialects = GeneralizeDialects;
}

def RedGeneralize : Pass<"red-generalize"> {
  let summary = "Rewrite the public ops as red.generic, reading views in place";
  let description = [{
    Turns the public ops into `red.generic`, and folds the views that feed it
    into its maps: `linalg.transpose`, `linalg.broadcast`, a `linalg.generic` that
    only moves elements, `tensor.extract_slice`, `tensor.expand_shape`,
    `tensor.collapse_shape`, `tensor.cast` and `linalg.unpack`; and also a
    `linalg.pack` of a result. Run it before bufferization, which would copy
    several of those.
  }];
  let dependentDialects = GeneralizeDialects;
}

def RedFuse : Pass<"red-fuse"> {
  let summary = "Fuse reductions with elementwise ops and with one another";
  let description = [{
    Elementwise producers go before the combiners of a `red.generic`, and
    elementwise consumers after them. Reductions of one input over the same axes
    become one op. Public ops are generalized first, and no op that is not fused
    changes. [Raising and fusion](linalg.md#fusion) has the rules.
  }];
  let dependentDialects = GeneralizeDialects;
}

def RedFuseMaps : Pass<"red-fuse-maps"> {
  let summary = "Turn the remaining elementwise ops into kernels";
  let description = [{
    Each elementwise op on tensors that `red-fuse` has left becomes a *map*: a
    `red.generic` that reduces nothing, and runs vectorized and threaded. A map
    takes in the elementwise ops and the other maps that feed it.
  }];
  let dependentDialects = GeneralizeDialects;
}

def RedFuseStages : Pass<"red-fuse-stages"> {
  let summary = "Fuse the reductions and maps of a softmax or a norm";
  let description = [{
    Merges reductions over the same slices that need one another's results, and
    the maps between and after them, into one *staged* `red.generic`. It reads
    its input from memory once, and allocates only its results.
    `convert-red-to-loops` and `convert-red-to-linalg` refuse such an op.
    [Raising and fusion](linalg.md#stages) has the rules.
  }];
  let options = [
    Option<"explain", "explain", "bool", "false",
           "Say in a remark why a kernel was not fused with one that feeds it">
  ];
  let dependentDialects = GeneralizeDialects;
}

def RedFuseContractions : Pass<"red-fuse-contractions"> {
  let summary = "Find the contractions among fused reductions, and their nests";
  let description = [{
    A reduction whose inputs are broadcast against each other, as those of all
    distances between two sets of points are, gets the form `contraction`. If only
    other reductions read the result of a contraction, they form a *nest* with it,
    which this pass brings into the shape that `red-tile-nests` needs.
    [Contractions](contractions.md#nested-reductions) has the rules.
  }];
  let dependentDialects = GeneralizeDialects;
}

def RedTileNests : Pass<"red-tile-nests"> {
  let summary = "Run a contraction and the reductions of its result band by band";
  let description = [{
    Puts each nest into a loop over *bands* of its rows. The contraction then
    stores the results of only one band at a time, which the reductions take while
    they are in the cache. No bit changes.
  }];
  let options = [
    Option<"bytes", "bytes", "int64_t", "::mlir::red::kCpuBandBytes",
           "About how much a band's results may take">,
    Option<"skipsMasked", "skip-masked", "bool", "false",
           "In an attention, leave out the last keys that the mask hides from a whole band. The host must be able to read the data">
  ];
  let dependentDialects = GeneralizeDialects;
}

def RedBufferize : Pass<"red-bufferize", "::mlir::ModuleOp"> {
  let summary = "Bufferize a whole module and free its temporaries";
  let description = [{
    Upstream's one-shot bufferization and ownership-based deallocation, with
    this contract at function boundaries: a tensor becomes a memref of identity
    layout, arguments are never written, and each result is a separate
    allocation that the caller frees. Memrefs that the module already had stay
    under its own management. Elementwise ops on tensors become linalg ops first.
  }];
  let dependentDialects = LayoutDialects # ["::mlir::func::FuncDialect"];
}

def RedMapMoves : Pass<"red-map-moves", "::mlir::ModuleOp"> {
  let summary = "Turn copies and fills of memrefs into kernels";
  let description = [{
    Bufferization leaves pads, concatenations and slices as copies and fills.
    Each of those becomes a map, unless it is too small to gain. A map or a
    contraction whose result is only copied writes the copy's target instead,
    and a fill leaves out the block that the next copy overwrites.
    [Raising and fusion](linalg.md#moving-data) has the rules.
  }];
  let dependentDialects = LayoutDialects;
}

def RedCanonicalizeLayout : Pass<"red-canonicalize-layout"> {
  let summary = "Bring each reduction to the normal form, red.strided";
  let description = [{
    Drops unit extents, orders the kept axes and the reduced axes by stride, and
    merges neighbours that are contiguous. What depends on dynamic extents or
    strides becomes a few `arith` ops that take the same steps at run time. No
    operand is copied.

    Reductions that are still on tensors are generalized and bufferized first.
    Other ops keep their tensors.
  }];
  let dependentDialects = LayoutDialects;
}

def RedTileCpu : Pass<"red-tile-cpu"> {
  let summary = "Attach a CPU schedule to each reduction";
  let description = [{
    Gives each `red.strided` a `#red.cpu_schedule`, with one version for a static
    layout and one for each case that a dynamic layout can turn out to be. A
    schedule that is already there stays, and its CPU takes the place of `native`.
    Earlier stages run first if needed.

    All options but `cpu` are for tests and tuning, and change no result.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "\"native\"",
           "An LLVM name of an x86-64 or AArch64 CPU, or native">,
    Option<"strategy", "strategy", "std::string", "",
           "Use this strategy on every layout that it can take">,
    Option<"vectorBits", "vector-bits", "int64_t", "0",
           "Vector width: 128, 256 or 512. By default the CPU's">,
    Option<"strip", "strip", "int64_t", "0",
           "The most results that a thread works on at once">,
    Option<"grain", "grain", "int64_t", "0",
           "The fewest bytes that are worth a task">,
    Option<"packs", "pack", "bool", "true",
           "Give short rows code for their very length">,
    TuningOption
  ];
  let dependentDialects = LayoutDialects;
}

def ConvertRedToVector : Pass<"convert-red-to-vector", "::mlir::ModuleOp"> {
  let summary = "Emit scf and vector code as the CPU schedules say";
  let description = [{
    Each reduction becomes a call to a core function that allocates nothing and
    returns a status. Its tasks are an `scf.parallel`. Earlier stages run first
    if needed, with their default options.
  }];
  let options = [
    Option<"threads", "threads", "int64_t", "0",
           "How many threads to use; 0 for all that the process may use. With "
           "1, the code needs no runtime library">
  ];
  let dependentDialects = ConversionDialects;
}

def ConvertRedToLoops : Pass<"convert-red-to-loops", "::mlir::ModuleOp"> {
  let summary = "Emit plain scalar loops";
  let description = [{
    The readable reference: the same combiners and calling convention as
    `convert-red-to-vector`, with no schedule, vector or thread. It keeps every
    numerical promise, but adds in an order of its own, so the last bits of a
    float sum can differ. Earlier stages run first if needed.
  }];
  let dependentDialects = ConversionDialects;
}

def RedTargetOpenCL : Pass<"red-target-opencl", "::mlir::ModuleOp"> {
  let summary = "Say that a module's kernels are for OpenCL devices with these limits";
  let description = [{
    Marks the module. `red-tile-gpu` and `convert-red-to-gpu` then keep to the
    limits, and assume neither warps nor fences between work-groups.
  }];
  let options = [
    Option<"groupSize", "group-size", "int64_t", "256",
           "The most work-items in a work-group: 32 or more">,
    Option<"localMemory", "local-memory", "int64_t", "32768",
           "The bytes of local memory: 32768 or more">,
    Option<"f64", "f64", "bool", "false", "Whether the devices have cl_khr_fp64">
  ];
}

def RedTileGpu : Pass<"red-tile-gpu"> {
  let summary = "Attach a GPU schedule to each reduction";
  let description = [{
    Gives each `red.strided` a `#red.gpu_schedule`. A static layout gets a version
    with wide loads, if its strides allow, and one for any alignment. A dynamic
    layout gets such a pair for each bucket of extents. A GPU schedule that is
    already there stays. Earlier stages run first if needed.

    The options are for tests and tuning, and change no result.
  }];
  let options = [
    Option<"maxLoadWidth", "max-load-width", "int64_t", "16",
           "The most elements in one load">,
    Option<"maxWarps", "max-warps", "int64_t", "8",
           "The most warps in a block: 1, 2, 4 or 8">,
    Option<"maxBlocks", "max-blocks", "int64_t", "2147483647",
           "The most blocks in a launch">,
    Option<"wideIndices", "wide-indices", "bool", "false",
           "Use 64-bit indices even where 32 bits are enough">,
    TuningOption
  ];
  let dependentDialects = LayoutDialects;
}

def ConvertRedToGpu : Pass<"convert-red-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Emit kernels in the gpu dialect as the GPU schedules say";
  let description = [{
    Each reduction becomes a call to a core function that picks a kernel, launches
    it, and returns a status. Nothing in the output is specific to NVIDIA.
    Earlier stages run first if needed.

    With `memory=host`, operands are copied to the device and back around each
    reduction. With `memory=device`, all buffers of the module are on the device:
    elementwise ops, fills and copies become kernels too, and any other access is
    an error. That needs a module that is wholly bufferized.
  }];
  let options = [
    Option<"memory", "memory", "std::string", "\"host\"",
           "Where the module's buffers are: host or device">
  ];
  let dependentDialects = ConversionDialects # ["::mlir::gpu::GPUDialect"];
}

def RedExplain : Pass<"red-explain", "::mlir::ModuleOp"> {
  let summary = "Say of each op its normal form, its strategy, and why";
  let description = [{
    Works on a copy of the module as the pipelines would, and makes a remark at
    each kernel, and at each op that stays scalar. The module stays as it is. An
    op that already has a schedule is explained by that.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"", "cpu or gpu">,
    Option<"cpu", "cpu", "std::string", "\"native\"",
           "An LLVM name of an x86-64 or AArch64 CPU, or native">,
    TuningOption
  ];
  let dependentDialects = ConversionDialects;
}

def RedExport : Pass<"red-export", "::mlir::ModuleOp"> {
  let summary = "Give each public function the entry points that a host calls (internal)";
  let description = [{
    The C API and `red-compile` run this once the reductions have become calls.
    A function gets an entry that writes its results where the host says, and a
    twin that only works out their extents and the workspace. Failures,
    allocations and parallel loops then go through the runtime's current call.
  }];
  let dependentDialects = ConversionDialects # ["::mlir::gpu::GPUDialect"];
}

def RedLowerGpuToNVVM : Pass<"red-lower-gpu-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Compile gpu modules, and turn gpu ops on the host into runtime calls";
  let description = [{
    Lowers each `gpu.module` to the NVVM dialect, and embeds it as PTX or a cubin.
    With `emulate`, that same NVVM code becomes host functions for
    `libred_emulator.so` instead. Launches, allocations and copies become calls
    into the runtime library.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "\"sm_80\"", "The GPU to compile for">,
    Option<"format", "format", "std::string", "\"ptx\"",
           "ptx, which the driver compiles for this or any later GPU, or cubin">,
    Option<"emulate", "emulate", "bool", "false", "Compile for the emulator">
  ];
  let dependentDialects = ConversionDialects # [
    "::mlir::gpu::GPUDialect", "::mlir::NVVM::NVVMDialect"
  ];
}

def RedLowerGpuToOpenCL : Pass<"red-lower-gpu-to-opencl", "::mlir::ModuleOp"> {
  let summary = "Print gpu modules as OpenCL C, and turn gpu ops on the host into runtime calls";
  let description = [{
    Embeds each `gpu.module` as OpenCL C 1.2. Shuffles go through local memory.
    Launches, allocations and copies become calls into the runtime library. The
    kernels must have been made after `red-target-opencl`.
  }];
  let dependentDialects = ConversionDialects # ["::mlir::gpu::GPUDialect"];
}

def RedLowerToLLVM : Pass<"red-lower-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lower a bufferized module without reductions to the LLVM dialect";
  let description = [{
    Runs upstream's conversions. Around them it hands the kernels' parallel
    loops to the runtime library, makes a failed allocation a reported error,
    and marks every function with the target CPU. An op that is left unlowered
    is an error.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "",
           "The target CPU. By default that of the kernels, or the one that "
           "compiles the LLVM IR">
  ];
  let dependentDialects = ConversionDialects;
}

#endif // RED_PASSES_TD

#include "red/Pipelines/Pipelines.h"

#include "red/Passes.h"

using namespace mlir;
using namespace mlir::red;

void red::addFusion(OpPassManager &passes, Raising raising, bool fuse,
                    Staging staging) {
  passes.addPass(createRedImport());
  passes.addPass(createRedPrepare());
  passes.addPass(createRedStripQuantizedTypes());
  if (raising != Raising::Off)
    passes.addPass(createConvertLinalgToRed({raising == Raising::All}));
  passes.addPass(fuse ? createRedFuse() : createRedGeneralize());
  if (fuse)
    passes.addPass(createRedFuseMaps());
  if (fuse && staging != Staging::Off)
    passes.addPass(createRedFuseStages({staging == Staging::Explained}));
  if (fuse)
    passes.addPass(createRedFuseContractions());
}

void red::addLayout(OpPassManager &passes, bool fuse, bool isForGpu,
                    bool mapsMoves) {
  if (fuse)
    passes.addPass(createRedTileNests(
        {isForGpu ? kGpuBandBytes : kCpuBandBytes, /*skipsMasked=*/!isForGpu}));
  passes.addPass(createRedBufferize());
  if (fuse && mapsMoves)
    passes.addPass(createRedMapMoves());
  passes.addPass(createRedCanonicalizeLayout());
}

void red::addNormalization(OpPassManager &passes, Raising raising, bool fuse,
                           Staging staging) {
  addFusion(passes, raising, fuse, staging);
  addLayout(passes, fuse, /*isForGpu=*/false);
}

void red::buildCpuPipeline(OpPassManager &passes,
                           const CpuPipelineOptions &options,
                           bool exportsFunctions) {
  RedTileCpuOptions tileOptions;
  tileOptions.tuning = options.front.tuning;
  if (!options.cpu.empty())
    tileOptions.cpu = options.cpu;
  addNormalization(passes, options.front.getRaising(), options.front.fuse,
                   Staging::On);
  passes.addPass(createRedTileCpu(tileOptions));
  passes.addPass(createConvertRedToVector({options.threads}));
  if (exportsFunctions)
    passes.addPass(createRedExport());
  passes.addPass(createRedLowerToLLVM({options.cpu}));
}

void red::buildLoopsPipeline(OpPassManager &passes) {
  addNormalization(passes, Raising::Off, /*fuse=*/false);
  passes.addPass(createConvertRedToLoops());
  passes.addPass(createRedLowerToLLVM());
}

/// Up to kernels in the `gpu` dialect.
static void addGpuKernels(OpPassManager &passes, const FrontOptions &front,
                          const std::string &memory, bool exportsFunctions) {
  addFusion(passes, front.getRaising(), front.fuse, Staging::On);
  // The host copies its own memory faster than a trip through the device would.
  addLayout(passes, front.fuse, /*isForGpu=*/true,
            /*mapsMoves=*/memory == "device");
  RedTileGpuOptions tileOptions;
  tileOptions.tuning = front.tuning;
  passes.addPass(createRedTileGpu(tileOptions));
  passes.addPass(createConvertRedToGpu({memory}));
  if (exportsFunctions)
    passes.addPass(createRedExport());
}

void red::buildNVVMPipeline(OpPassManager &passes,
                            const NVVMPipelineOptions &options,
                            bool exportsFunctions) {
  addGpuKernels(passes, options.front, options.memory, exportsFunctions);
  passes.addPass(
      createRedLowerGpuToNVVM({options.chip, options.format, options.emulate}));
  passes.addPass(createRedLowerToLLVM());
}

void red::buildOpenClPipeline(OpPassManager &passes,
                              const OpenClPipelineOptions &options,
                              bool exportsFunctions) {
  passes.addPass(createRedTargetOpenCL(
      {options.groupSize, options.localMemory, options.f64}));
  addGpuKernels(passes, options.front, options.memory, exportsFunctions);
  passes.addPass(createRedLowerGpuToOpenCL());
  passes.addPass(createRedLowerToLLVM());
}

#include "red/Schedule/Cpu/CpuTarget.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <unistd.h>

using namespace mlir;
using namespace mlir::red;
using Features = llvm::StringMap<bool>;

static std::optional<Features> getX86Features(StringRef name) {
  if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) == llvm::X86::CK_None)
    return std::nullopt;
  SmallVector<StringRef> names;
  llvm::X86::getFeaturesForCPU(name, names);
  Features features;
  for (StringRef feature : names) {
    features[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, true, features);
  }
  return features;
}

static void describeX86(CpuTarget &target, const Features &features) {
  target.isX86 = true;
  target.instructions.fusedMultiplyAdd = features.lookup("fma");
  target.instructions.halfConversion = features.lookup("f16c");
  if (features.lookup("avx512bw") && features.lookup("avx512vl")) {
    target.vectorBits = 512;
    target.vectorRegisters = 32;
    target.maskedLoadBits = 8;
    target.instructions.scaleByPowerOfTwo = true;
  } else if (features.lookup("avx2")) {
    target.vectorBits = 256;
    target.maskedLoadBits = 32;
  }
  target.instructions.byteSumLanes = target.vectorBits / 8;
  target.instructions.rangeFlags = true;
}

static void describeAArch64(CpuTarget &target) {
  target.vectorRegisters = 32;
  target.instructions.fusedMultiplyAdd = true;
  target.instructions.halfConversion = true;
  target.instructions.rangeFlags = true;
}

/// The sizes are clamped, because a virtual machine may report none, or that of
/// a cache which several cores share.
static void describeHostCaches([[maybe_unused]] CpuTarget &target) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  target.l1Bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL1_DCACHE_SIZE),
                                       target.l1Bytes, 64 << 10);
  target.l2Bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE),
                                       target.l2Bytes, 2 << 20);
#endif
}

std::optional<CpuTarget> CpuTarget::lookup(StringRef name, Location loc) {
  llvm::Triple host(llvm::sys::getProcessTriple());
  llvm::Triple triple = host;
  CpuTarget target;
  target.name = name.str();
  Features features;
  if (name == "native") {
    target.name = llvm::sys::getHostCPUName().str();
    features = llvm::sys::getHostCPUFeatures();
    describeHostCaches(target);
  } else if (std::optional<Features> x86 = getX86Features(name)) {
    triple.setArch(llvm::Triple::x86_64);
    features = *x86;
  } else if (llvm::AArch64::parseCpu(name)) {
    triple.setArch(llvm::Triple::aarch64);
    // LLVM derives the other features from the CPU's name.
    features["neon"] = true;
  } else {
    emitError(loc, "expected `native` or an x86-64 or AArch64 CPU such as "
                   "x86-64-v3 or neoverse-n1, found '")
        << name << "'";
    return std::nullopt;
  }

  if (triple.getArch() != host.getArch())
    target.triple = triple.str();
  if (triple.isX86())
    describeX86(target, features);
  else if (triple.isAArch64())
    describeAArch64(target);
  for (const auto &feature : features)
    target.features.push_back((feature.second ? "+" : "-") +
                              feature.first().str());
  llvm::sort(target.features);
  return target;
}

// What the schedules and conversions know about a CPU.

#ifndef RED_SCHEDULE_CPU_CPUTARGET_H
#define RED_SCHEDULE_CPU_CPUTARGET_H

#include "red/Combiner/Numerics.h"

#include <string>

namespace mlir::red {

/// The module attribute that names the CPU which its kernels were emitted for.
inline constexpr StringLiteral kCpuAttrName = "red.cpu";

struct CpuTarget {
  /// The CPU of that LLVM name, or this one for "native". Reports an unknown
  /// name at `loc`.
  static std::optional<CpuTarget> lookup(StringRef name, Location loc);

  std::string name;
  /// Empty if it is the host's.
  std::string triple;
  /// As "+avx2" or "-avx512f", sorted.
  SmallVector<std::string, 0> features;

  bool isX86 = false;
  int64_t vectorBits = 128;
  int64_t vectorRegisters = 16;
  /// The data caches of one core. The defaults are the smallest that are
  /// common. Only "native" replaces them, with what the system reports.
  int64_t l1Bytes = 32 << 10;
  int64_t l2Bytes = 512 << 10;
  /// The bits of the narrowest element for which the CPU has a masked load.
  unsigned maskedLoadBits = std::numeric_limits<unsigned>::max();
  Instructions instructions;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUTARGET_H

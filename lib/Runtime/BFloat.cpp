// LLVM calls this for `bf16` arithmetic outside the kernels, and the C runtime
// of GCC 12 and earlier lacks it.

#include <cmath>
#include <cstdint>
#include <cstring>

/// The result is in the low bits of a float register.
// NOLINTNEXTLINE(*-reserved-identifier,*-identifier-naming)
extern "C" float __truncsfbf2(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  bits = std::isnan(value) ? bits >> 16 | 0x40
                           : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  std::memcpy(&value, &bits, sizeof bits);
  return value;
}

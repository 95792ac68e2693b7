// Whether this CPU has the instructions that a library was built for. Only
// features that LLVM uses unasked are listed: a missing `sha` harms nothing.

#include "ActiveCall.h"

#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>

namespace {
enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

struct Feature {
  const char *name;
  unsigned leaf;
  unsigned subleaf;
  Register where;
  unsigned bit;
  /// The registers that the operating system must save, as bits of XCR0.
  unsigned state = 0;
};
} // namespace

static constexpr unsigned kAvx = 0x6;
static constexpr unsigned kAvx512 = 0xe6;
static constexpr unsigned kApx = 1U << 19;
static constexpr unsigned kExtended = 0x80000001;

static constexpr Feature kFeatures[] = {
    {"avx512f", 7, 0, Ebx, 16, kAvx512},
    {"avx512dq", 7, 0, Ebx, 17, kAvx512},
    {"avx512ifma", 7, 0, Ebx, 21, kAvx512},
    {"avx512cd", 7, 0, Ebx, 28, kAvx512},
    {"avx512bw", 7, 0, Ebx, 30, kAvx512},
    {"avx512vl", 7, 0, Ebx, 31, kAvx512},
    {"avx512vbmi", 7, 0, Ecx, 1, kAvx512},
    {"avx512vbmi2", 7, 0, Ecx, 6, kAvx512},
    {"avx512vnni", 7, 0, Ecx, 11, kAvx512},
    {"avx512bitalg", 7, 0, Ecx, 12, kAvx512},
    {"avx512vpopcntdq", 7, 0, Ecx, 14, kAvx512},
    {"avx512fp16", 7, 0, Edx, 23, kAvx512},
    {"avx512bf16", 7, 1, Eax, 5, kAvx512},
    {"avx10.1", 7, 1, Edx, 19, kAvx512},
    // Bit 1 of the version number.
    {"avx10.2", 0x24, 0, Ebx, 1, kAvx512},
    {"avx", 1, 0, Ecx, 28, kAvx},
    {"avx2", 7, 0, Ebx, 5, kAvx},
    {"fma", 1, 0, Ecx, 12, kAvx},
    {"f16c", 1, 0, Ecx, 29, kAvx},
    {"avxvnni", 7, 1, Eax, 4, kAvx},
    {"avxifma", 7, 1, Eax, 23, kAvx},
    {"avxvnniint8", 7, 1, Edx, 4, kAvx},
    {"avxneconvert", 7, 1, Edx, 5, kAvx},
    {"avxvnniint16", 7, 1, Edx, 10, kAvx},
    {"xop", kExtended, 0, Ecx, 11, kAvx},
    {"fma4", kExtended, 0, Ecx, 16, kAvx},
    {"egpr", 7, 1, Edx, 21, kApx},
    {"sse3", 1, 0, Ecx, 0},
    {"ssse3", 1, 0, Ecx, 9},
    {"sse4.1", 1, 0, Ecx, 19},
    {"sse4.2", 1, 0, Ecx, 20},
    {"movbe", 1, 0, Ecx, 22},
    {"popcnt", 1, 0, Ecx, 23},
    {"bmi", 7, 0, Ebx, 3},
    {"bmi2", 7, 0, Ebx, 8},
    {"gfni", 7, 0, Ecx, 8},
    {"lzcnt", kExtended, 0, Ecx, 5},
    {"sse4a", kExtended, 0, Ecx, 6},
    {"tbm", kExtended, 0, Ecx, 21},
};

static bool isPresent(const Feature &feature) {
  auto read = [](unsigned leaf, unsigned subleaf, Register where) {
    unsigned words[4] = {};
    __get_cpuid_count(leaf, subleaf, words + Eax, words + Ebx, words + Ecx,
                      words + Edx);
    return words[where];
  };
  unsigned saved = 0;
  if (read(1, 0, Ecx) & bit_OSXSAVE)
    __asm__("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return (read(feature.leaf, feature.subleaf, feature.where) >> feature.bit &
          1) &&
         (saved & feature.state) == feature.state;
}
#else
#include <sys/auxv.h>

namespace {
struct Feature {
  const char *name;
  unsigned long entry;
  unsigned bit;
};
} // namespace

// Linux's HWCAP bits for AArch64.
static constexpr Feature kFeatures[] = {
    {"fullfp16", AT_HWCAP, 10},  {"rdm", AT_HWCAP, 12},
    {"complxnum", AT_HWCAP, 14}, {"sha3", AT_HWCAP, 17},
    {"dotprod", AT_HWCAP, 20},   {"sve", AT_HWCAP, 22},
    {"fp16fml", AT_HWCAP, 23},   {"sve2", AT_HWCAP2, 1},
    {"i8mm", AT_HWCAP2, 13},     {"bf16", AT_HWCAP2, 14},
};

static bool isPresent(const Feature &feature) {
  return getauxval(feature.entry) >> feature.bit & 1;
}
#endif

int32_t redCheckCpu(const char *cpu, const char *const *features) {
  for (const Feature &feature : kFeatures)
    for (const char *const *name = features; *name; ++name)
      if (std::strcmp(*name, feature.name) == 0 && !isPresent(feature))
        return red::reportFailure(
            RedUnsupportedCpu,
            "this library was built for %s and needs %s, which this CPU lacks",
            cpu, feature.name);
  return RedSuccess;
}

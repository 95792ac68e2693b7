// The CPU time that a Linux control group allows.

#ifndef RED_LIB_RUNTIME_CGROUPQUOTA_H
#define RED_LIB_RUNTIME_CGROUPQUOTA_H

#include <cstdint>
#include <optional>
#include <string>

namespace red {

/// The tightest quota on this process's cgroup or one above it, in CPUs,
/// rounded up. `root` is put before /proc and /sys.
std::optional<int64_t> readCgroupQuota(const std::string &root = "");

} // namespace red

#endif // RED_LIB_RUNTIME_CGROUPQUOTA_H

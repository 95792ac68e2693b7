#include "CgroupQuota.h"

#include <algorithm>
#include <fstream>

/// The quota in one cgroup's folder. Version 2 has "QUOTA PERIOD" in one file
/// and "max" for none; version 1 has two files and -1.
static std::optional<int64_t> readFolder(const std::string &folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return (quota - 1) / period + 1;
}

std::optional<int64_t> red::readCgroupQuota(const std::string &root) {
  std::optional<int64_t> tightest;
  std::ifstream memberships(root + "/proc/self/cgroup");
  // Each line is "NUMBER:CONTROLLERS:PATH". Version 2 names no controller.
  for (std::string line; std::getline(memberships, line);) {
    size_t first = line.find(':');
    size_t second = line.find(':', first + 1);
    if (second == std::string::npos)
      continue;
    std::string controllers = line.substr(first + 1, second - first - 1);
    bool isVersion1 =
        ("," + controllers + ",").find(",cpu,") != std::string::npos;
    if (!isVersion1 && !controllers.empty())
      continue;
    std::string mount =
        root + (isVersion1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup");
    // In a container the mount may be this very group, so go up to its root.
    for (std::string path = line.substr(second + 1);;) {
      if (std::optional<int64_t> quota = readFolder(mount + path))
        tightest = std::min(*quota, tightest.value_or(*quota));
      size_t slash = path.rfind('/');
      if (slash == std::string::npos)
        break;
      path.resize(slash);
    }
  }
  return tightest;
}

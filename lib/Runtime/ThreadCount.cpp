#include "ActiveCall.h"
#include "CgroupQuota.h"
#include "ProcessCpus.h"
#include "red/Runtime/Runtime.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <thread>

static constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

static constexpr int64_t kMostThreads = 4096;

static int64_t countUsableCpus() {
  int64_t cpus = std::max(1U, std::thread::hardware_concurrency());
  if (std::optional<cpu_set_t> allowed = red::findProcessCpus())
    cpus = CPU_COUNT(&*allowed);
  return std::min(cpus, red::readCgroupQuota().value_or(kUnlimited));
}

static int64_t readCap() {
  const char *text = std::getenv("RED_NUM_THREADS");
  if (!text || !*text)
    return kUnlimited;
  char *end = nullptr;
  int64_t cap = std::strtoll(text, &end, 10);
  if (*end == '\0' && cap >= 1)
    return cap;
  std::fprintf(stderr,
               "red: warning: ignoring RED_NUM_THREADS: expected a positive "
               "integer, found '%s'\n",
               text);
  return kUnlimited;
}

int64_t redGetThreadCount(int64_t requested) {
  static const int64_t usable = countUsableCpus();
  static const int64_t cap = readCap();
  int64_t allowed = red::ActiveCall::getOptions().threads;
  if (allowed > 0)
    requested = std::min(requested > 0 ? requested : kMostThreads, allowed);
  return std::min(requested > 0 ? requested : usable, cap);
}

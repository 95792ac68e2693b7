// Prints the quota under the root folder that it is given.

#include "Runtime/CgroupQuota.h"

#include <cstdio>

int main(int argc, char **argv) {
  std::optional<int64_t> quota = red::readCgroupQuota(argc > 1 ? argv[1] : "");
  std::printf("quota %s\n", quota ? std::to_string(*quota).c_str() : "none");
}

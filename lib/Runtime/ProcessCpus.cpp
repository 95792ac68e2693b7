// Linux keeps an affinity for each thread and none for a process. With
// OMP_PROC_BIND, OpenMP pins the main thread to one place as it loads, and then
// only OpenMP's list of places tells what the process started with.

#include "ProcessCpus.h"

#include <cstring>
#include <string>
#include <vector>

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

/// Python's packages each bring a copy, under names like libgomp-a34b3233.so.1.
static std::vector<std::string> listOpenMpLibraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info *library, size_t, void *found) {
        for (const char *name : {"/libgomp", "/libomp", "/libiomp"})
          if (std::strstr(library->dlpi_name, name))
            static_cast<std::vector<std::string> *>(found)->emplace_back(
                library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

static void addOpenMpPlaces(void *library, cpu_set_t &cpus) {
  auto getBinding =
      reinterpret_cast<int (*)()>(dlsym(library, "omp_get_proc_bind"));
  auto countPlaces =
      reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  auto countCpus =
      reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  auto listCpus = reinterpret_cast<void (*)(int, int *)>(
      dlsym(library, "omp_get_place_proc_ids"));
  if (!getBinding || !countPlaces || !countCpus || !listCpus || !getBinding())
    return;
  for (int place = 0; place < countPlaces(); ++place) {
    std::vector<int> numbers(countCpus(place));
    listCpus(place, numbers.data());
    for (int number : numbers)
      CPU_SET(number, &cpus);
  }
}

std::optional<cpu_set_t> red::findProcessCpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
    return std::nullopt;
  if (cpu_set_t main; sched_getaffinity(getpid(), sizeof main, &main) == 0)
    CPU_OR(&cpus, &cpus, &main);
  // Asking may start an OpenMP that the host has only loaded.
  if (CPU_COUNT(&cpus) >= sysconf(_SC_NPROCESSORS_ONLN))
    return cpus;
  for (const std::string &path : listOpenMpLibraries())
    if (void *library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      addOpenMpPlaces(library, cpus);
      dlclose(library);
    }
  return cpus;
}

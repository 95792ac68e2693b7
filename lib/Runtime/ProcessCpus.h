// The CPUs of the process, which may be more than those of the calling thread.

#ifndef RED_LIB_RUNTIME_PROCESSCPUS_H
#define RED_LIB_RUNTIME_PROCESSCPUS_H

#include <optional>

#include <sched.h>

namespace red {

/// Those of the main thread and of this one, and those over which OpenMP has
/// spread its threads. None if the system has more CPUs than a set holds.
std::optional<cpu_set_t> findProcessCpus();

} // namespace red

#endif // RED_LIB_RUNTIME_PROCESSCPUS_H

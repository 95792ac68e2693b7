// The first call of a GPU's driver that fails leaves its status and its cause
// with the thread; see red/Runtime/Gpu.h.

#ifndef RED_LIB_RUNTIME_DEVICEFAILURE_H
#define RED_LIB_RUNTIME_DEVICEFAILURE_H

#include "red/Runtime/Types.h"

#include <string>

namespace red {

/// Gives false.
bool failOnDevice(RedStatus status, std::string cause);
bool hasFailedOnDevice();

} // namespace red

#endif // RED_LIB_RUNTIME_DEVICEFAILURE_H

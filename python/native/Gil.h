// Calls during which another thread may have the GIL.

#ifndef RED_PYTHON_NATIVE_GIL_H
#define RED_PYTHON_NATIVE_GIL_H

#include "Arrays.h"

#include <unistd.h>

namespace red::python {

/// Calls a function of Python's C API that may take the GIL. Once Python is
/// exiting, such a function ends a daemon thread by unwinding its stack, which
/// C++ frames do not survive. So the thread stays here for good, as it does
/// from Python 3.14 on.
template <typename Call> auto callOrStay(Call call) {
  try {
    return call();
  } catch (...) {
    while (true)
      pause();
  }
}

/// Releases the GIL for `call`, which uses red's C API, and raises the error
/// that it gives, if any.
template <typename Call> void callWithoutGil(Call call) {
  struct Release {
    ~Release() {
      callOrStay([&] { PyEval_RestoreThread(state); });
    }
    PyThreadState *state = PyEval_SaveThread();
  };
  raiseIf([&] {
    Release release;
    return call();
  }());
}

} // namespace red::python

#endif // RED_PYTHON_NATIVE_GIL_H

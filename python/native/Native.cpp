// `red._native`: the C API for Python. See _native.pyi.

#define RED_IMPORTS_NUMPY
#include "Arrays.h"

#include "CAPI/Kinds.h"
#include "Driver/CompilerLock.h"
#include "Runtime/FloatMode.h"

#include <atomic>
#include <optional>

using namespace red;
using namespace red::python;

static std::atomic<int64_t> threads;
/// Set on a thread of an engine that has a task on each core already.
static thread_local bool worksAlone = false;
static PyObject *compileError;

CallOptions::CallOptions(uintptr_t stream)
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    : context{nullptr, reinterpret_cast<void *>(stream)},
      call{&context, worksAlone ? 1 : threads.load(), nullptr, 0} {}

static PyObject *getExceptionType(int32_t status) {
  switch (status) {
  case RedCompileError:
    return compileError;
  case RedOutOfMemory:
    return PyExc_MemoryError;
  case RedEmptySlice:
  case RedPositionOverflow:
  case RedTooFewElements:
  case RedBadOperand:
  case RedBadOffsets:
  case RedTooManyLabels:
  case RedBadRank:
    return PyExc_ValueError;
  case RedBadLabel:
    return PyExc_IndexError;
  default:
    return PyExc_RuntimeError;
  }
}

void python::raiseIf(RedError *error) {
  if (!error)
    return;
  // A diagnostic quotes its source, which may not be UTF-8.
  PyErr_Format(getExceptionType(redErrorGetStatus(error)), "%s",
               redErrorGetMessage(error));
  redErrorDestroy(error);
  throw nb::python_error();
}

static void defineFloatMode(nb::module_ &module) {
  struct Scope {
    std::optional<DefaultFloatMode> mode;
  };
  nb::class_<Scope>(module, "DefaultFloatMode")
      .def(nb::init<>())
      .def("__enter__", [](Scope &self) { self.mode.emplace(); })
      .def("__exit__",
           [](Scope &self, const nb::args &) { self.mode.reset(); });
}

static nb::list describeTypes() {
  nb::list types;
  for (int32_t number = 1; number <= red_abi::kLastType; ++number) {
    red_abi::ElementType type = red_abi::describeType(number);
    types.append(nb::make_tuple(type.mlirName, type.numpyName, type.bytes,
                                static_cast<int>(type.dlpackCode)));
  }
  return types;
}

NB_MODULE(_native, module) { // NOLINT
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
  // A daemon thread may be compiling when Python exits.
  Py_AtExit(redPrepareForExit);
  // Kernels stay cached until the process ends.
  nb::set_leak_warnings(false);
  compileError = PyErr_NewExceptionWithDoc(
      "red.CompileError", "The source or the options did not compile.",
      PyExc_ValueError, nullptr);
  module.attr("CompileError") = nb::handle(compileError);
  module.attr("version") = redGetVersion();
  module.def("describe_kinds", redDescribeKinds);
  module.def("describe_types", describeTypes);
  module.def("set_threads", [](int64_t count) { threads = count; });
  module.def("get_threads", [] { return threads.load(); });
  module.def("set_works_alone", [](bool is) { worksAlone = is; });
  defineFloatMode(module);
  defineJit(module);
  defineHostCall(module);
  defineCachedTensors(module);
  defineFusedCall(module);
  defineRecording(module);
  defineXla(module);
  defineDeviceCall(module);
  defineResults(module);
  defineProgram(module);
  defineDlpack(module);
}

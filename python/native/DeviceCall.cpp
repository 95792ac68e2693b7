// A call of a reducer or a JIT function on a GPU, bound to all but the
// addresses of its arrays. Making it again costs little more than the launch.

#include "Jit.h"

#include "CAPI/ForPython.h"
#include "Gil.h"
#include "red/Runtime/Gpu.h"

#include <dlfcn.h>
#include <nanobind/stl/optional.h>

using namespace red;
using namespace red::python;

namespace {
class DeviceCall {
public:
  /// `runtime` is the handle of the library that `code` runs with. `device`
  /// is that of CUDA.
  DeviceCall(nb::object code, uint64_t axes, const nb::list &arguments,
             const nb::list &results, nb::handle runtime,
             std::optional<int32_t> device)
      : code(std::move(code)), axes(axes), arguments(arguments),
        results(results), device(device) {
    void *library = PyLong_AsVoidPtr(runtime.ptr());
    enter =
        reinterpret_cast<decltype(enter)>(dlsym(library, "redGpuEnterDevice"));
    leave =
        reinterpret_cast<decltype(leave)>(dlsym(library, "redGpuLeaveDevice"));
    if (nb::isinstance<Jit>(this->code))
      jit = nb::cast<const Jit &>(this->code).get();
    else
      reducer = nb::cast<const Reducer &>(this->code).get();
  }

  int64_t measure() {
    int64_t bytes = 0;
    callWithoutGil([&] {
      return jit ? redJitMeasure(jit, arguments.data(), arguments.size(),
                                 results.data(), results.size(), &bytes)
                 : redReducerMeasure(reducer, axes, arguments.data(),
                                     arguments.size(), results.data(),
                                     results.size(), &bytes);
    });
    return bytes;
  }

  /// `addresses` are those of the arguments, the results and the workspace.
  void run(uintptr_t stream, int64_t workspaceBytes,
           const nb::list &addresses) {
    // Copies, since other threads may make this call at the same time.
    std::vector<RedArray> arrays;
    arrays.reserve(arguments.size() + results.size());
    for (Operands *side : {&arguments, &results})
      arrays.insert(arrays.end(), side->data(), side->data() + side->size());
    for (size_t i = 0; i < arrays.size(); ++i)
      arrays[i].data = PyLong_AsVoidPtr(addresses[i].ptr());
    CallOptions options(stream);
    if (workspaceBytes > 0) {
      options.call.workspace = PyLong_AsVoidPtr(addresses[arrays.size()].ptr());
      options.call.workspaceBytes = workspaceBytes;
    }
    const RedArray *in = arrays.data();
    const RedArray *out = in + arguments.size();
    callWithoutGil([&] {
      void *previous = device ? enter(*device) : nullptr;
      RedError *error =
          jit ? redJitCall(jit, in, arguments.size(), out, results.size(),
                           &options.call)
              : redReducerApply(reducer, axes, in, arguments.size(), out,
                                results.size(), &options.call);
      if (device)
        leave(previous);
      return error;
    });
  }

private:
  nb::object code;
  /// One of these is that of `code`.
  RedJit *jit = nullptr;
  RedReducer *reducer = nullptr;
  uint64_t axes;
  Operands arguments;
  Operands results;
  std::optional<int32_t> device;
  decltype(&redGpuEnterDevice) enter;
  decltype(&redGpuLeaveDevice) leave;
};
} // namespace

void python::defineDeviceCall(nb::module_ &module) {
  nb::class_<DeviceCall>(module, "DeviceCall")
      .def(nb::init<nb::object, uint64_t, const nb::list &, const nb::list &,
                    nb::handle, std::optional<int32_t>>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("measure", &DeviceCall::measure)
      .def("run", &DeviceCall::run);
}

// The RedReducer and RedJit that Python owns.

#ifndef RED_PYTHON_NATIVE_JIT_H
#define RED_PYTHON_NATIVE_JIT_H

#include "Arrays.h"
#include "red-c/Jit.h"

#include <memory>
#include <string>

namespace red::python {

/// A call on fewer elements keeps the GIL, since getting it back could take far
/// longer than the call.
inline constexpr int64_t kFewestElementsWithoutGil = 1 << 15;

/// For a new reference from Python's C API, which is null after an error.
inline nb::object stealOrThrow(PyObject *result) {
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

/// Adds `body` to `module` as a function of positional arguments. nanobind's
/// own dispatch would cost as much as a tiny reduction.
template <nb::object (*Body)(PyObject *const *, Py_ssize_t)>
void defineFastFunction(nb::module_ &module, const char *name) {
  using Function = PyObject *(*)(PyObject *, PyObject *const *, Py_ssize_t);
  Function call = [](PyObject *, PyObject *const *given,
                     Py_ssize_t count) -> PyObject * {
    try {
      return Body(given, count).release().ptr();
    } catch (nb::python_error &error) {
      error.restore();
      return nullptr;
    } catch (const nb::builtin_exception &error) {
      return PyErr_Format(PyExc_TypeError, "%s", error.what());
    } catch (const std::bad_alloc &) {
      return PyErr_NoMemory();
    }
  };
  static PyMethodDef method{
      name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
      METH_FASTCALL, nullptr};
  module.attr(name) = nb::steal(PyCFunction_New(&method, nullptr));
}

class Reducer {
public:
  Reducer(const std::string &source, const std::string &target,
          const std::string &options, const nb::bytes &cacheFolder);

  RedReducer *get() const { return reducer.get(); }

private:
  std::unique_ptr<RedReducer, void (*)(RedReducer *)> reducer{
      nullptr, redReducerDestroy};
};

class Jit {
public:
  Jit(const std::string &source, const std::string &target,
      const std::string &options, const nb::bytes &cacheFolder);

  RedJit *get() const { return jit.get(); }

private:
  std::unique_ptr<RedJit, void (*)(RedJit *)> jit{nullptr, redJitDestroy};
};

} // namespace red::python

#endif // RED_PYTHON_NATIVE_JIT_H

// The whole of a call of a JIT function on NumPy arrays, such as a sort or a
// gradient, whose like has been made before. For anything unusual or wrong it
// gives None, and Python's code takes over.

#include "Jit.h"

#include "Gil.h"
#include "Runtime/FloatMode.h"

using namespace red;
using namespace red::python;

/// Of arguments, and of results.
static constexpr Py_ssize_t kMostArrays = 4;

/// Only the equality of these types is sure to be cheap, and to mean that two
/// options do the same.
static bool isPlainOption(PyObject *option) {
  return option == Py_None || PyBool_Check(option) ||
         PyLong_CheckExact(option) || PyFloat_CheckExact(option) ||
         PyUnicode_CheckExact(option);
}

/// The options, their types, since 1 equals True, and the dtype and rank of
/// each array. Null unless all are plain.
static nb::object createKey(nb::handle options, const nb::object *arrays,
                            Py_ssize_t count) {
  Py_ssize_t numOptions = PyTuple_Size(options.ptr());
  nb::object key = nb::steal(PyTuple_New(2 * (numOptions + count)));
  if (!key.is_valid())
    throw nb::python_error();
  Py_ssize_t size = 0;
  auto append = [&](void *item) {
    PyTuple_SetItem(key.ptr(), size++,
                    Py_NewRef(static_cast<PyObject *>(item)));
  };
  for (nb::handle option : nb::borrow<nb::tuple>(options)) {
    // A tuple of axes is as plain as its integers.
    if (PyTuple_CheckExact(option.ptr())) {
      for (nb::handle axis : nb::borrow<nb::tuple>(option))
        if (!PyLong_CheckExact(axis.ptr()))
          return {};
    } else if (!isPlainOption(option.ptr())) {
      return {};
    }
    append(option.ptr());
    append(Py_TYPE(option.ptr()));
  }
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!isPlainArray(arrays[i]))
      return {};
    append(PyArray_DESCR(asArray(arrays[i])));
    append(nb::int_(PyArray_NDIM(asArray(arrays[i]))).ptr());
  }
  return key;
}

/// A scalar beside the array `first` becomes one too. Python's floats have no
/// type of their own, and take that of `first`.
static nb::object toArray(PyObject *given, nb::handle first) {
  bool isUntyped = PyFloat_CheckExact(given);
  if (!isPlainArray(first) || !(isUntyped || PyArray_IsScalar(given, Generic)))
    return nb::borrow(given);
  DefaultFloatMode floatMode;
  PyArray_Descr *dtype = isUntyped ? PyArray_DESCR(asArray(first)) : nullptr;
  Py_XINCREF(reinterpret_cast<PyObject *>(dtype));
  nb::object array = nb::steal(callOrStay(
      [&] { return PyArray_FromAny(given, dtype, 0, 0, 0, nullptr); }));
  if (!array.is_valid())
    throw nb::python_error();
  return array;
}

namespace {
/// A tuple of options, and then the arguments of the JIT function.
struct Request {
  Request(PyObject *const *given, Py_ssize_t size) : count(size - 1) {
    if (count < 1 || count > kMostArrays || !PyTuple_Check(given[0]))
      throw nb::type_error("expected a tuple of options, and a few arrays");
    for (Py_ssize_t i = 0; i < count; ++i)
      arrays[i] = toArray(given[i + 1], given[1]);
    key = createKey(given[0], arrays, count);
  }

  Py_ssize_t count;
  nb::object arrays[kMostArrays];
  nb::object key;
};
} // namespace

static nb::object run(const Request &request, RedJit *jit, nb::handle dtypes) {
  Py_ssize_t numResults = std::min(PyTuple_Size(dtypes.ptr()), kMostArrays);
  Geometry geometries[2 * kMostArrays];
  RedArray arguments[kMostArrays];
  RedArray results[kMostArrays];
  for (Py_ssize_t i = 0; i < request.count; ++i)
    arguments[i] = describe(asArray(request.arrays[i]), geometries[i]);
  for (Py_ssize_t i = 0; i < numResults; ++i)
    results[i] = {nullptr, 0, 0, geometries[kMostArrays + i].shape, nullptr};
  bool isLarge =
      PyArray_SIZE(asArray(request.arrays[0])) >= kFewestElementsWithoutGil;
  auto invoke = [&](auto call) {
    isLarge ? callWithoutGil(call) : raiseIf(call());
  };

  bool isRefused = false;
  invoke([&] {
    RedError *error =
        redJitPlan(jit, arguments, request.count, results, numResults);
    isRefused = error != nullptr;
    redErrorDestroy(error);
    return nullptr;
  });
  if (isRefused)
    return nb::none();
  nb::object outputs = nb::steal(PyTuple_New(numResults));
  if (!outputs.is_valid())
    throw nb::python_error();
  for (Py_ssize_t i = 0; i < numResults; ++i) {
    nb::object output = createResult(
        results[i].rank, results[i].shape,
        reinterpret_cast<PyArray_Descr *>(PyTuple_GetItem(dtypes.ptr(), i)));
    results[i].data = PyArray_DATA(asArray(output));
    PyTuple_SetItem(outputs.ptr(), i, output.release().ptr());
  }
  CallOptions options;
  invoke([&] {
    return redJitCall(jit, arguments, request.count, results, numResults,
                      &options.call);
  });
  return outputs;
}

static nb::object tryCached(PyObject *const *given, Py_ssize_t count) {
  if (count < 1 || !PyDict_Check(given[0]))
    throw nb::type_error("expected a dict");
  Request request(given + 1, count - 1);
  nb::object found;
  if (request.key.is_valid())
    found = nb::borrow(callOrStay(
        [&] { return PyDict_GetItem(given[0], request.key.ptr()); }));
  if (!found.is_valid())
    return nb::none();
  return run(request, nb::inst_ptr<Jit>(PyTuple_GetItem(found.ptr(), 0))->get(),
             PyTuple_GetItem(found.ptr(), 1));
}

static nb::object getKey(PyObject *const *given, Py_ssize_t count) {
  nb::object key = Request(given, count).key;
  return key.is_valid() ? key : nb::none();
}

static nb::object getOptionsKey(PyObject *const *given, Py_ssize_t count) {
  if (count != 1 || !PyTuple_Check(given[0]))
    throw nb::type_error("expected a tuple of options");
  nb::object key = createKey(given[0], nullptr, 0);
  return key.is_valid() ? key : nb::none();
}

void python::defineCachedFunction(nb::module_ &module) {
  defineFastFunction<getOptionsKey>(module, "get_options_key");
  defineFastFunction<tryCached>(module, "try_cached_function");
  defineFastFunction<getKey>(module, "get_function_key");
}

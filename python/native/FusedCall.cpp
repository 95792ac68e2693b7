// The parts of a repeated call of `red.fuse` that would be too slow in Python.
// See _native.pyi.

#include "Description.h"

#include "Gil.h"
#include "Runtime/FloatMode.h"

#include <cstring>

using namespace red;
using namespace red::python;

static nb::object describeValues(PyObject *const *given, Py_ssize_t count) {
  Description description;
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!PyTuple_Check(given[i]))
      throw nb::type_error("expected tuples");
    if (!description.addItems(given[i], [&](PyObject *each) {
          return description.addArgument(each);
        }))
      return nb::none();
  }
  return description.finish();
}

static bool hasSameBytes(PyArrayObject *array, PyArrayObject *copy) {
  return PyArray_IS_C_CONTIGUOUS(array) && PyArray_SAMESHAPE(array, copy) &&
         PyArray_DESCR(array) == PyArray_DESCR(copy) &&
         std::memcmp(PyArray_DATA(array), PyArray_DATA(copy),
                     PyArray_NBYTES(copy)) == 0;
}

static bool holds(PyObject *guard) {
  PyObject *owner = PyTuple_GetItem(guard, 0);
  PyObject *name = PyTuple_GetItem(guard, 1);
  PyObject *expected =
      PyTuple_Size(guard) > 2 ? PyTuple_GetItem(guard, 2) : nullptr;
  if (PyArray_CheckExact(owner))
    return hasSameBytes(asArray(owner), asArray(expected));
  if (PyDict_CheckExact(owner))
    return name == Py_None ? PyDict_Size(owner) == PyLong_AsSsize_t(expected)
                           : PyDict_GetItem(owner, name) == expected;
  nb::object found = nb::steal(PyObject_GetAttr(owner, name));
  if (!found.is_valid())
    PyErr_Clear();
  return found.ptr() == expected;
}

static nb::object checkGuards(PyObject *const *given, Py_ssize_t count) {
  if (count != 1 || !PyTuple_Check(given[0]))
    throw nb::type_error("expected a tuple of guards");
  for (nb::handle guard : nb::borrow<nb::tuple>(given[0]))
    if (!holds(guard.ptr()))
      return nb::bool_(false);
  return nb::bool_(true);
}

static nb::object packNumber(PyObject *const *given, Py_ssize_t count) {
  if (count != 2 || !PyArray_DescrCheck(given[0]))
    throw nb::type_error("expected a dtype and a number");
  auto *dtype = reinterpret_cast<PyArray_Descr *>(given[0]);
  nb::object array = createResult(0, nullptr, dtype);
  DefaultFloatMode floatMode;
  if (callOrStay([&] {
        return PyArray_Pack(dtype, PyArray_DATA(asArray(array)), given[1]);
      }) != 0)
    throw nb::python_error();
  return array;
}

static nb::object setWriteable(PyObject *const *given, Py_ssize_t count) {
  if (count != 2 || !PyArray_Check(given[0]))
    throw nb::type_error("expected an array and a bool");
  PyArrayObject *array = asArray(given[0]);
  bool wasWriteable = PyArray_ISWRITEABLE(array);
  if (given[1] == Py_True)
    PyArray_ENABLEFLAGS(array, NPY_ARRAY_WRITEABLE);
  else
    PyArray_CLEARFLAGS(array, NPY_ARRAY_WRITEABLE);
  return nb::bool_(wasWriteable);
}

void python::defineFusedCall(nb::module_ &module) {
  defineFastFunction<describeValues>(module, "describe_values");
  defineFastFunction<checkGuards>(module, "check_guards");
  defineFastFunction<packNumber>(module, "pack_number");
  defineFastFunction<setWriteable>(module, "set_writeable");
}

// The keys of the caches of calls.

#ifndef RED_PYTHON_NATIVE_DESCRIPTION_H
#define RED_PYTHON_NATIVE_DESCRIPTION_H

#include "Jit.h"

#include <algorithm>
#include <cstring>

namespace red::python {

/// Describes Python values as bytes, which a dict finds sooner than a tuple,
/// and which tell 1 from 1.0 and from True. A method fails for a value that is
/// mutable or of an unknown type.
class Description {
public:
  /// For an object that is never freed, so that no other gets its address.
  bool addIdentity(const void *object) {
    return append(reinterpret_cast<uintptr_t>(object));
  }

  /// Adds all that a function can learn of `value`, but for the elements and
  /// the strides of an array.
  bool addArgument(PyObject *value) {
    if (!PyArray_CheckExact(value))
      return addValue(value, /*isOption=*/false);
    return addArray(asArray(value), [](npy_intp extent) { return extent; });
  }

  /// Adds all that the text of an op's program can depend on: the type of a
  /// number, and the type and rank of an array, with which extents are 0 or 1.
  bool addOperand(PyObject *value) {
    if (PyArray_CheckExact(value))
      return addArray(asArray(value), [](npy_intp extent) {
        return static_cast<char>(std::min<npy_intp>(extent, 2));
      });
    if (value == Py_None || PyBool_Check(value))
      return addConstant(value);
    return (PyFloat_CheckExact(value) || PyLong_CheckExact(value) ||
            PyArray_CheckAnyScalarExact(value)) &&
           append('N') && addIdentity(Py_TYPE(value));
  }

  /// An option of an op may also be a named tuple, a list, or any library's
  /// dtype.
  bool addValue(PyObject *value, bool isOption, int depth = 0) {
    if (value == Py_None || PyBool_Check(value))
      return addConstant(value);
    if (int overflow = 0; PyLong_CheckExact(value))
      return append('i') &&
             append(PyLong_AsLongAndOverflow(value, &overflow)) && !overflow;
    // NumPy's usual integer skips the slower tests for its other scalars.
    if (long number = 0; Py_TYPE(value) == &PyLongArrType_Type) {
      PyArray_ScalarAsCtype(value, &number);
      return append('l') && append(number);
    }
    if (PyFloat_CheckExact(value))
      return append('f') && append(PyFloat_AsDouble(value));
    if (PyUnicode_CheckExact(value))
      return addText(value);
    if (PyTuple_CheckExact(value) || (isOption && PyTuple_Check(value)))
      return depth < kDeepestTuple &&
             addItems(
                 value,
                 [&](PyObject *item) {
                   return addValue(item, isOption, depth + 1);
                 });
    if (isOption && PyList_CheckExact(value))
      return addValue(stealOrThrow(PyList_AsTuple(value)).ptr(), isOption,
                      depth);
    if (PyType_Check(value))
      return (isOption || isBuiltInDtype(value)) && append('c') &&
             addIdentity(value);
    if (PyArray_DescrCheck(value))
      return append('d') && addType(reinterpret_cast<PyArray_Descr *>(value));
    if (PyArray_CheckAnyScalarExact(value))
      return addScalar(value);
    return isOption && isTorchDtype(value) && append('c') && addIdentity(value);
  }

  template <typename Add> bool addItems(PyObject *tuple, Add add) {
    Py_ssize_t count = PyTuple_Size(tuple);
    append('(');
    for (Py_ssize_t i = 0; i < count; ++i)
      if (!add(PyTuple_GetItem(tuple, i)))
        return false;
    return append(')');
  }

  nb::object finish() const {
    return spilled.empty() ? nb::bytes(local, size)
                           : nb::bytes(spilled.data(), spilled.size());
  }

private:
  static constexpr int kDeepestTuple = 5;

  bool append(const void *data, size_t count) {
    if (size + count <= sizeof(local))
      std::memcpy(local + size, data, count);
    else
      spill(data, count);
    size += count;
    return true;
  }
  /// Apart from `append`, so that that is small enough to be inlined.
  [[gnu::noinline]] void spill(const void *data, size_t count) {
    if (spilled.empty())
      spilled.assign(local, size);
    spilled.append(static_cast<const char *>(data), count);
  }
  template <typename T> bool append(const T &value) {
    return append(&value, sizeof(T));
  }

  bool addConstant(PyObject *value) {
    return append(value == Py_None ? '-' : value == Py_True ? 'T' : 'F');
  }

  bool addType(PyArray_Descr *dtype) {
    return (PyDataType_ISNUMBER(dtype) || PyDataType_ISUSERDEF(dtype)) &&
           PyArray_ISNBO(dtype->byteorder) && append(dtype->type_num);
  }

  template <typename Classify>
  bool addArray(PyArrayObject *array, Classify classify) {
    append('A');
    append(static_cast<char>(PyArray_NDIM(array)));
    for (int axis = 0; axis < PyArray_NDIM(array); ++axis)
      append(classify(PyArray_DIM(array, axis)));
    return PyArray_ISALIGNED(array) && addType(PyArray_DESCR(array));
  }

  bool addText(PyObject *value) {
    Py_ssize_t length = 0;
    const char *text = PyUnicode_AsUTF8AndSize(value, &length);
    if (!text)
      PyErr_Clear();
    return text && append('s') && append(length) && append(text, length);
  }

  bool addScalar(PyObject *value) {
    nb::object owner = stealOrThrow(PyArray_FromScalar(value, nullptr));
    PyArrayObject *array = asArray(owner);
    return append('S') && addType(PyArray_DESCR(array)) &&
           append(PyArray_BYTES(array), PyArray_NBYTES(array));
  }

  /// Whether `value` is a class such as `float` or `np.int8`. One that is not
  /// on the heap can neither change nor be freed.
  static bool isBuiltInDtype(PyObject *value) {
    auto *type = reinterpret_cast<PyTypeObject *>(value);
    return (type == &PyFloat_Type || type == &PyLong_Type ||
            type == &PyBool_Type ||
            PyType_IsSubtype(type, &PyGenericArrType_Type)) &&
           !(PyType_GetFlags(type) & Py_TPFLAGS_HEAPTYPE);
  }

  static bool isTorchDtype(nb::handle value) {
    static PyTypeObject *known = nullptr;
    if (!known && std::strcmp(nb::repr(value.type()).c_str(),
                              "<class 'torch.dtype'>") == 0)
      known = Py_TYPE(value.ptr());
    return Py_TYPE(value.ptr()) == known;
  }

  /// Most descriptions fit here, and so allocate nothing.
  char local[256];
  size_t size = 0;
  std::string spilled;
};

} // namespace red::python

#endif // RED_PYTHON_NATIVE_DESCRIPTION_H

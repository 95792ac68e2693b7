#include "Arrays.h"

#include <cstring>

using namespace red;
using namespace red::python;

int32_t python::toType(PyArray_Descr *dtype) {
  switch (dtype->type_num) {
  case NPY_BOOL:
    return RedI1;
  case NPY_HALF:
    return RedF16;
  case NPY_FLOAT:
    return RedF32;
  case NPY_DOUBLE:
    return RedF64;
  default:
    break;
  }
  if (PyTypeNum_ISINTEGER(dtype->type_num))
    return RedI8 + __builtin_ctzl(PyDataType_ELSIZE(dtype));
  // The types of ml_dtypes get their numbers when it is imported.
  static int numbers[red_abi::kLastType + 1];
  for (int32_t type = 1; type <= red_abi::kLastType; ++type)
    if (numbers[type] == dtype->type_num)
      return type;
  nb::str name(nb::handle(reinterpret_cast<PyObject *>(dtype->typeobj))
                   .attr("__name__"));
  for (int32_t type = 1; type <= red_abi::kLastType; ++type)
    if (std::strcmp(name.c_str(), red_abi::describeType(type).numpyName) == 0) {
      numbers[type] = dtype->type_num;
      return type;
    }
  return 0;
}

RedArray python::describe(PyArrayObject *array, Geometry &geometry) {
  int rank = PyArray_NDIM(array);
  int shift = __builtin_ctzl(PyArray_ITEMSIZE(array));
  for (int axis = 0; axis < rank; ++axis) {
    geometry.shape[axis] = PyArray_DIM(array, axis);
    geometry.strides[axis] = PyArray_STRIDE(array, axis) >> shift;
  }
  return {PyArray_DATA(array), toType(PyArray_DESCR(array)), rank,
          geometry.shape, geometry.strides};
}

static RedArray describeOnDevice(nb::handle item, Geometry &geometry) {
  nb::object shape = item.attr("shape");
  nb::object strides = item.attr("strides");
  nb::object dtype = item.attr("dtype");
  size_t rank = nb::len(shape);
  if (rank > NPY_MAXDIMS || !PyArray_DescrCheck(dtype.ptr()))
    throw nb::value_error("expected a NumPy dtype, and a rank of at most 64");
  for (size_t axis = 0; axis < rank; ++axis) {
    geometry.shape[axis] = nb::cast<int64_t>(shape[axis]);
    geometry.strides[axis] = nb::cast<int64_t>(strides[axis]);
  }
  return {PyLong_AsVoidPtr(item.attr("address").ptr()),
          toType(reinterpret_cast<PyArray_Descr *>(dtype.ptr())),
          static_cast<int32_t>(rank), geometry.shape, geometry.strides};
}

Operands::Operands(const nb::list &items) {
  for (nb::handle item : items) {
    Geometry &geometry = geometries.emplace_back();
    if (item.is_none())
      arrays.push_back({nullptr, 0, 0, geometry.shape, nullptr});
    else if (PyArray_Check(item.ptr()))
      arrays.push_back(describe(asArray(item), geometry));
    else
      arrays.push_back(describeOnDevice(item, geometry));
  }
}

nb::tuple python::toTuple(const int64_t *numbers, int32_t count) {
  nb::list list;
  for (int32_t i = 0; i < count; ++i)
    list.append(numbers[i]);
  return nb::tuple(list);
}

nb::object python::createView(void *data, nb::handle dtype, int32_t rank,
                              const int64_t *shape, const int64_t *strides,
                              nb::handle owner) {
  if (rank > NPY_MAXDIMS || !PyArray_DescrCheck(dtype.ptr()))
    throw nb::value_error("expected a NumPy dtype, and a rank of at most 64");
  auto *descriptor = reinterpret_cast<PyArray_Descr *>(dtype.inc_ref().ptr());
  npy_intp bytes[NPY_MAXDIMS];
  for (int32_t axis = 0; strides && axis < rank; ++axis)
    bytes[axis] = strides[axis] * PyDataType_ELSIZE(descriptor);
  nb::object view = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, descriptor, rank, shape, strides ? bytes : nullptr, data,
      NPY_ARRAY_WRITEABLE, nullptr));
  if (!view.is_valid() ||
      PyArray_SetBaseObject(asArray(view), owner.inc_ref().ptr()) != 0)
    throw nb::python_error();
  return view;
}

// Python's arrays as the C API takes them.

#ifndef RED_PYTHON_NATIVE_ARRAYS_H
#define RED_PYTHON_NATIVE_ARRAYS_H

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL redNumpyApi
#ifndef RED_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "red-c/Reducer.h"
#include "red/Runtime/ElementTypes.h"

#include <deque>
#include <vector>

namespace red::python {

namespace nb = nanobind;

inline PyArrayObject *asArray(nb::handle object) {
  return reinterpret_cast<PyArrayObject *>(object.ptr());
}

/// Room for the extents and strides of a RedArray.
struct Geometry {
  int64_t shape[NPY_MAXDIMS];
  int64_t strides[NPY_MAXDIMS];
};

/// A RedType, or 0 if `dtype` is none.
int32_t toType(PyArray_Descr *dtype);

/// For an array that is aligned, in this machine's byte order.
RedArray describe(PyArrayObject *array, Geometry &geometry);

/// Each item is a NumPy array, a `DeviceArray`, or None for a result that the
/// call allocates.
class Operands {
public:
  explicit Operands(const nb::list &items);
  Operands(const Operands &) = delete;
  Operands &operator=(const Operands &) = delete;

  RedArray *data() { return arrays.data(); }
  int64_t size() const { return static_cast<int64_t>(arrays.size()); }

private:
  std::deque<Geometry> geometries;
  std::vector<RedArray> arrays;
};

nb::tuple toTuple(const int64_t *numbers, int32_t count);

/// A NumPy array on memory that `owner` keeps. `strides` count elements, and
/// may be null.
nb::object createView(void *data, nb::handle dtype, int32_t rank,
                      const int64_t *shape, const int64_t *strides,
                      nb::handle owner);

/// Raises the exception that suits `error`, if there is one.
void raiseIf(RedError *error);

/// A dense array whose elements are not set.
nb::object createResult(int rank, const int64_t *shape, PyArray_Descr *dtype);

/// The threads and the stream of a call.
struct CallOptions {
  explicit CallOptions(uintptr_t stream = 0);
  CallOptions(const CallOptions &) = delete;
  CallOptions &operator=(const CallOptions &) = delete;

  RedContext context;
  RedCall call;
};

void defineJit(nb::module_ &module);
void defineResults(nb::module_ &module);
void defineHostCall(nb::module_ &module);
void defineCachedTensors(nb::module_ &module);
void defineFusedCall(nb::module_ &module);
void defineRecording(nb::module_ &module);
void defineXla(nb::module_ &module);
void defineDeviceCall(nb::module_ &module);
void defineProgram(nb::module_ &module);
void defineDlpack(nb::module_ &module);

} // namespace red::python

#endif // RED_PYTHON_NATIVE_ARRAYS_H

// The whole of a reduction of NumPy arrays whose like has been made before. For
// anything unusual or wrong it gives None, and Python's code takes over.

#include "Jit.h"

#include "Gil.h"
#include "Runtime/FloatMode.h"

#include <algorithm>
#include <optional>

using namespace red;
using namespace red::python;

static std::optional<uint64_t> parseAxes(nb::handle axis, int rank) {
  if (axis.is_none())
    return rank == 0 ? 0 : ~uint64_t{0} >> (64 - rank);
  uint64_t axes = 0;
  auto add = [&](nb::handle item) {
    if (!PyLong_CheckExact(item.ptr()) &&
        !PyArray_IsScalar(item.ptr(), Integer))
      return false;
    // A number that is too large is clipped. A timedelta is no number.
    Py_ssize_t number = PyNumber_AsSsize_t(item.ptr(), nullptr);
    if (number == -1 && PyErr_Occurred()) {
      PyErr_Clear();
      return false;
    }
    if (number < -rank || number >= rank)
      return false;
    uint64_t bit = uint64_t{1} << (number < 0 ? number + rank : number);
    return (std::exchange(axes, axes | bit) & bit) == 0;
  };
  if (!PyTuple_CheckExact(axis.ptr()))
    return add(axis) ? std::optional(axes) : std::nullopt;
  for (nb::handle item : nb::borrow<nb::tuple>(axis))
    if (!add(item))
      return std::nullopt;
  return axes;
}

/// Gives `array` the shape of `model`, if NumPy would.
static bool broadcast(RedArray &array, const RedArray &model) {
  int32_t added = model.rank - array.rank;
  if (added < 0)
    return false;
  for (int32_t axis = model.rank; axis-- > 0;) {
    int64_t extent = axis < added ? 1 : array.shape[axis - added];
    if (extent != 1 && extent != model.shape[axis])
      return false;
    array.strides[axis] = extent == 1 ? 0 : array.strides[axis - added];
  }
  array.rank = model.rank;
  array.shape = model.shape;
  return true;
}

/// Whether `dense` has a byte between the lowest and the highest of `array`.
static bool mayOverlap(PyArrayObject *dense, PyArrayObject *array) {
  auto low = reinterpret_cast<intptr_t>(PyArray_DATA(array));
  intptr_t high = low + PyArray_ITEMSIZE(array);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    intptr_t reach =
        PyArray_STRIDE(array, axis) * (PyArray_DIM(array, axis) - 1);
    (reach < 0 ? low : high) += reach;
  }
  auto begin = reinterpret_cast<intptr_t>(PyArray_DATA(dense));
  return begin < high && low < begin + PyArray_NBYTES(dense);
}

namespace {
/// The parameters of `try_cached_reduction`, in order.
struct Request {
  nb::handle cache, name, variant, target, x, axis, keepdims, out, where,
      initial;

  bool hasMask() const { return where.ptr() != Py_True; }

  bool isPlain() const {
    return isPlainArray(x) && PyBool_Check(keepdims.ptr()) &&
           (initial.is_none() || PyArray_IsAnyScalar(initial.ptr())) &&
           (!hasMask() ||
            (isPlainArray(where) && PyArray_ISBOOL(asArray(where)))) &&
           (out.is_none() ||
            (isPlainArray(out) && PyArray_ISWRITEABLE(asArray(out))));
  }

  bool canWriteInPlace() const {
    return !out.is_none() && PyArray_ISCARRAY(asArray(out)) &&
           !mayOverlap(asArray(out), asArray(x)) &&
           !(hasMask() && mayOverlap(asArray(out), asArray(where)));
  }

  bool hasEmptySlices(uint64_t axes) const {
    for (int number = 0; number < PyArray_NDIM(asArray(x)); ++number)
      if ((axes >> number & 1) != 0 && PyArray_DIM(asArray(x), number) == 0)
        return true;
    return false;
  }

  /// Null also if an option has no hash.
  nb::object lookUp(uint64_t axes) const {
    nb::object key = nb::steal(PyTuple_Pack(
        8, name.ptr(), variant.ptr(), target.ptr(), PyArray_DESCR(asArray(x)),
        out.is_none()
            ? Py_None
            : reinterpret_cast<PyObject *>(PyArray_DESCR(asArray(out))),
        hasMask() ? Py_True : Py_False, initial.is_none() ? Py_False : Py_True,
        hasEmptySlices(axes) ? Py_True : Py_False));
    if (!key.is_valid())
      throw nb::python_error();
    return nb::borrow(
        callOrStay([&] { return PyDict_GetItem(cache.ptr(), key.ptr()); }));
  }
};
} // namespace

static nb::object tryCached(const Request &request) {
  std::optional<uint64_t> axes;
  if (request.isPlain())
    axes = parseAxes(request.axis, PyArray_NDIM(asArray(request.x)));
  nb::object found = axes ? request.lookUp(*axes) : nb::object();
  if (!axes || !found.is_valid())
    return nb::none();
  const auto *reducer = nb::inst_ptr<Reducer>(PyTuple_GetItem(found.ptr(), 0));
  auto *dtype =
      reinterpret_cast<PyArray_Descr *>(PyTuple_GetItem(found.ptr(), 1));
  bool reportsMissing = PyTuple_GetItem(found.ptr(), 2) == Py_True;

  Geometry geometries[2];
  RedArray arguments[3] = {describe(asArray(request.x), geometries[0])};
  int64_t count = 1;
  if (request.hasMask()) {
    arguments[count] = describe(asArray(request.where), geometries[1]);
    if (!broadcast(arguments[count++], arguments[0]))
      return nb::none();
  }
  int64_t initial = 0;
  if (!request.initial.is_none()) {
    DefaultFloatMode floatMode;
    if (callOrStay([&] {
          return PyArray_Pack(dtype, &initial, request.initial.ptr());
        }) != 0)
      throw nb::python_error();
    arguments[count++] = {&initial, toType(dtype), 0, nullptr, nullptr};
  }

  int64_t shape[NPY_MAXDIMS];
  int rank = 0;
  for (int axis = 0; axis < arguments[0].rank; ++axis)
    if ((*axes >> axis & 1) == 0)
      shape[rank++] = arguments[0].shape[axis];
    else if (request.keepdims.ptr() == Py_True)
      shape[rank++] = 1;
  if (!request.out.is_none() &&
      (PyArray_NDIM(asArray(request.out)) != rank ||
       !std::equal(shape, shape + rank, PyArray_DIMS(asArray(request.out)))))
    return nb::none();
  bool isInPlace = request.canWriteInPlace();
  nb::object output =
      isInPlace ? nb::borrow(request.out) : createResult(rank, shape, dtype);
  PyArrayObject *array = asArray(output);

  std::vector<char> isMissing(reportsMissing ? PyArray_SIZE(array) : 0);
  RedArray results[] = {
      {PyArray_DATA(array), toType(dtype), rank, shape, nullptr},
      {isMissing.data(), RedI1, rank, shape, nullptr}};
  reducer->apply(*axes, arguments, count, results, reportsMissing ? 2 : 1,
                 PyArray_SIZE(asArray(request.x)) >= kFewestElementsWithoutGil);
  if (std::count(isMissing.begin(), isMissing.end(), 1) > 0)
    return nb::none();
  if (request.out.is_none())
    return nb::steal(PyArray_Return(asArray(output.release())));
  if (!isInPlace && callOrStay([&] {
                      return PyArray_CopyInto(asArray(request.out), array);
                    }) != 0)
    throw nb::python_error();
  return nb::borrow(request.out);
}

static nb::object callTryCached(PyObject *const *given, Py_ssize_t count) {
  if (count != sizeof(Request) / sizeof(nb::handle) || !PyDict_Check(given[0]))
    throw nb::type_error("expected a dict and 9 more arguments");
  return tryCached({given[0], given[1], given[2], given[3], given[4], given[5],
                    given[6], given[7], given[8], given[9]});
}

void python::defineCachedReduction(nb::module_ &module) {
  defineFastFunction<callTryCached>(module, "try_cached_reduction");
}

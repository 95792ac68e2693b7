// Repeats a call on NumPy arrays without any of Python's code. For anything
// unusual or wrong it gives None, and `red._dispatch` takes over.

#include "Description.h"

#include "Gil.h"
#include "Runtime/FloatMode.h"

#include <nanobind/stl/optional.h>

#include <functional>
#include <numeric>

using namespace red;
using namespace red::python;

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

static int64_t countElements(const RedArray &array) {
  return std::accumulate(array.shape, array.shape + array.rank, int64_t{1},
                         std::multiplies<>());
}

static PyArray_Descr *asDtype(nb::handle dtype) {
  return reinterpret_cast<PyArray_Descr *>(dtype.ptr());
}

namespace {
/// An array that is on the stack if it is short.
template <typename T> class Scratch {
public:
  explicit Scratch(size_t count)
      : heap(count > kMostLocal ? new T[count] : nullptr) {}
  T *data() { return heap ? heap.get() : local; }
  T &operator[](size_t i) { return data()[i]; }

private:
  static constexpr size_t kMostLocal = 6;
  T local[kMostLocal];
  std::unique_ptr<T[]> heap;
};

/// What the RedArray of an argument or a result points to.
struct Storage {
  Geometry geometry;
  int64_t number;
  nb::object result;
};

/// See _native.pyi.
class HostCall {
public:
  HostCall(nb::object code, std::optional<uint64_t> axes,
           const nb::list &ownArguments, const nb::list &ownResults,
           nb::object pack, bool hasFixedShapes, bool mayRefuse)
      : code(std::move(code)), axes(axes), pack(std::move(pack)),
        hasFixedShapes(hasFixedShapes), mayRefuse(mayRefuse) {
    for (nb::handle argument : ownArguments)
      arguments.push_back({nb::cast<Py_ssize_t>(argument[0]), argument[1]});
    for (nb::handle given : ownResults) {
      Result &result = results.emplace_back();
      for (nb::handle extent : nb::cast<nb::tuple>(given[0]))
        result.shape.push_back(nb::cast<int64_t>(extent));
      result.dtype = given[1];
      result.type = toType(asDtype(result.dtype));
      result.isScalar = nb::cast<bool>(given[2]);
    }
  }

  nb::object run(nb::handle operands, nb::handle out) const;

private:
  struct Argument {
    Py_ssize_t place;
    /// For a number, the type in which the kernel takes it. Otherwise None.
    nb::object dtype;
  };
  struct Result {
    std::vector<int64_t> shape;
    nb::object dtype;
    int32_t type = 0;
    bool isScalar = false;
  };

  bool describeArguments(nb::handle operands, RedArray *arrays,
                         Storage *storage) const;
  bool findResultShapes(RedArray *arrays, bool releasesGil) const;
  bool canWriteInPlace(nb::handle operands, PyArrayObject *out) const;
  nb::object packResults(Storage *storage) const;

  /// A Reducer if there are `axes`, and else a Jit.
  nb::object code;
  std::optional<uint64_t> axes;
  std::vector<Argument> arguments;
  std::vector<Result> results;
  nb::object pack;
  bool hasFixedShapes;
  bool mayRefuse;
};
} // namespace

bool HostCall::describeArguments(nb::handle operands, RedArray *arrays,
                                 Storage *storage) const {
  for (size_t i = 0; i < arguments.size(); ++i) {
    PyObject *operand = PyTuple_GetItem(operands.ptr(), arguments[i].place);
    if (arguments[i].dtype.is_none()) {
      arrays[i] = describe(asArray(operand), storage[i].geometry);
      if (axes && i > 0 && !broadcast(arrays[i], arrays[0]))
        return false;
      continue;
    }
    PyArray_Descr *dtype = asDtype(arguments[i].dtype);
    DefaultFloatMode floatMode;
    if (callOrStay([&] {
          return PyArray_Pack(dtype, &storage[i].number, operand);
        }) != 0) {
      PyErr_Clear();
      return false;
    }
    arrays[i] = {&storage[i].number, toType(dtype), 0, nullptr, nullptr};
  }
  return true;
}

/// Fails if the extents of the arguments do not suit the program.
bool HostCall::findResultShapes(RedArray *arrays, bool releasesGil) const {
  RedArray *made = arrays + arguments.size();
  if (!hasFixedShapes && !axes) {
    bool isRefused = false;
    auto plan = [&]() -> RedError * {
      RedError *error = redJitPlan(nb::inst_ptr<Jit>(code)->get(), arrays,
                                   static_cast<int64_t>(arguments.size()), made,
                                   static_cast<int64_t>(results.size()));
      isRefused = error != nullptr;
      redErrorDestroy(error);
      return nullptr;
    };
    releasesGil ? callWithoutGil(plan) : raiseIf(plan());
    return !isRefused;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    int64_t *extent = made[i].shape;
    if (!axes) {
      std::copy(results[i].shape.begin(), results[i].shape.end(), extent);
      continue;
    }
    for (int32_t axis = 0; axis < arrays[0].rank; ++axis)
      if ((*axes >> axis & 1) == 0)
        *extent++ = arrays[0].shape[axis];
      else if (made[i].rank == arrays[0].rank)
        *extent++ = 1;
  }
  return true;
}

bool HostCall::canWriteInPlace(nb::handle operands, PyArrayObject *out) const {
  return !mayRefuse && PyArray_ISCARRAY(out) &&
         std::none_of(arguments.begin(), arguments.end(), [&](auto &each) {
           return each.dtype.is_none() &&
                  mayOverlap(out, asArray(PyTuple_GetItem(operands.ptr(),
                                                          each.place)));
         });
}

nb::object HostCall::packResults(Storage *storage) const {
  auto take = [&](size_t i) {
    nb::object &array = storage[i].result;
    return results[i].isScalar
               ? stealOrThrow(PyArray_Return(asArray(array.release())))
               : array;
  };
  if (pack.is_none())
    return take(0);
  nb::list all;
  for (size_t i = 0; i < results.size() - mayRefuse; ++i)
    all.append(take(i));
  if (pack.is(nb::handle(&PyList_Type)))
    return std::move(all);
  return stealOrThrow(callOrStay([&] {
    return PyObject_CallFunctionObjArgs(pack.ptr(), all.ptr(), nullptr);
  }));
}

nb::object HostCall::run(nb::handle operands, nb::handle out) const {
  auto numArguments = static_cast<int64_t>(arguments.size());
  auto numResults = static_cast<int64_t>(results.size());
  Scratch<RedArray> arrays(numArguments + numResults);
  Scratch<Storage> storage(numArguments + numResults);
  RedArray *made = arrays.data() + numArguments;
  Storage *owners = storage.data() + numArguments;
  if (!describeArguments(operands, arrays.data(), storage.data()))
    return nb::none();

  // A fused function can make much work out of small arrays, by broadcasting.
  int64_t fewest = kFewestElementsWithoutGil / (hasFixedShapes ? 64 : 1);
  auto isLarge = [&](const RedArray &array) {
    return countElements(array) >= fewest;
  };
  bool releasesGil = std::any_of(arrays.data(), made, isLarge);
  for (int64_t i = 0; i < numResults; ++i)
    made[i] = {nullptr, results[i].type,
               static_cast<int32_t>(results[i].shape.size()),
               owners[i].geometry.shape, nullptr};
  if (!findResultShapes(arrays.data(), releasesGil))
    return nb::none();

  if (!out.is_none()) {
    PyArrayObject *array = asArray(out);
    if (!PyArray_ISWRITEABLE(array) ||
        !std::equal(made->shape, made->shape + made->rank, PyArray_DIMS(array),
                    PyArray_DIMS(array) + PyArray_NDIM(array)))
      return nb::none();
    if (canWriteInPlace(operands, array))
      owners->result = nb::borrow(out);
  }
  for (int64_t i = 0; i < numResults - mayRefuse; ++i) {
    if (!owners[i].result.is_valid())
      owners[i].result =
          createResult(made[i].rank, made[i].shape, asDtype(results[i].dtype));
    made[i].data = PyArray_DATA(asArray(owners[i].result));
    releasesGil |= isLarge(made[i]);
  }
  RedArray &last = made[numResults - 1];
  std::vector<char> refusals(mayRefuse ? countElements(last) : 0);
  if (mayRefuse)
    last.data = refusals.data();

  CallOptions options;
  auto work = [&] {
    return axes ? redReducerApply(nb::inst_ptr<Reducer>(code)->get(), *axes,
                                  arrays.data(), numArguments, made, numResults,
                                  &options.call)
                : redJitCall(nb::inst_ptr<Jit>(code)->get(), arrays.data(),
                             numArguments, made, numResults, &options.call);
  };
  releasesGil ? callWithoutGil(work) : raiseIf(work());

  if (std::count(refusals.begin(), refusals.end(), 1) > 0)
    return nb::none();
  if (out.is_none())
    return packResults(owners);
  if (!owners->result.is(out) &&
      callOrStay([&] {
        return PyArray_CopyInto(asArray(out), asArray(owners->result));
      }) != 0)
    throw nb::python_error();
  return nb::borrow(out);
}

/// `given` are the op, its operands, its options, `out` and the target.
static nb::object describeCall(PyObject *const *given, Py_ssize_t count) {
  if (count != 5 || !PyTuple_Check(given[1]))
    throw nb::type_error("expected an op, a tuple and 3 more arguments");
  Description key;
  bool isPlain =
      key.addItems(given[1],
                   [&](PyObject *each) { return key.addOperand(each); }) &&
      key.addIdentity(given[0]) && key.addValue(given[2], /*isOption=*/true) &&
      key.addOperand(given[3]) && key.addValue(given[4], /*isOption=*/false);
  return isPlain ? key.finish() : nb::none();
}

/// What `configure_dispatch` has been given. They are never freed, since Python
/// may be gone by then.
static PyObject *cache, *fallback;

static nb::object tryCached(PyObject *const *given, Py_ssize_t count) {
  nb::object key = describeCall(given, count);
  if (key.is_none())
    return key;
  nb::object found =
      nb::borrow(callOrStay([&] { return PyDict_GetItem(cache, key.ptr()); }));
  return found.is_valid()
             ? nb::inst_ptr<HostCall>(found)->run(given[1], given[3])
             : nb::none();
}

static nb::object dispatch(PyObject *const *given, Py_ssize_t count) {
  if (nb::object found = tryCached(given, count); !found.is_none())
    return found;
  return nb::steal(callOrStay([&] {
    return PyObject_CallFunctionObjArgs(fallback, given[0], given[1], given[2],
                                        given[3], given[4], nullptr);
  }));
}

void python::defineHostCall(nb::module_ &module) {
  nb::class_<HostCall>(module, "HostCall")
      .def(nb::init<nb::object, std::optional<uint64_t>, const nb::list &,
                    const nb::list &, nb::object, bool, bool>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg("has_fixed_shapes") = false, nb::arg("may_refuse") = false)
      .def("run", [](const HostCall &self, const nb::tuple &operands) {
        return self.run(operands, nb::none());
      });
  module.def("configure_dispatch", [](nb::dict calls, nb::object function) {
    cache = calls.release().ptr();
    fallback = function.release().ptr();
  });
  defineFastFunction<dispatch>(module, "dispatch");
  defineFastFunction<describeCall>(module, "describe_call");
  defineFastFunction<tryCached>(module, "try_cached");
}

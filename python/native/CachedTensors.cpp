// The whole of a call of `red.torch` whose like has been made before, and which
// nothing records. On small CPU tensors PyTorch's own takes a microsecond or
// two, so there is no time for Python's code. A call on CUDA tensors is only
// looked up here, and made by a `Replay`. For anything else it gives None.

#include "Jit.h"

#include "Gil.h"

#include <nanobind/ndarray.h>

#include <array>
#include <cstring>

using namespace red;
using namespace red::python;

static constexpr Py_ssize_t kMostArguments = 4;
static constexpr Py_ssize_t kMostResults = 3;
static constexpr int32_t kHostMemory = 1;
static constexpr int32_t kCudaMemory = 2;

namespace {
/// DLPack's table of functions, through which a library describes its tensors.
struct ExchangeApi {
  uint32_t majorVersion, minorVersion;
  void *unused[4];
  int (*describe)(void *tensor, nb::dlpack::dltensor *description);
};

/// What `configure_tensors` has been told of PyTorch.
struct Torch {
  const ExchangeApi *api;
  nb::tuple plainTypes;
  /// Each says whether something records or redirects PyTorch's ops.
  nb::tuple watchers;
  nb::object isGradEnabled, forwardMode;
  nb::str dualLevel{"_current_level"}, requiresGrad{"requires_grad"},
      isNegated{"is_neg"};
};

/// A call that has been made, but for the addresses of its tensors.
class TensorCall {
public:
  /// `makers` allocate the results. `code` is a Jit.
  TensorCall(nb::object code, const nb::list &arguments,
             const nb::list &results, nb::tuple makers)
      : code(std::move(code)), arguments(arguments), results(results),
        makers(std::move(makers)) {
    if (this->results.size() > kMostResults ||
        this->arguments.size() > kMostArguments)
      throw nb::value_error("expected fewer tensors");
  }

  /// Gives the result, or a tuple of several.
  nb::object run(const std::array<void *, kMostArguments> &addresses,
                 bool releasesGil);

private:
  nb::object code;
  Operands arguments;
  Operands results;
  nb::tuple makers;
};
} // namespace

/// Never freed, since Python may be gone by then.
static const Torch *torch;

static nb::object check(PyObject *result) {
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

static nb::object call(nb::handle function) {
  return check(callOrStay([&] { return PyObject_CallNoArgs(function.ptr()); }));
}

static nb::object call(nb::handle function, nb::handle argument) {
  return check(callOrStay([&] {
    return PyObject_CallFunctionObjArgs(function.ptr(), argument.ptr(),
                                        nullptr);
  }));
}

static bool isTrue(const nb::object &value) {
  return PyObject_IsTrue(value.ptr()) != 0;
}

static bool isWatched() {
  for (nb::handle watcher : torch->watchers)
    if (isTrue(call(watcher)))
      return true;
  nb::object level = nb::getattr(torch->forwardMode, torch->dualLevel);
  return PyLong_AsLong(level.ptr()) >= 0;
}

/// Fails for a tensor with no plain memory, such as a sparse one.
static bool describe(nb::handle tensor, nb::dlpack::dltensor &description) {
  if (torch->api->describe(tensor.ptr(), &description) == 0)
    return description.data && (description.device.device_type == kHostMemory ||
                                description.device.device_type == kCudaMemory);
  PyErr_Clear();
  return false;
}

static bool isPlain(nb::handle tensor) {
  bool hasPlainType = false;
  for (nb::handle type : torch->plainTypes)
    hasPlainType |= tensor.type().is(type);
  return hasPlainType &&
         !(isTrue(nb::getattr(tensor, torch->requiresGrad)) &&
           isTrue(call(torch->isGradEnabled))) &&
         !isTrue(call(nb::getattr(tensor, torch->isNegated)));
}

static void *getAddress(const nb::dlpack::dltensor &description) {
  return static_cast<char *>(description.data) + description.byte_offset;
}

nb::object TensorCall::run(const std::array<void *, kMostArguments> &addresses,
                           bool releasesGil) {
  // Copies, since other threads may make this call at the same time.
  RedArray in[kMostArguments];
  RedArray out[kMostResults];
  for (int64_t i = 0; i < arguments.size(); ++i) {
    in[i] = arguments.data()[i];
    in[i].data = addresses[i];
  }
  nb::object made[kMostResults];
  for (int64_t i = 0; i < results.size(); ++i) {
    made[i] = call(PyTuple_GetItem(makers.ptr(), i));
    nb::dlpack::dltensor description;
    if (!describe(made[i], description))
      return nb::none();
    out[i] = results.data()[i];
    out[i].data = getAddress(description);
  }
  RedJit *jit = nb::inst_ptr<Jit>(code)->get();
  CallOptions options;
  auto work = [&] {
    return redJitCall(jit, in, arguments.size(), out, results.size(),
                      &options.call);
  };
  releasesGil ? callWithoutGil(work) : raiseIf(work());
  if (results.size() == 1)
    return made[0];
  return check(PyTuple_Pack(results.size(), made[0].ptr(), made[1].ptr(),
                            made[2].ptr()));
}

namespace {
/// All that a call depends on, as bytes, which are quicker to look up than a
/// tuple.
class Key {
public:
  void append(const void *data, size_t bytes) {
    if (size + bytes <= sizeof(buffer))
      std::memcpy(buffer + size, data, bytes);
    size += bytes;
  }
  template <typename T> void append(const T &value) {
    append(&value, sizeof(T));
  }

  /// Fails for an option whose equality may mean less than that it does the
  /// same.
  bool appendOption(PyObject *option) {
    append(reinterpret_cast<uintptr_t>(Py_TYPE(option)));
    if (option == Py_None || PyBool_Check(option)) {
      append(option == Py_True);
    } else if (PyFloat_CheckExact(option)) {
      append(PyFloat_AsDouble(option));
    } else if (int overflow = 0; PyLong_CheckExact(option)) {
      append(PyLong_AsLongAndOverflow(option, &overflow));
      return overflow == 0;
    } else if (Py_ssize_t length = 0; PyUnicode_CheckExact(option)) {
      const char *text = PyUnicode_AsUTF8AndSize(option, &length);
      if (!text)
        throw nb::python_error();
      append(length);
      append(text, length);
    } else if (PyTuple_CheckExact(option)) {
      append(length = PyTuple_Size(option));
      for (Py_ssize_t i = 0; i < length; ++i)
        if (size > sizeof(buffer) || !appendOption(PyTuple_GetItem(option, i)))
          return false;
    } else {
      return false;
    }
    return true;
  }

  /// Null if it has grown too long.
  nb::object finish() const {
    return size <= sizeof(buffer) ? nb::bytes(buffer, size) : nb::object();
  }

private:
  char buffer[768];
  size_t size = 0;
};

/// A tuple of options, and then tensors, of which some may be None.
struct Request {
  Request(PyObject *const *given, Py_ssize_t size) {
    if (size < 2 || size > kMostArguments + 1)
      throw nb::type_error("expected a tuple of options, and a few tensors");
    Key bytes;
    if (!torch || isWatched() || !bytes.appendOption(given[0]))
      return;
    size_t count = 0;
    for (Py_ssize_t i = 1; i < size; ++i) {
      nb::dlpack::dltensor own;
      if (given[i] == Py_None)
        continue;
      if (!isPlain(given[i]) || !describe(given[i], own))
        return;
      addresses[count++] = getAddress(own);
      if (reinterpret_cast<uintptr_t>(getAddress(own)) % (own.dtype.bits / 8))
        return;
      bytes.append(i);
      bytes.append(own.device);
      bytes.append(own.dtype);
      bytes.append(own.ndim);
      for (int32_t axis = 0; axis < own.ndim; ++axis) {
        bytes.append(own.shape[axis]);
        bytes.append(own.strides[axis]);
        elements *= i == 1 ? own.shape[axis] : 1;
      }
    }
    key = bytes.finish();
  }

  std::array<void *, kMostArguments> addresses{};
  /// Of the first tensor.
  int64_t elements = 1;
  /// Null if the call is no plain one.
  nb::object key;
};
} // namespace

static nb::object tryCached(PyObject *const *given, Py_ssize_t count) {
  if (count < 1 || !PyDict_Check(given[0]))
    throw nb::type_error("expected a dict");
  Request request(given + 1, count - 1);
  nb::object found;
  if (request.key.is_valid())
    found = nb::borrow(PyDict_GetItem(given[0], request.key.ptr()));
  if (!found.is_valid())
    return nb::none();
  if (!nb::isinstance<TensorCall>(found)) {
    nb::list tensors;
    for (Py_ssize_t i = 2; i < count; ++i)
      tensors.append(nb::handle(given[i]));
    return call(found, tensors);
  }
  return nb::inst_ptr<TensorCall>(found)->run(
      request.addresses, request.elements >= kFewestElementsWithoutGil);
}

static nb::object getKey(PyObject *const *given, Py_ssize_t count) {
  nb::object key = Request(given, count).key;
  return key.is_valid() ? key : nb::none();
}

void python::defineCachedTensors(nb::module_ &module) {
  nb::class_<TensorCall>(module, "TensorCall")
      .def(nb::init<nb::object, const nb::list &, const nb::list &,
                    nb::tuple>());
  module.def("configure_tensors", [](const nb::capsule &exchange,
                                     nb::tuple plainTypes, nb::tuple watchers,
                                     nb::object isGradEnabled,
                                     nb::object forwardMode) {
    const auto *api = static_cast<ExchangeApi *>(exchange.data());
    if (api->majorVersion == 1 && api->describe)
      torch = new Torch{api, std::move(plainTypes), std::move(watchers),
                        std::move(isGradEnabled), std::move(forwardMode)};
  });
  defineFastFunction<tryCached>(module, "try_cached_tensors");
  defineFastFunction<getKey>(module, "get_tensors_key");
}

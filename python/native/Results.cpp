// Allocates results.
//
// malloc reuses a freed block, but maps each of 32 MiB or more afresh, and
// faulting that in takes as long as the reduction. So the last two such blocks
// are kept, as memory that the system may take back whenever it needs any.

#include "Arrays.h"

#include <nanobind/stl/vector.h>

#include <array>
#include <cstdlib>

#include <malloc.h>
#include <sys/mman.h>

using namespace red;
using namespace red::python;

static constexpr size_t kSmallestSpare = 32 << 20;
static constexpr uintptr_t kHugePage = 2 << 20;

/// The newer comes first. NumPy calls its allocator under the GIL.
static std::array<void *, 2> spares;

/// The first bytes hold malloc's own records, as may those after the last.
static bool advise(void *block, size_t bytes, int advice) {
  uintptr_t skip = -reinterpret_cast<uintptr_t>(block) % kHugePage;
  return madvise(static_cast<char *>(block) + skip,
                 (bytes - skip) / kHugePage * kHugePage, advice) == 0;
}

static void *allocate(void *, size_t bytes) {
  for (void *&spare : spares)
    if (size_t size = malloc_usable_size(spare);
        spare && size >= bytes && size / 2 < bytes)
      return std::exchange(spare, nullptr);
  for (void *&spare : spares)
    std::free(std::exchange(spare, nullptr));
  void *block = std::malloc(bytes);
  if (block && bytes >= kSmallestSpare)
    advise(block, bytes, MADV_HUGEPAGE);
  return block;
}

static void release(void *, void *block, size_t) {
  size_t bytes = malloc_usable_size(block);
  if (bytes < kSmallestSpare || !advise(block, bytes, MADV_FREE))
    return std::free(block);
  if (spares[0])
    std::free(std::exchange(spares[1], spares[0]));
  spares[0] = block;
}

static PyObject *getHandler() {
  static PyDataMem_Handler handler{"red",
                                   1,
                                   {nullptr, allocate,
                                    [](void *, size_t count, size_t size) {
                                      return std::calloc(count, size);
                                    },
                                    [](void *, void *block, size_t bytes) {
                                      return std::realloc(block, bytes);
                                    },
                                    release}};
  static PyObject *capsule = PyCapsule_New(&handler, "mem_handler", nullptr);
  return capsule;
}

nb::object python::createResult(int rank, const int64_t *shape,
                                PyArray_Descr *dtype) {
  auto bytes = static_cast<double>(PyDataType_ELSIZE(dtype));
  for (int axis = 0; axis < rank; ++axis)
    bytes *= static_cast<double>(shape[axis]);
  nb::object previous = bytes >= kSmallestSpare
                            ? nb::steal(PyDataMem_SetHandler(getHandler()))
                            : nb::object();
  nb::object result = nb::steal(PyArray_Empty(
      rank, shape, reinterpret_cast<PyArray_Descr *>(Py_NewRef(dtype)),
      /*fortran=*/0));
  if (previous.is_valid()) {
    nb::error_scope keepsError;
    Py_XDECREF(PyDataMem_SetHandler(previous.ptr()));
  }
  if (!result.is_valid())
    throw nb::python_error();
  return result;
}

void python::defineResults(nb::module_ &module) {
  module.def(
      "create_result", [](const std::vector<int64_t> &shape, nb::handle dtype) {
        if (!PyArray_DescrCheck(dtype.ptr()))
          throw nb::type_error("expected a dtype");
        return createResult(static_cast<int>(shape.size()), shape.data(),
                            reinterpret_cast<PyArray_Descr *>(dtype.ptr()));
      });
}

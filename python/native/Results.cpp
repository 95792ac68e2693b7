// Allocates results.
//
// Large ones start at a cache line, since a store across two takes twice as
// long. malloc reuses a freed block, but maps each near 32 MiB or more afresh,
// and faulting that in takes as long as the reduction. So the last two such
// blocks are kept, as memory that the system may take back whenever it needs
// any.

#include "Arrays.h"

#include "red/Runtime/Entry.h"

#include <nanobind/stl/vector.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include <malloc.h>
#include <sys/mman.h>

using namespace red;
using namespace red::python;

static constexpr size_t kSmallestAligned = 64 << 10;
static constexpr size_t kSmallestSpare = 31 << 20;
static constexpr size_t kCacheLine = 64;
static constexpr uintptr_t kHugePage = 2 << 20;

/// The newer comes first. NumPy calls its allocator under the GIL.
static std::array<void *, 2> spares;

/// The first bytes hold malloc's own records, as may those after the last.
static bool advise(void *block, size_t bytes, int advice) {
  uintptr_t skip = -reinterpret_cast<uintptr_t>(block) % kHugePage;
  return madvise(static_cast<char *>(block) + skip,
                 (bytes - skip) / kHugePage * kHugePage, advice) == 0;
}

static void *takeBlock(size_t bytes) {
  bool isHuge = bytes >= kSmallestSpare;
  for (void *&spare : spares)
    if (size_t size = malloc_usable_size(spare);
        isHuge && size >= bytes && size / 2 < bytes)
      return std::exchange(spare, nullptr);
  if (isHuge)
    for (void *&spare : spares)
      std::free(std::exchange(spare, nullptr));
  void *block = std::malloc(bytes);
  if (block && bytes >= red_abi::kFewestHugePageBytes)
    advise(block, bytes, MADV_HUGEPAGE);
  return block;
}

/// By hand, since glibc would often not reuse an aligned block. The byte before
/// the data says how far back the block starts.
static void *allocate(void *, size_t bytes) {
  auto *block = static_cast<char *>(takeBlock(bytes + kCacheLine));
  if (!block)
    return nullptr;
  size_t skip = kCacheLine - reinterpret_cast<uintptr_t>(block) % kCacheLine;
  block[skip - 1] = static_cast<char>(skip);
  return block + skip;
}

static char *getBlock(void *data) {
  return static_cast<char *>(data) - static_cast<char *>(data)[-1];
}

static void release(void *, void *data, size_t) {
  void *block = data ? getBlock(data) : nullptr;
  size_t bytes = malloc_usable_size(block);
  if (bytes < kSmallestSpare || !advise(block, bytes, MADV_FREE))
    return std::free(block);
  if (spares[0])
    std::free(std::exchange(spares[1], spares[0]));
  spares[0] = block;
}

static void *allocateZeros(void *, size_t count, size_t size) {
  void *data = allocate(nullptr, count * size);
  return data ? std::memset(data, 0, count * size) : nullptr;
}

/// For `ndarray.resize`. The data may lose its alignment, but not its byte.
static void *reallocate(void *, void *data, size_t bytes) {
  if (!data)
    return allocate(nullptr, bytes);
  ptrdiff_t skip = static_cast<char *>(data) - getBlock(data);
  void *block = std::realloc(getBlock(data), bytes + kCacheLine);
  return block ? static_cast<char *>(block) + skip : nullptr;
}

static PyObject *getHandler() {
  static PyDataMem_Handler handler{
      "red", 1, {nullptr, allocate, allocateZeros, reallocate, release}};
  static PyObject *capsule = PyCapsule_New(&handler, "mem_handler", nullptr);
  return capsule;
}

nb::object python::createResult(int rank, const int64_t *shape,
                                PyArray_Descr *dtype) {
  auto bytes = static_cast<double>(PyDataType_ELSIZE(dtype));
  for (int axis = 0; axis < rank; ++axis)
    bytes *= static_cast<double>(shape[axis]);
  nb::object previous = bytes >= kSmallestAligned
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

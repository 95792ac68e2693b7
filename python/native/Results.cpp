// Allocates results.
//
// Large ones start at a cache line, since a store across two takes twice as
// long. malloc reuses a freed block, but maps each near 32 MiB or more afresh,
// and faulting that in takes as long as the reduction. So such blocks are
// mapped here, in huge pages, and the last two are kept as memory that the
// system may take back whenever it needs any.

#include "Arrays.h"

#include "red/Runtime/Entry.h"

#include <nanobind/stl/vector.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include <sys/mman.h>

using namespace red;
using namespace red::python;

static constexpr size_t kSmallestAligned = 64 << 10;
static constexpr size_t kSmallestSpare = 31 << 20;
static constexpr size_t kCacheLine = 64;
/// Room for a header, and for reaching the next cache line after it.
static constexpr size_t kMostSkipped = 2 * kCacheLine;
/// A mapped result starts at a page boundary, to avoid 4K aliasing: a CPU holds
/// up a load whose low 12 address bits match those of a recent store. Large
/// inputs start just after a boundary, so the loads stay ahead of the stores.
static constexpr size_t kPage = 4096;
static constexpr uintptr_t kHugePage = 2 << 20;

namespace {
/// Lies right before the data.
struct Header {
  /// How far back the block starts.
  size_t skipped;
  /// The size of a block that is a mapping of its own, or 0 for one of malloc.
  size_t mapped;
};
} // namespace

/// The data of the kept blocks, the newer first. NumPy calls its allocator
/// under the GIL.
static std::array<void *, 2> spares;

static Header &getHeader(void *data) { return static_cast<Header *>(data)[-1]; }

static char *getBlock(void *data) {
  return static_cast<char *>(data) - getHeader(data).skipped;
}

/// Spares the header, and malloc's own records around the block.
static bool advise(void *data, size_t bytes, int advice) {
  uintptr_t skip = -reinterpret_cast<uintptr_t>(data) % kHugePage;
  return bytes > skip &&
         madvise(static_cast<char *>(data) + skip,
                 (bytes - skip) / kHugePage * kHugePage, advice) == 0;
}

static void unmap(void *data) {
  if (data)
    munmap(getBlock(data), getHeader(data).mapped);
}

static void *takeSpare(size_t size) {
  for (void *&spare : spares)
    if (spare && getHeader(spare).mapped >= size &&
        getHeader(spare).mapped / 2 < size)
      return std::exchange(spare, nullptr);
  for (void *&spare : spares)
    unmap(std::exchange(spare, nullptr));
  return nullptr;
}

/// Aligns by hand, since glibc would often not reuse an aligned block.
static void *allocate(void *, size_t bytes) {
  bool isMapped = bytes >= kSmallestSpare;
  size_t room = isMapped ? kPage : kMostSkipped;
  size_t size = bytes + room;
  if (void *spare = isMapped ? takeSpare(size) : nullptr)
    return spare;
  void *block = isMapped ? mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : std::malloc(size);
  if (!block || block == MAP_FAILED)
    return nullptr;
  size_t skipped =
      room - (reinterpret_cast<uintptr_t>(block) + room) % kCacheLine;
  void *data = static_cast<char *>(block) + skipped;
  getHeader(data) = {skipped, isMapped ? size : 0};
  // Advice for only a part would split the mapping, which mremap refuses.
  if (isMapped)
    madvise(block, size, MADV_HUGEPAGE);
  else if (bytes >= red_abi::kFewestHugePageBytes)
    advise(data, bytes, MADV_HUGEPAGE);
  return data;
}

static void release(void *, void *data, size_t) {
  size_t mapped = data ? getHeader(data).mapped : 0;
  if (mapped == 0)
    return std::free(data ? getBlock(data) : nullptr);
  if (mapped < kSmallestSpare || !advise(data, mapped - kPage, MADV_FREE))
    return unmap(data);
  if (spares[0])
    unmap(std::exchange(spares[1], spares[0]));
  spares[0] = data;
}

static void *allocateZeros(void *, size_t count, size_t size) {
  void *data = allocate(nullptr, count * size);
  return data ? std::memset(data, 0, count * size) : nullptr;
}

/// For `ndarray.resize`. The data may lose its alignment, but not its header.
static void *reallocate(void *, void *data, size_t bytes) {
  if (!data)
    return allocate(nullptr, bytes);
  auto [skipped, mapped] = getHeader(data);
  size_t size = bytes + skipped;
  void *block = mapped ? mremap(getBlock(data), mapped, size, MREMAP_MAYMOVE)
                       : std::realloc(getBlock(data), size);
  if (!block || block == MAP_FAILED)
    return nullptr;
  data = static_cast<char *>(block) + skipped;
  getHeader(data).mapped = mapped ? size : 0;
  return data;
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
  // NumPy takes this reference over.
  Py_INCREF(reinterpret_cast<PyObject *>(dtype));
  nb::object result = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, dtype, rank, shape, nullptr, nullptr, 0, nullptr));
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

// DLPack and bare memory, for the arrays that NumPy cannot take: bfloat16,
// those on a GPU, and tensors, which PyTorch would mark as fixed in size.

#include "Arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

using namespace red;
using namespace red::python;
using Tensor = nb::ndarray<nb::ro>;

void python::defineDlpack(nb::module_ &module) {
  struct Imported {
    Tensor tensor;
  };
  nb::class_<Imported>(module, "Imported")
      .def(nb::init<Tensor>())
      .def("describe",
           [](const Imported &self) {
             const Tensor &tensor = self.tensor;
             auto rank = static_cast<int32_t>(tensor.ndim());
             nb::dlpack::dtype dtype = tensor.dtype();
             return nb::make_tuple(
                 reinterpret_cast<uintptr_t>(tensor.data()),
                 nb::make_tuple(dtype.code, dtype.bits, dtype.lanes),
                 toTuple(tensor.shape_ptr(), rank),
                 toTuple(tensor.stride_ptr(), rank));
           })
      .def("view", [](nb::pointer_and_handle<Imported> self, nb::handle dtype) {
        const Tensor &tensor = self.p->tensor;
        return createView(const_cast<void *>(tensor.data()), dtype,
                          static_cast<int32_t>(tensor.ndim()),
                          tensor.shape_ptr(), tensor.stride_ptr(), self.h);
      });

  module.def("can_write", [](nb::handle capsule) {
    nb::ndarray<> writable;
    return nb::try_cast(capsule, writable, /*convert=*/false);
  });

  module.def("view_memory",
             [](nb::handle owner, nb::handle address, nb::handle dtype,
                const std::vector<int64_t> &shape,
                const std::vector<int64_t> &strides) {
               return createView(PyLong_AsVoidPtr(address.ptr()), dtype,
                                 static_cast<int32_t>(shape.size()),
                                 shape.data(), strides.data(), owner);
             });

  module.def(
      "export_cuda", [](nb::handle owner, nb::handle address, uint8_t code,
                        uint8_t bits, const std::vector<size_t> &shape,
                        const std::vector<int64_t> &strides, int device) {
        return nb::ndarray<>(PyLong_AsVoidPtr(address.ptr()), shape.size(),
                             shape.data(), owner, strides.data(),
                             {code, bits, 1}, nb::device::cuda::value, device);
      });
}

#include "Jit.h"

#include "CAPI/ForPython.h"
#include "Gil.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

using namespace red;
using namespace red::python;

Reducer::Reducer(const std::string &source, const std::string &target,
                 const std::string &options, const nb::bytes &cacheFolder) {
  RedCompileOptions given{target.c_str(), options.c_str(), cacheFolder.c_str()};
  RedReducer *created = nullptr;
  raiseIf(redReducerCreate(source.data(), static_cast<int64_t>(source.size()),
                           &given, &created));
  reducer.reset(created);
}

Jit::Jit(const std::string &source, const std::string &target,
         const std::string &options, const nb::bytes &cacheFolder) {
  RedCompileOptions given{target.c_str(), options.c_str(), cacheFolder.c_str()};
  RedJit *created = nullptr;
  raiseIf(redJitCreate(source.data(), static_cast<int64_t>(source.size()),
                       &given, &created));
  jit.reset(created);
}

static std::string explain(const Jit &self, const nb::list &arguments,
                           const std::vector<std::string> &names) {
  Operands in(arguments);
  std::vector<const char *> texts;
  texts.reserve(names.size());
  for (const std::string &name : names)
    texts.push_back(name.c_str());
  std::string found;
  callWithoutGil([&] {
    return redJitExplain(
        self.get(), in.data(), in.size(), texts.data(),
        static_cast<int64_t>(texts.size()),
        [](void *data, const char *text) {
          *static_cast<std::string *>(data) = text;
        },
        &found);
  });
  return found;
}

void python::defineJit(nb::module_ &module) {
  nb::class_<Jit>(module, "Jit")
      .def(nb::init<std::string, std::string, std::string, nb::bytes>())
      .def("call",
           [](const Jit &self, const nb::list &arguments,
              const nb::list &results) {
             Operands in(arguments);
             Operands out(results);
             CallOptions options;
             callWithoutGil([&] {
               return redJitCall(self.get(), in.data(), in.size(), out.data(),
                                 out.size(), &options.call);
             });
           })
      .def("explain", explain);
  nb::class_<Reducer>(module, "Reducer")
      .def(nb::init<std::string, std::string, std::string, nb::bytes>())
      .def("apply", [](const Reducer &self, uint64_t axes,
                       const nb::list &arguments, const nb::list &results) {
        Operands in(arguments);
        Operands out(results);
        CallOptions options;
        callWithoutGil([&] {
          return redReducerApply(self.get(), axes, in.data(), in.size(),
                                 out.data(), out.size(), &options.call);
        });
      });
}

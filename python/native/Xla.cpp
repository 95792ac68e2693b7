// The handler that XLA calls for `red.jax`, on threads of its own and without
// Python. A call's one attribute is the source of a JIT function.

#include "Jit.h"
#include "XlaApi.h"

#include <nanobind/stl/string.h>

#include <map>
#include <mutex>
#include <string_view>

using namespace red;
using namespace red::python;

static constexpr size_t kMostFunctions = 512;

namespace {
class Functions {
public:
  /// Never freed, since XLA's threads may outlast the program's exit.
  static Functions &get() {
    static auto *functions = new Functions;
    return *functions;
  }

  void configure(const std::string &newOptions, const nb::bytes &folder) {
    std::lock_guard<std::mutex> lock(mutex);
    if (options != newOptions)
      bySource.clear();
    options = newOptions;
    cacheFolder = folder.c_str();
  }

  RedError *find(std::string_view source, std::shared_ptr<RedJit> &jit) {
    std::unique_lock<std::mutex> lock(mutex);
    if (auto found = bySource.find(source); found != bySource.end()) {
      jit = found->second;
      return nullptr;
    }
    std::string pipeline = options;
    std::string folder = cacheFolder;
    lock.unlock();
    RedCompileOptions given{"cpu", pipeline.c_str(), folder.c_str()};
    RedJit *created = nullptr;
    if (RedError *error =
            redJitCreate(source.data(), static_cast<int64_t>(source.size()),
                         &given, &created))
      return error;
    jit.reset(created, redJitDestroy);
    lock.lock();
    if (bySource.size() >= kMostFunctions)
      bySource.clear();
    bySource.emplace(source, jit);
    return nullptr;
  }

private:
  std::mutex mutex;
  std::string options;
  std::string cacheFolder;
  std::map<std::string, std::shared_ptr<RedJit>, std::less<>> bySource;
};
} // namespace

static std::vector<RedArray> describe(const xla::Buffers &side) {
  std::vector<RedArray> arrays;
  arrays.reserve(side.count);
  for (int64_t i = 0; i < side.count; ++i) {
    const xla::Buffer &buffer = *side.buffers[i];
    arrays.push_back({buffer.data, xla::toRedType(buffer.type),
                      static_cast<int32_t>(buffer.rank), buffer.extents,
                      nullptr});
  }
  return arrays;
}

static RedError *execute(const xla::CallFrame &frame) {
  const auto *source = static_cast<xla::Text *>(frame.attributes.values[0]);
  std::shared_ptr<RedJit> jit;
  if (RedError *error =
          Functions::get().find({source->data, source->length}, jit))
    return error;
  std::vector<RedArray> arguments = describe(frame.arguments);
  std::vector<RedArray> results = describe(frame.results);
  CallOptions options;
  return redJitCall(jit.get(), arguments.data(), frame.arguments.count,
                    results.data(), frame.results.count, &options.call);
}

/// Gives an error of XLA's, or null.
static void *handle(xla::CallFrame *frame) {
  auto refuse = [&](const char *message) {
    xla::ErrorArguments arguments{
        {sizeof(arguments), nullptr}, message, xla::kInvalidArgument};
    return frame->api->createError(&arguments);
  };
  // When it is registered, a handler is asked for the version that it follows.
  if (xla::Extension *asked = frame->header.extensions;
      asked && asked->type == xla::kMetadataExtension) {
    xla::Metadata *metadata =
        reinterpret_cast<xla::MetadataExtension *>(asked)->metadata;
    metadata->version = {{sizeof(xla::Version), nullptr},
                         xla::kMajorVersion,
                         xla::kMinorVersion};
    metadata->traits = 0;
    return nullptr;
  }
  if (frame->stage != xla::kExecuteStage || frame->attributes.count != 1 ||
      frame->attributes.kinds[0] != xla::kStringAttribute)
    return refuse("expected a call of red.jax, with its source as a string");
  RedError *error = execute(*frame);
  void *result = error ? refuse(redErrorGetMessage(error)) : nullptr;
  redErrorDestroy(error);
  return result;
}

void python::defineXla(nb::module_ &module) {
  module.def("get_xla_handler",
             [] { return nb::capsule(reinterpret_cast<void *>(handle)); });
  module.def("configure_xla",
             [](const std::string &options, const nb::bytes &cacheFolder) {
               Functions::get().configure(options, cacheFolder);
             });
}

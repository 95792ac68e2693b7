// Reducers and JIT functions, which differ only in how they read their source.

#include "red-c/Jit.h"
#include "red-c/Reducer.h"

#include "Errors.h"
#include "ForPython.h"
#include "Jit/JitFunction.h"

using namespace mlir;
using namespace mlir::red;

struct RedReducer {
  std::unique_ptr<JitFunction> function;
};

struct RedJit {
  std::unique_ptr<JitFunction> function;
};

template <typename Handle>
static RedError *create(FunctionForm form, const char *source, int64_t length,
                        const RedCompileOptions *options, Handle *&handle) {
  handle = nullptr;
  llvm::Expected<Request> request = Request::create(source, length, options);
  if (!request)
    return toError(request.takeError());
  auto function = JitFunction::create(form, request->source, request->options,
                                      request->cacheFolder);
  if (!function)
    return toError(function.takeError());
  handle = new Handle{std::move(*function)};
  return nullptr;
}

static bool isList(const RedArray *arrays, int64_t count) {
  return count == 0 || (count > 0 && arrays);
}

RedError *redReducerCreate(const char *source, int64_t length,
                           const RedCompileOptions *options,
                           RedReducer **reducer) {
  return reducer
             ? create(FunctionForm::OfSlice, source, length, options, *reducer)
             : refuseNull(__func__);
}

void redReducerDestroy(RedReducer *reducer) { delete reducer; }

RedError *redReducerApply(RedReducer *reducer, uint64_t axes,
                          const RedArray *arguments, int64_t argumentCount,
                          const RedArray *results, int64_t resultCount,
                          const RedCall *call) {
  if (!reducer || !isList(arguments, argumentCount) ||
      !isList(results, resultCount))
    return refuseNull(__func__);
  return toError(reducer->function->call(axes,
                                         ArrayRef(arguments, argumentCount),
                                         ArrayRef(results, resultCount), call));
}

RedError *redJitCreate(const char *source, int64_t length,
                       const RedCompileOptions *options, RedJit **jit) {
  return jit ? create(FunctionForm::OfArrays, source, length, options, *jit)
             : refuseNull(__func__);
}

void redJitDestroy(RedJit *jit) { delete jit; }

RedError *redJitPlan(RedJit *jit, const RedArray *arguments,
                     int64_t argumentCount, RedArray *results,
                     int64_t resultCount) {
  if (!jit || !isList(arguments, argumentCount) ||
      !isList(results, resultCount))
    return refuseNull(__func__);
  return toError(jit->function->plan(ArrayRef(arguments, argumentCount),
                                     MutableArrayRef(results, resultCount)));
}

RedError *redJitCall(RedJit *jit, const RedArray *arguments,
                     int64_t argumentCount, const RedArray *results,
                     int64_t resultCount, const RedCall *call) {
  if (!jit || !isList(arguments, argumentCount) ||
      !isList(results, resultCount))
    return refuseNull(__func__);
  return toError(jit->function->call(/*axes=*/0,
                                     ArrayRef(arguments, argumentCount),
                                     ArrayRef(results, resultCount), call));
}

RedError *redReducerMeasure(RedReducer *reducer, uint64_t axes,
                            const RedArray *arguments, int64_t argumentCount,
                            const RedArray *results, int64_t resultCount,
                            int64_t *bytes) {
  return toError(reducer->function
                     ->measure(axes, ArrayRef(arguments, argumentCount),
                               ArrayRef(results, resultCount))
                     .moveInto(*bytes));
}

RedError *redJitMeasure(RedJit *jit, const RedArray *arguments,
                        int64_t argumentCount, const RedArray *results,
                        int64_t resultCount, int64_t *bytes) {
  return toError(jit->function
                     ->measure(/*axes=*/0, ArrayRef(arguments, argumentCount),
                               ArrayRef(results, resultCount))
                     .moveInto(*bytes));
}

RedError *redJitExplain(RedJit *jit, const RedArray *arguments,
                        int64_t argumentCount, const char *const *names,
                        int64_t nameCount,
                        void (*show)(void *data, const char *text),
                        void *data) {
  llvm::Expected<std::string> text = jit->function->explain(
      ArrayRef(arguments, argumentCount), ArrayRef(names, nameCount));
  if (!text)
    return toError(text.takeError());
  show(data, text->c_str());
  return nullptr;
}

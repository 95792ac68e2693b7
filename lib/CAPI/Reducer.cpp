#include "red-c/Reducer.h"

#include "Errors.h"
#include "Jit/Reducer.h"

using namespace mlir;
using namespace mlir::red;

struct RedReducer {
  std::unique_ptr<Reducer> reducer;
};

RedError *redReducerCreate(const char *source, int64_t length,
                           const RedCompileOptions *options,
                           RedReducer **reducer) {
  if (!reducer)
    return refuseNull(__func__);
  *reducer = nullptr;
  llvm::Expected<Request> request = Request::create(source, length, options);
  if (!request)
    return toError(request.takeError());
  auto created =
      Reducer::create(request->source, request->options, request->cacheFolder);
  if (!created)
    return toError(created.takeError());
  *reducer = new RedReducer{std::move(*created)};
  return nullptr;
}

void redReducerDestroy(RedReducer *reducer) { delete reducer; }

RedError *redReducerApply(RedReducer *reducer, uint64_t axes,
                          const RedArray *arguments, int64_t argumentCount,
                          const RedArray *results, int64_t resultCount,
                          const RedCall *call) {
  if (!reducer || !arguments || !results || argumentCount < 0 ||
      resultCount < 0)
    return refuseNull(__func__);
  return toError(reducer->reducer->apply(axes,
                                         ArrayRef(arguments, argumentCount),
                                         ArrayRef(results, resultCount), call));
}

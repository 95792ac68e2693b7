#include "Driver/Session.h"
#include "Errors.h"
#include "Jit/Program.h"

using namespace mlir;
using namespace mlir::red;
using red_abi::OperandType;
using red_abi::Signature;

struct RedFunction {
  const RedEntry *entry;
  const Runtime *runtime;
  const uint8_t *passings;
  const uint8_t *signs;
};

struct RedModule {
  Request request;
  std::unique_ptr<Program> program;
  std::vector<RedFunction> functions;
};

llvm::Expected<Request> Request::create(const char *source, int64_t length,
                                        const RedCompileOptions *options) {
  if (!source || length < 0)
    return createFailure(RedBadOperand, "expected a source and its length");
  RedCompileOptions given = options ? *options : RedCompileOptions{};
  llvm::Expected<Target> target =
      parseTarget(given.target ? given.target : "cpu");
  if (!target)
    return target.takeError();
  llvm::Expected<Pipeline> pipeline =
      describe(*target).parsePipeline(given.pipelineOptions);
  if (!pipeline)
    return pipeline.takeError();
  return Request{std::string(source, length),
                 {std::move(*pipeline)},
                 StringRef(given.cacheFolder).str()};
}

const char *redGetVersion() { return RED_VERSION; }

int32_t redErrorGetStatus(const RedError *error) {
  return error ? error->status : RedSuccess;
}

const char *redErrorGetMessage(const RedError *error) {
  return error ? error->message.c_str() : redDescribeStatus(RedSuccess);
}

void redErrorDestroy(RedError *error) { delete error; }

RedError *redModuleCompile(const char *source, int64_t length,
                           const RedCompileOptions *options,
                           RedModule **module) {
  if (!module)
    return refuseNull(__func__);
  *module = nullptr;
  llvm::Expected<Request> request = Request::create(source, length, options);
  if (!request)
    return toError(request.takeError());
  auto program =
      Program::create(request->source, request->options, request->cacheFolder);
  if (!program)
    return toError(program.takeError());
  std::vector<RedFunction> functions;
  const uint8_t *passings = (*program)->getPassings();
  const uint8_t *signs = (*program)->getSigns();
  for (const RedEntry &entry : (*program)->getEntries()) {
    functions.push_back({&entry, &(*program)->getRuntime(), passings, signs});
    Signature signature(entry);
    passings += signature.countArguments();
    signs += signature.countArguments() + signature.countResults();
  }
  *module = new RedModule{std::move(*request), std::move(*program),
                          std::move(functions)};
  return nullptr;
}

void redModuleDestroy(RedModule *module) { delete module; }

RedError *redModuleList(const RedModule *module,
                        void (*show)(void *, const char *, const char *),
                        void *data) {
  if (!module || !show)
    return refuseNull(__func__);
  Listing listing;
  if (RedError *error = toError(runCompiler([&] {
        return compile(module->request.source, module->request.options,
                       &listing)
            .takeError();
      })))
    return error;
  for (const auto &[stage, text] : listing)
    show(data, stage.c_str(), text.c_str());
  return nullptr;
}

RedError *redModuleLookup(const RedModule *module, const char *name,
                          const RedFunction **function) {
  if (!module || !name || !function)
    return refuseNull(__func__);
  std::string names;
  for (const RedFunction &each : module->functions) {
    *function = &each;
    if (StringRef(each.entry->name) == name)
      return nullptr;
    names += (names.empty() ? "" : ", ") + std::string(each.entry->name);
  }
  *function = nullptr;
  return new RedError{RedNotFound, "expected one of the functions " + names +
                                       "; found '" + name + "'"};
}

const RedFunction *redModuleGetFunction(const RedModule *module,
                                        int64_t number) {
  return static_cast<size_t>(number) < module->functions.size()
             ? &module->functions[number]
             : nullptr;
}

const char *redFunctionGetName(const RedFunction *function) {
  return function->entry->name;
}

int64_t redFunctionCountArguments(const RedFunction *function) {
  return Signature(*function->entry).countArguments();
}

int64_t redFunctionCountResults(const RedFunction *function) {
  return Signature(*function->entry).countResults();
}

static RedOperandType describe(const RedFunction *function, OperandType type) {
  bool isScalar = type.getForm() == OperandType::Scalar;
  return {type.getType(),
          type.getRank(),
          isScalar,
          type.getForm() == OperandType::Strided,
          !isScalar && Signature(*function->entry).isOnDevice(),
          type.getShape()};
}

RedOperandType redFunctionGetArgument(const RedFunction *function,
                                      int64_t number) {
  if (number < 0 || number >= redFunctionCountArguments(function))
    return {};
  return describe(function, Signature(*function->entry).getArgument(number));
}

RedOperandType redFunctionGetResult(const RedFunction *function,
                                    int64_t number) {
  if (number < 0 || number >= redFunctionCountResults(function))
    return {};
  return describe(function, Signature(*function->entry).getResult(number));
}

int32_t redFunctionGetPassing(const RedFunction *function, int64_t number) {
  if (number < 0 || number >= redFunctionCountArguments(function))
    return RedByValue;
  return function->passings[number];
}

int32_t redFunctionGetArgumentSignedness(const RedFunction *function,
                                         int64_t number) {
  if (number < 0 || number >= redFunctionCountArguments(function))
    return RedSignless;
  return function->signs[number];
}

int32_t redFunctionGetResultSignedness(const RedFunction *function,
                                       int64_t number) {
  if (number < 0 || number >= redFunctionCountResults(function))
    return RedSignless;
  return function->signs[redFunctionCountArguments(function) + number];
}

static RedError *checkCounts(const RedFunction *function, int64_t arguments,
                             int64_t results) {
  if (!function)
    return refuseNull("a call");
  auto check = [&](StringRef role, int64_t expected, int64_t found) {
    return expected == found
               ? nullptr
               : toError(createFailure(RedBadOperand,
                                       "expected " + Twine(expected) + " " +
                                           role + (expected == 1 ? "" : "s") +
                                           " for @" + function->entry->name +
                                           ", found " + Twine(found)));
  };
  RedError *error =
      check("argument", redFunctionCountArguments(function), arguments);
  return error ? error
               : check("result", redFunctionCountResults(function), results);
}

RedError *redFunctionPlan(const RedFunction *function,
                          const RedArray *arguments, int64_t argumentCount,
                          RedArray *results, int64_t resultCount,
                          const RedCall *call, int64_t *workspaceBytes) {
  if (RedError *error = checkCounts(function, argumentCount, resultCount))
    return error;
  const Runtime &runtime = *function->runtime;
  return toError(runtime.check(
      runtime.plan(function->entry, arguments, results, call, workspaceBytes)));
}

RedError *redFunctionCall(const RedFunction *function,
                          const RedArray *arguments, int64_t argumentCount,
                          RedArray *results, int64_t resultCount,
                          const RedCall *call) {
  if (RedError *error = checkCounts(function, argumentCount, resultCount))
    return error;
  // An argument may be misaligned only if the function just reads it. That is
  // checked here, since the runtime does not know which arguments are written.
  for (int64_t number = 0; arguments && number < argumentCount; ++number)
    if (function->passings[number] == RedWritten &&
        reinterpret_cast<uintptr_t>(arguments[number].data) %
                red_abi::describeType(
                    redFunctionGetArgument(function, number).type)
                    .bytes !=
            0)
      return toError(createFailure(
          RedBadOperand, "argument " + Twine(number) + " of @" +
                             function->entry->name +
                             " is written: expected data that is aligned to "
                             "its elements, found an address that is not"));
  const Runtime &runtime = *function->runtime;
  return toError(
      runtime.check(runtime.call(function->entry, arguments, results, call)));
}

void redFunctionFreeResult(const RedFunction *function, int64_t number,
                           RedArray *result, const RedCall *call) {
  function->runtime->freeResult(
      redFunctionGetResult(function, number).isOnDevice,
      std::exchange(result->data, nullptr), call);
}

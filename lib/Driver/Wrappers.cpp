#include "Wrappers.h"

#include "llvm/IR/IRBuilder.h"

using namespace llvm;

/// A function that takes a `closure` with the arguments of `body`, and leaves
/// its result, if any, in the field after them.
static Function *createUnpacker(Function &body, StructType *closure) {
  IRBuilder<> builder(body.getContext());
  Function *unpacker = Function::Create(
      FunctionType::get(builder.getVoidTy(), builder.getPtrTy(), false),
      Function::InternalLinkage, "red.unpack", body.getParent());
  builder.SetInsertPoint(BasicBlock::Create(body.getContext(), "", unpacker));
  auto locate = [&](unsigned field) {
    return builder.CreateStructGEP(closure, unpacker->getArg(0), field);
  };
  SmallVector<Value *> arguments;
  for (Argument &argument : body.args())
    arguments.push_back(
        builder.CreateLoad(argument.getType(), locate(argument.getArgNo())));
  Value *result = builder.CreateCall(&body, arguments);
  if (!result->getType()->isVoidTy())
    builder.CreateStore(result, locate(body.arg_size()));
  builder.CreateRetVoid();
  return unpacker;
}

static void isolate(Function &body) {
  Module &module = *body.getParent();
  Function *wrapper =
      Function::Create(body.getFunctionType(), body.getLinkage(), "", &module);
  wrapper->copyAttributesFrom(&body);
  wrapper->takeName(&body);
  body.setLinkage(Function::InternalLinkage);

  Type *result = body.getReturnType();
  SmallVector<Type *> fields(body.getFunctionType()->params());
  if (!result->isVoidTy())
    fields.push_back(result);
  StructType *type = StructType::get(module.getContext(), fields);

  IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", wrapper));
  Value *closure = builder.CreateAlloca(type);
  for (Argument &argument : wrapper->args())
    builder.CreateStore(
        &argument, builder.CreateStructGEP(type, closure, argument.getArgNo()));
  builder.CreateCall(
      module.getOrInsertFunction("redRunIsolated", builder.getVoidTy(),
                                 builder.getPtrTy(), builder.getPtrTy()),
      {createUnpacker(body, type), closure});
  if (result->isVoidTy())
    builder.CreateRetVoid();
  else
    builder.CreateRet(builder.CreateLoad(
        result, builder.CreateStructGEP(type, closure, body.arg_size())));
}

void mlir::red::isolateWrappers(Module &module) {
  for (Function *function : to_vector(make_pointer_range(module)))
    if (!function->isDeclaration() &&
        function->getName().starts_with("_mlir_ciface_"))
      isolate(*function);
}

// A parallel loop becomes a function over a range of tasks, and a closure on
// the stack. Unlike `omp` ops, that lets a host supply its own thread pool.

#include "Conversion/Common/Buffers.h"
#include "Conversion/Common/CallingConvention.h"
#include "Steps.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

static void lower(scf::ParallelOp loop, func::FuncOp core,
                  const LLVMTypeConverter &converter, SymbolTable &symbols) {
  Emitter emitter(loop, symbols);
  Type pointer = LLVM::LLVMPointerType::get(loop.getContext());
  Type index = emitter.getIndexType();
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(loop.getRegion(), captures);
  auto closureType = LLVM::LLVMStructType::getLiteral(
      loop.getContext(), llvm::map_to_vector(captures, [&](Value value) {
        return converter.convertType(value.getType());
      }));

  func::FuncOp range = emitter.createFunction((core.getName() + "_range").str(),
                                              {pointer, index, index}, {});
  emitter.define(range, [&](ValueRange arguments) {
    Value fields = LLVM::LoadOp::create(emitter, closureType, arguments[0]);
    IRMapping mapping;
    for (auto [i, value] : llvm::enumerate(captures))
      mapping.map(value, castUnrealized(
                             emitter, value.getType(),
                             LLVM::ExtractValueOp::create(emitter, fields, i)));
    emitter.loop(emitter.index(arguments[1]), emitter.index(arguments[2]), 1,
                 [&](Index task) {
                   mapping.map(loop.getInductionVars().front(),
                               task.get(emitter));
                   for (Operation &op : loop.getBody()->without_terminator())
                     emitter.clone(op, mapping);
                 });
    func::ReturnOp::create(emitter);
  });

  Value fields = LLVM::PoisonOp::create(emitter, closureType);
  for (auto [i, value] : llvm::enumerate(captures))
    fields = LLVM::InsertValueOp::create(
        emitter, fields,
        castUnrealized(emitter, closureType.getBody()[i], value), i);
  Value one = LLVM::ConstantOp::create(emitter, emitter.getI64Type(), 1);
  Value closure = LLVM::AllocaOp::create(emitter, pointer, closureType, one);
  LLVM::StoreOp::create(emitter, fields, closure);
  Value run = func::ConstantOp::create(emitter, range.getFunctionType(),
                                       range.getName());
  emitter.callExternal("redParallelFor", {},
                       {findMarkedArgument(core, kContextAttrName),
                        findMarkedArgument(core, kThreadsAttrName),
                        loop.getUpperBound().front(), run, closure});
  loop.erase();
}

void red::lowerParallelLoops(ModuleOp module) {
  SymbolTable symbols(module);
  LLVMTypeConverter converter(module.getContext());
  for (auto core : llvm::to_vector(module.getOps<func::FuncOp>())) {
    if (!findMarkedArgument(core, kContextAttrName) ||
        !findMarkedArgument(core, kThreadsAttrName))
      continue;
    for (scf::ParallelOp loop : collectOps<scf::ParallelOp>(core))
      lower(loop, core, converter, symbols);
    // LLVM IR has no place for the marks.
    core.removeArgAttrsAttr();
  }
}

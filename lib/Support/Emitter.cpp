#include "red/Support/Emitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::red;

/// So that no vector in a scratch array straddles two cache lines.
static constexpr int64_t kStackAlignment = 64;

Emitter::Emitter(Operation *op, SymbolTable &symbols)
    : ImplicitLocOpBuilder(op->getLoc(), op), symbols(symbols),
      entry(op->getBlock()) {
  while (!entry->getParentOp()->hasTrait<OpTrait::IsIsolatedFromAbove>())
    entry = entry->getParentOp()->getBlock();
  entry = &entry->getParent()->front();
}

void Emitter::loop(Index begin, Index end, Index step,
                   function_ref<void(Index)> body) {
  loop(begin, end, step, {}, [&](Index i, const State &) {
    body(i);
    return State();
  });
}

State Emitter::loop(Index begin, Index end, Index step, const State &start,
                    function_ref<State(Index, const State &)> body) {
  if ((begin >= end).isTrue())
    return start;
  if (begin.getConstant() && end.getConstant() &&
      (begin + step >= end).isTrue())
    return body(begin, start);
  SmallVector<Value, 3> bounds{begin.get(*this), end.get(*this),
                               step.get(*this)};
  auto op =
      scf::ForOp::create(*this, bounds[0], bounds[1], bounds[2], flatten(start),
                         [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  State next = body(index(op.getInductionVar()),
                    unflatten(start, op.getRegionIterArgs()));
  scf::YieldOp::create(*this, flatten(next));
  return unflatten(start, op.getResults());
}

void Emitter::when(Condition condition, function_ref<void()> then,
                   function_ref<void()> otherwise) {
  if (condition.isTrue() || condition.isFalse()) {
    if (function_ref<void()> taken = condition.isTrue() ? then : otherwise)
      taken();
    return;
  }
  auto op = scf::IfOp::create(*this, condition.get(*this),
                              static_cast<bool>(otherwise));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  then();
  if (otherwise) {
    setInsertionPointToStart(op.elseBlock());
    otherwise();
  }
}

State Emitter::choose(Condition condition, function_ref<State()> then,
                      function_ref<State()> otherwise) {
  if (condition.isTrue() || condition.isFalse())
    return condition.isTrue() ? then() : otherwise();
  State model;
  auto branch = [&](function_ref<State()> body) {
    return [&, body](OpBuilder &nested, Location) {
      InsertionGuard guard(*this);
      restoreInsertionPoint(nested.saveInsertionPoint());
      model = body();
      scf::YieldOp::create(*this, flatten(model));
    };
  };
  auto op = scf::IfOp::create(*this, condition.get(*this), branch(then),
                              branch(otherwise));
  return unflatten(model, op.getResults());
}

Index Emitter::chooseIndex(Condition condition, function_ref<Index()> then,
                           Index otherwise) {
  auto yield = [&](Index value) {
    return State{{Lanes(*this, value.get(*this))}};
  };
  return index(Value(choose(
      condition, [&] { return yield(then()); },
      [&] { return yield(otherwise); })[0][0]));
}

func::FuncOp Emitter::createFunction(StringRef name, TypeRange arguments,
                                     TypeRange results) {
  auto function =
      func::FuncOp::create(getLoc(), name, getFunctionType(arguments, results));
  function.setPrivate();
  function->setAttr("llvm.linkage", LLVM::LinkageAttr::get(
                                        getContext(), LLVM::Linkage::Internal));
  function->setAttr(kGeneratedAttrName, getUnitAttr());
  symbols.insert(function);
  return function;
}

void Emitter::define(func::FuncOp function,
                     function_ref<void(ValueRange)> body) {
  InsertionGuard guard(*this);
  Block *outer = std::exchange(entry, function.addEntryBlock());
  setInsertionPointToStart(entry);
  body(entry->getArguments());
  entry = outer;
}

/// Moves the ops of `body` into a new function. Its arguments are `captures`:
/// the outer values in use, constants apart.
static func::FuncOp moveIntoFunction(Emitter &emitter, StringRef name,
                                     Region &body,
                                     SmallVectorImpl<Value> &captures) {
  OpBuilder::InsertionGuard guard(emitter);
  Block &block = body.front();
  SetVector<Value> outer;
  getUsedValuesDefinedAbove(body, outer);
  emitter.setInsertionPointToStart(&block);
  for (Value value : outer) {
    Operation *op = value.getDefiningOp();
    if (op && op->hasTrait<OpTrait::ConstantLike>()) {
      replaceAllUsesInRegionWith(value, emitter.clone(*op)->getResult(0), body);
      continue;
    }
    captures.push_back(value);
    replaceAllUsesInRegionWith(
        value, block.addArgument(value.getType(), value.getLoc()), body);
  }
  emitter.setInsertionPointToEnd(&block);
  func::ReturnOp::create(emitter);
  func::FuncOp function =
      emitter.createFunction(name, block.getArgumentTypes(), {});
  function.getBody().takeBody(body);
  return function;
}

func::CallOp Emitter::outline(StringRef name, function_ref<void()> body) {
  auto holder = scf::ExecuteRegionOp::create(*this, TypeRange());
  Block *outer = std::exchange(entry, createBlock(&holder.getRegion()));
  body();
  entry = outer;
  SmallVector<Value> captures;
  func::FuncOp function =
      moveIntoFunction(*this, name, holder.getRegion(), captures);
  setInsertionPointAfter(holder);
  holder.erase();
  return func::CallOp::create(*this, function, captures);
}

ValueRange Emitter::callExternal(StringRef name, TypeRange results,
                                 ValueRange arguments) {
  if (!symbols.lookup(name))
    createFunction(name, arguments.getTypes(), results)
        ->setDiscardableAttrs(getDictionaryAttr({}));
  return func::CallOp::create(*this, name, results, arguments).getResults();
}

Value Emitter::allocateOnStack(Type element, Index size) {
  InsertionGuard guard(*this);
  SmallVector<Value, 1> dynamicSize;
  if (size.getConstant())
    setInsertionPointToStart(entry);
  else
    dynamicSize.push_back(size.get(*this));
  return memref::AllocaOp::create(
      *this,
      MemRefType::get(size.getConstant().value_or(ShapedType::kDynamic),
                      element),
      dynamicSize, getI64IntegerAttr(kStackAlignment));
}

Lanes Emitter::load(Value buffer, Index at, int64_t lanes) {
  Value index = at.get(*this);
  if (lanes == 1)
    return Lanes(*this, memref::LoadOp::create(*this, buffer, index));
  auto type = VectorType::get(lanes, getElementTypeOrSelf(buffer));
  return Lanes(*this, vector::LoadOp::create(*this, type, buffer, index));
}

void Emitter::store(Lanes value, Value buffer, Index at) {
  Value index = at.get(*this);
  if (value.size() == 1)
    memref::StoreOp::create(*this, value, buffer, index);
  else
    vector::StoreOp::create(*this, value, buffer, index);
}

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

State Emitter::loopUntil(Index begin, Index end, Index step, const State &start,
                         IsDone isDone,
                         function_ref<State(Index, const State &)> body) {
  if (!isDone || (begin + step >= end).isTrue())
    return loop(begin, end, step, start, body);
  // Only the exit depends on `isDone`. If the counter did, each turn's loads
  // would wait for those of the turn before.
  SmallVector<Value> carried = flatten(start);
  llvm::append_values(carried, begin.get(*this), (begin < end).get(*this));
  auto op = scf::WhileOp::create(
      *this, ValueRange(carried).drop_back().getTypes(), carried);
  InsertionGuard guard(*this);
  auto createBody = [&](Region &region, TypeRange types) -> ValueRange {
    return createBlock(&region, {}, types,
                       SmallVector<Location>(types.size(), getLoc()))
        ->getArguments();
  };
  ValueRange before = createBody(op.getBefore(), op.getOperandTypes());
  scf::ConditionOp::create(*this, before.back(), before.drop_back());

  ValueRange after = createBody(op.getAfter(), op.getResultTypes());
  Index i = index(after.back());
  State state = body(i, unflatten(start, after.drop_back()));
  Index goesOn = chooseIndex(
      i + step < end, [&] { return select(isDone(state), 0, 1); },
      [&] { return 0; });
  SmallVector<Value> yielded = flatten(state);
  llvm::append_values(yielded, (i + step).get(*this), (goesOn != 0).get(*this));
  scf::YieldOp::create(*this, yielded);
  return unflatten(start, op.getResults().drop_back());
}

Index Emitter::loopIndex(Index begin, Index end, Index step, Index start,
                         function_ref<Index(Index, Index)> body) {
  auto wrap = [&](Index number) {
    return State{{Lanes(*this, number.get(*this))}};
  };
  auto unwrap = [&](const State &state) { return index(Value(state[0][0])); };
  return unwrap(
      loop(begin, end, step, wrap(start), [&](Index i, const State &previous) {
        return wrap(body(i, unwrap(previous)));
      }));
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
  // The result types are known only once the branches are there.
  auto draft =
      scf::IfOp::create(*this, TypeRange(), condition.get(*this),
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  State model;
  for (auto [region, body] :
       llvm::zip(draft->getRegions(), std::array{then, otherwise})) {
    InsertionGuard guard(*this);
    createBlock(&region);
    model = body();
    scf::YieldOp::create(*this, flatten(model));
  }
  auto op = scf::IfOp::create(*this, draft.thenYield().getOperandTypes(),
                              draft.getCondition(),
                              /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [region, drafted] :
       llvm::zip(op->getRegions(), draft->getRegions()))
    region.takeBody(drafted);
  draft.erase();
  return unflatten(model, op.getResults());
}

Index Emitter::chooseIndex(Condition condition, function_ref<Index()> then,
                           function_ref<Index()> otherwise) {
  SmallVector<std::optional<int64_t>, 2> constants;
  auto yield = [&](Index value) {
    constants.push_back(value.getConstant());
    return State{{Lanes(*this, value.get(*this))}};
  };
  Value result = choose(
      condition, [&] { return yield(then()); },
      [&] { return yield(otherwise()); })[0][0];
  if (constants.front() && llvm::all_equal(constants))
    return *constants.front();
  return index(result);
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

SmallVector<Value> Emitter::isolate(Region &region, function_ref<void()> body) {
  // While it is emitted, the block is where the outer values are in scope.
  auto holder = scf::ExecuteRegionOp::create(*this, TypeRange());
  Block *block = createBlock(&holder.getRegion());
  Block *outerEntry = std::exchange(entry, block);
  body();
  entry = outerEntry;

  SetVector<Value> outer;
  getUsedValuesDefinedAbove(holder.getRegion(), outer);
  SmallVector<Value> captures;
  DenseMap<Value, Value> inners;
  setInsertionPointToStart(block);
  for (Value value : outer) {
    Operation *op = value.getDefiningOp();
    Value &inner = inners[value];
    if (op && op->hasTrait<OpTrait::ConstantLike>()) {
      inner = clone(*op)->getResult(0);
    } else {
      inner = block->addArgument(value.getType(), value.getLoc());
      captures.push_back(value);
    }
  }
  // A value may have thousands of uses elsewhere, which are not looked at.
  holder.walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (Value inner = inners.lookup(operand.get()))
        operand.set(inner);
  });
  region.takeBody(holder.getRegion());
  setInsertionPointAfter(holder);
  holder.erase();
  return captures;
}

func::CallOp Emitter::outline(StringRef name, function_ref<void()> body) {
  func::FuncOp function = createFunction(name, {}, {});
  SmallVector<Value> captures = isolate(function.getBody(), [&] {
    body();
    func::ReturnOp::create(*this);
  });
  function.setFunctionType(
      getFunctionType(ValueRange(captures).getTypes(), {}));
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

Lanes Emitter::load(Value buffer, Index at, int64_t lanes, bool isAligned) {
  Value index = at.get(*this);
  if (lanes == 1)
    return Lanes(*this, memref::LoadOp::create(*this, buffer, index));
  auto type = VectorType::get(lanes, getElementTypeOrSelf(buffer));
  auto op = vector::LoadOp::create(*this, type, buffer, index);
  if (isAligned)
    op.setAlignment(lanes * type.getElementTypeBitWidth() / 8);
  return Lanes(*this, op);
}

void Emitter::store(Lanes value, Value buffer, Index at) {
  Value index = at.get(*this);
  if (value.size() == 1)
    memref::StoreOp::create(*this, value, buffer, index);
  else
    vector::StoreOp::create(*this, value, buffer, index);
}

Index Emitter::findFirst(Index begin, Index end,
                         function_ref<Condition(Index)> holds) {
  // Each step settles one bit of the answer's distance from `begin`. No branch
  // depends on the data, so none is mispredicted.
  Index bits = bitWidth(end - begin);
  return loopIndex(0, bits, 1, begin, [&](Index step, Index found) {
    Index next = min(found + powerOfTwo(bits - 1 - step), end);
    return select(holds(next - 1), found, next);
  });
}

Index Emitter::loadIndex(Value buffer, Index at) {
  return toIndex(load(buffer, at));
}

void Emitter::storeIndex(Index number, Value buffer, Index at) {
  Type element = cast<MemRefType>(buffer.getType()).getElementType();
  store(Lanes::index(*this, element, 1, number), buffer, at);
}

Index Emitter::toIndex(Value integer) {
  return index(
      Value(arith::IndexCastOp::create(*this, getIndexType(), integer)));
}

#include "Contraction.h"

#include "Rescue.h"
#include "StateArray.h"

using namespace mlir;
using namespace mlir::red;

CombinerSet red::createContractionCombiners(StridedOp op,
                                            Instructions instructions) {
  // Without flags, a set would also look for the peak that a rescue needs.
  instructions.rangeFlags = true;
  return {op, {instructions}};
}

/// The multiplication whose results are all that `op` adds up, if it and the
/// addition can be one instruction.
static arith::MulFOp findFusedProduct(StridedOp op) {
  SmallVector<CombinerOpInterface> all = op.getCombiners();
  auto sum = dyn_cast<CombineOp>(*all.front());
  if (all.size() != 1 || !sum)
    return nullptr;
  CombinerAttr combiner = sum.getCombiner();
  bool isPlain = combiner.getKind() == Kind::Sum && !combiner.ignoresNan() &&
                 combiner.getAcc() == combiner.getInput() &&
                 !isNarrowFloat(combiner.getAcc());
  return isPlain ? sum.getTerm().getDefiningOp<arith::MulFOp>() : nullptr;
}

bool red::rescuesSlices(StridedOp op) {
  return !findFusedProduct(op) &&
         createContractionCombiners(op, {}).getTraits().mayNeedRescue;
}

static SmallVector<Value> findRoots(StridedOp op) {
  if (arith::MulFOp product = findFusedProduct(op))
    return product->getOperands();
  return getTerms(*op.getBody());
}

SmallVector<Value> red::findFactors(StridedOp op, ArrayRef<size_t> inputs) {
  // A value that is in neither set needs no input at all.
  DenseSet<Value> needsThese;
  DenseSet<Value> needsOthers;
  for (BlockArgument element :
       op.getBody()->getArguments().take_front(op.getInputs().size()))
    (llvm::is_contained(inputs, element.getArgNumber()) ? needsThese
                                                        : needsOthers)
        .insert(element);
  for (Operation &inner : *op.getBody())
    for (DenseSet<Value> *set : {&needsThese, &needsOthers})
      if (llvm::any_of(inner.getOperands(),
                       [&](Value operand) { return set->contains(operand); }))
        set->insert_range(inner.getResults());

  SmallVector<Value> factors;
  SetVector<Value> wanted(llvm::from_range, findRoots(op));
  for (size_t next = 0; next < wanted.size(); ++next) {
    Value value = wanted[next];
    if (!needsThese.contains(value))
      continue;
    // A value such as an `index` has no form in memory.
    if (needsOthers.contains(value) || !isSupportedElementType(value.getType()))
      wanted.insert_range(value.getDefiningOp()->getOperands());
    else
      factors.push_back(value);
  }
  return factors;
}

Type red::getStoredFactorType(Type type) {
  if (type.isFloat() && !isNarrowFloat(type))
    return type;
  return IntegerType::get(type.getContext(),
                          std::max(type.getIntOrFloatBitWidth(), 8U));
}

int64_t red::countFactorBytes(ArrayRef<Value> factors) {
  int64_t bytes = 0;
  for (Value factor : factors)
    bytes += getStoredFactorType(factor.getType()).getIntOrFloatBitWidth() / 8;
  return bytes;
}

Lanes red::toStoredFactor(Lanes factor) {
  Type type = getStoredFactorType(factor.getElementType());
  return factor.getBits() == 1 ? factor.cast<arith::ExtUIOp>(type)
                               : factor.bitcast(type);
}

Contraction::Contraction(Emitter &emitter, const Core &core, Operands &operands)
    : combiners(
          createContractionCombiners(core.op, operands.getInstructions())),
      emitter(emitter), core(core), operands(operands),
      roots(findRoots(core.op)), addsProducts(findFusedProduct(core.op)) {}

Fields Contraction::prepareStep(ValueRange known, const Fields &values,
                                int64_t lanes) const {
  return operands.evaluate(roots, known, values, lanes);
}

void Contraction::write(const Access &access, const State &state) const {
  Index length = countPoints(core.layout.reduced);
  auto writePlainly = [&] {
    operands.write(access, combiners.finish(state, length));
  };
  if (!rescuesSlices(core.op))
    return writePlainly();
  if (access.lanes == 1)
    return finishWithRescue(emitter, operands, combiners, core.layout,
                            access.offsets, state);
  Lanes doubts = combiners.isDoubtful(state, length);
  if (access.valid)
    doubts = doubts & Lanes::tailMask(emitter, emitter.getI32Type(),
                                      access.lanes, *access.valid);
  auto writeOneByOne = [&] {
    StateArray each = StateArray::allocate(emitter, state, access.lanes);
    each.store(state, 0);
    emitter.loop(access.valid.value_or(access.lanes), [&](Index lane) {
      write({advance(access.offsets, access.strides, lane)}, each.load(lane));
    });
  };
  emitter.when(holdsInAnyLane(doubts), writeOneByOne, writePlainly);
}

SmallVector<State> Contraction::reduceRun(size_t results, int64_t lanes,
                                          Span run, WalkRun walk) const {
  // Each sweep hands what it has found to the next.
  SmallVector<State> states(results);
  for (Sweep sweep{0, lanes};
       sweep.number < combiners.getTraits().countSweeps(sweep);
       ++sweep.number) {
    auto takeStep = [&](const State &accumulators,
                        function_ref<Fields(size_t)> prepare, Index number) {
      State next;
      for (size_t result = 0; result < results; ++result) {
        Fields element = prepare(result);
        State own = combiners.pick(accumulators, result);
        next.append(
            addsProducts
                ? State{{multiplyAdd(element[0], element[1], own[0][0],
                                     operands.getInstructions())}}
                : combiners.step(sweep, own, element, number, states[result]));
      }
      return next;
    };
    State last = walk(
        joinLists(SmallVector<State>(results, combiners.start(emitter, sweep))),
        takeStep);
    for (auto [result, state] : llvm::enumerate(states))
      state = combiners.conclude(
          sweep, combiners.settle(sweep, combiners.pick(last, result)), state,
          Leaf{run.size, 1});
  }
  for (State &state : states)
    state = combiners.advance(state, run.begin);
  return states;
}

void red::contractSlice(Emitter &emitter, const Core &core,
                        const Instructions &instructions,
                        const Offsets &first) {
  Operands operands(emitter, core.op, core.operands, instructions);
  Contraction contraction(emitter, core, operands);
  const CombinerSet &combiners = contraction.combiners;
  ValueRange elements =
      core.op.getBody()->getArguments().take_front(operands.getNumInputs());

  auto reduceRun = [&](Span run) {
    auto walk = [&](const State &start, Contraction::TakeStep takeStep) {
      return emitter.loop(
          0, run.size, 1, start, [&](Index number, const State &previous) {
            Point point =
                locate({first}, core.layout.reduced, run.begin + number);
            Fields loaded;
            for (size_t input = 0; input < elements.size(); ++input)
              loaded.push_back(operands.load(input, {point.offsets}));
            return takeStep(
                previous,
                [&](size_t) {
                  return contraction.prepareStep(elements, loaded);
                },
                number);
          });
    };
    return contraction.reduceRun(1, 1, run, walk).front();
  };
  auto reduceLeaf = [&](Span leaf) {
    return emitter.loop(
        0, ceilDiv(leaf.size, kContractionRun), 1,
        combiners.identity(emitter, 1), [&](Index number, const State &total) {
          Span run = getPiece(leaf.size, kContractionRun, number);
          State next = reduceRun({leaf.begin + run.begin, run.size});
          return combiners.merge(total, next);
        });
  };

  Index length = countPoints(core.layout.reduced);
  State total = mergeLeaves(
      emitter, combiners, ceilDiv(length, kContractionLeaf), [&](Index leaf) {
        return reduceLeaf(getPiece(length, kContractionLeaf, leaf));
      });
  contraction.write({first}, total);
}

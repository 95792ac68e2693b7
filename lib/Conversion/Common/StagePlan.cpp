#include "StagePlan.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Schedule/Common/Schedule.h"

using namespace mlir;
using namespace mlir::red;

/// Each takes a strip's worth of the L1 cache.
static constexpr size_t kMostKeptTerms = 2;
/// About what a function such as `exp` takes, in instructions.
static constexpr int64_t kFunctionCost = 16;

static int64_t getCost(Operation *op) {
  if (op->hasTrait<OpTrait::ConstantLike>())
    return 0;
  bool isFunction = isa<math::MathDialect>(op->getDialect()) &&
                    !isa<math::AbsFOp, math::AbsIOp, math::CopySignOp,
                         math::FloorOp, math::FmaOp, math::FPowIOp>(op);
  return isFunction ? kFunctionCost : 1;
}

StagePlan::StagePlan(StridedOp op, Keeping keeping) : stages(op), op(op) {
  findSliceValues();
  numSliceValues = temporaries.size();
  SmallVector<Value> terms;
  if (keeping != Keeping::Nothing)
    terms = findCostlyTerms();
  if (keeping == Keeping::InOutput) {
    size_t last = op.getOutputs().size() - 1;
    if (terms.size() == 1 && stages.writesPoints(last) &&
        terms.front().getType() == getElementTypeOrSelf(op.getOutputs()[last]))
      parked = terms.front();
    else
      terms.clear();
  } else {
    temporaries.insert_range(terms);
  }

  for (unsigned stage = 0; stage < stages.countReductions(); ++stage) {
    DenseSet<Value> needed = findNeeded(getPointRoots(stage));
    auto kept = llvm::filter_to_vector(terms, [&](Value term) {
      return needed.contains(term) && !written.contains(term);
    });
    addMap(kept, llvm::map_to_vector(
                     kept, [&](Value term) { return getSlot(term); }));
    addReduction(stage);
  }
  Slots outputs;
  size_t firstOutput = op.getFirstOutput();
  for (size_t number = 0; number < op.getOutputs().size(); ++number)
    if (stages.writesPoints(number))
      outputs.push_back(firstOutput + number);
  addMap(getPointRoots(stages.countReductions()), outputs);
}

/// Those that points need, or the epilogue of a later stage. The table and the
/// stand-in of a gather have no value to keep.
void StagePlan::findSliceValues() {
  for (Operation &inner : op.getBody()->without_terminator())
    for (Value operand : isa<GatherOp>(inner)
                             ? cast<GatherOp>(inner).getIndices()
                             : inner.getOperands())
      if (Value result = inner.getResult(0);
          stages.isOfSlice(operand) &&
          (stages.isOfPoint(result) ||
           stages.getStage(result) > stages.getStage(operand)))
        temporaries.insert(operand);
  for (Value yielded : getPointRoots(stages.countReductions()))
    if (stages.isOfSlice(yielded))
      temporaries.insert(yielded);
}

/// The terms of a stage, or after the last one the outputs.
SmallVector<Value> StagePlan::getPointRoots(unsigned stage) const {
  SmallVector<Value> terms;
  if (stage == stages.countReductions()) {
    for (OpOperand &yielded : op.getBody()->getTerminator()->getOpOperands())
      if (stages.writesPoints(yielded.getOperandNumber()))
        terms.push_back(yielded.get());
    return terms;
  }
  for (CombinerOpInterface combine : op.getCombiners())
    if (stages.getStageOfTerms(combine) == stage)
      llvm::append_range(terms, combine->getOperands());
  return terms;
}

DenseSet<Value> StagePlan::findNeeded(ValueRange roots) const {
  DenseSet<Value> needed(llvm::from_range, roots);
  for (Operation &inner : llvm::reverse(op.getBody()->without_terminator()))
    if (llvm::any_of(inner.getResults(), [&](Value result) {
          return stages.isOfPoint(result) && needed.contains(result);
        }))
      needed.insert_range(inner.getOperands());
  return needed;
}

/// The last values that two stages have in common, if a function leads to them.
SmallVector<Value> StagePlan::findCostlyTerms() const {
  DenseMap<Value, unsigned> uses;
  DenseSet<Value> roots;
  for (unsigned stage = 0; stage <= stages.countReductions(); ++stage) {
    roots.insert_range(getPointRoots(stage));
    for (Value value : findNeeded(getPointRoots(stage)))
      ++uses[value];
  }
  // The cost of each value, from the inputs or from the terms already kept.
  DenseMap<Value, int64_t> costs;
  SmallVector<Value> terms;
  for (Operation &inner : op.getBody()->without_terminator()) {
    Value value = inner.getResult(0);
    if (!stages.isOfPoint(value) || uses.lookup(value) < 2)
      continue;
    int64_t cost = getCost(&inner);
    for (Value operand : inner.getOperands())
      cost = std::max(cost, getCost(&inner) + costs.lookup(operand));
    bool isLast = roots.contains(value) ||
                  llvm::any_of(value.getUsers(), [&](Operation *user) {
                    return uses.lookup(user->getResult(0)) < 2;
                  });
    if (isLast && cost >= kFunctionCost && terms.size() < kMostKeptTerms &&
        isSupportedElementType(value.getType()))
      terms.push_back(value);
    else
      costs[value] = cost;
  }
  return terms;
}

size_t StagePlan::getSlot(Value value) const {
  if (value == parked)
    return op.getBuffers().size() - 1;
  return op.getBuffers().size() +
         (llvm::find(temporaries, value) - temporaries.begin());
}

Value StagePlan::getValue(size_t slot) const {
  size_t numBuffers = op.getBuffers().size();
  if (slot == numBuffers - 1)
    return parked;
  return slot < numBuffers ? op.getBody()->getArgument(slot)
                           : temporaries[slot - numBuffers];
}

void StagePlan::trace(StageStep &step, Value value, Slots &read) {
  auto add = [&](size_t slot) {
    if (!llvm::is_contained(read, slot))
      read.push_back(slot);
  };
  if (written.contains(value))
    return add(getSlot(value));
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (argument.getArgNumber() <
        op.getInputs().size() + op.getLateInputs().size())
      add(argument.getArgNumber());
    return;
  }
  Operation *inner = value.getDefiningOp();
  if (isa<CombinerOpInterface>(inner))
    return;
  // A prologue and an epilogue share nothing but constants.
  if (!step.ops.insert(inner).second)
    return;
  if (stages.isOfPoint(value))
    step.cost += getCost(inner);
  for (Value operand : inner->getOperands())
    trace(step, operand, read);
}

void StagePlan::addMap(ArrayRef<Value> values, const Slots &outputs) {
  if (values.empty())
    return;
  StageStep &step = steps.emplace_back();
  for (Value value : values)
    trace(step, value, step.lateInputs);
  step.outputs = outputs;
  step.yielded.assign(values);
  written.insert_range(values);
}

void StagePlan::addReduction(unsigned stage) {
  StageStep &step = steps.emplace_back();
  // Needed or not, the first input decides the order of addition.
  step.inputs.push_back(0);
  for (CombinerOpInterface combine : op.getCombiners()) {
    if (stages.getStageOfTerms(combine) != stage)
      continue;
    step.combines.push_back(combine);
    step.ops.insert(combine);
    for (Value term : combine->getOperands())
      trace(step, term, step.inputs);
  }

  auto add = [&](Value value, size_t slot) {
    if (stages.isOfPoint(value) ||
        std::max(stages.getStage(value), 1U) != stage + 1)
      return;
    trace(step, value, step.lateInputs);
    step.outputs.push_back(slot);
    step.yielded.push_back(value);
  };
  size_t firstOutput = op.getFirstOutput();
  for (auto [number, yielded] :
       llvm::enumerate(op.getBody()->getTerminator()->getOperands()))
    if (!stages.writesPoints(number))
      add(yielded, firstOutput + number);
  for (auto [number, temporary] : llvm::enumerate(temporaries))
    add(temporary, op.getBuffers().size() + number);
  for (Value value : step.yielded)
    if (temporaries.contains(value))
      written.insert(value);
}

Layout StageStep::pick(Layout all) const {
  if (auto points = std::exchange(all.points, {}); isMap() && !points.empty())
    all.reduced.assign(points);
  Slots slots = getSlots();
  auto take = [&](Offsets &numbers, size_t count) {
    numbers =
        llvm::map_to_vector<2>(ArrayRef(slots).take_front(count),
                               [&](size_t slot) { return numbers[slot]; });
  };
  take(all.offsets, slots.size());
  for (Group &group : all.kept)
    take(group.strides, slots.size());
  for (Group &group : all.reduced)
    take(group.strides, isMap() ? slots.size() : inputs.size());
  return all;
}

Layout StagePlan::addSlots(Layout layout) const {
  for (Group &group : layout.reduced) {
    group.strides.append(op.getLateInputs().size(), 0);
    group.strides.append(std::exchange(group.outputStrides, {}));
  }
  layout.offsets.append(temporaries.size(), 0);
  for (Group &group :
       llvm::concat<Group>(layout.kept, layout.reduced, layout.points))
    group.strides.append(temporaries.size(), 0);
  return layout;
}

static int64_t getBytes(Value element) {
  Type type = element.getType();
  return type.isIndex()
             ? 8
             : llvm::divideCeilSigned(type.getIntOrFloatBitWidth(), 8);
}

static int64_t sumBytes(ArrayRef<Value> elements) {
  return llvm::sum_of(llvm::map_range(elements, getBytes));
}

int64_t StagePlan::countSliceBytes() const {
  return sumBytes(temporaries.getArrayRef().take_front(numSliceValues));
}

int64_t StagePlan::countPointBytes() const {
  return sumBytes(temporaries.getArrayRef().drop_front(numSliceValues));
}

SmallVector<Value> StagePlan::viewSliceTemporaries(Emitter &emitter,
                                                   Value bytes, Index shift,
                                                   Index pitch) const {
  SmallVector<Value> views;
  for (Value temporary : temporaries.getArrayRef().take_front(numSliceValues)) {
    Value at = shift.get(emitter);
    views.push_back(memref::ViewOp::create(
        emitter, MemRefType::get(ShapedType::kDynamic, temporary.getType()),
        bytes, at, pitch.get(emitter)));
    shift = shift + pitch * getBytes(temporary);
  }
  return views;
}

void StagePlan::withCore(Emitter &emitter, const Core &whole,
                         const StageStep &step, const Layout &layout,
                         ArrayRef<Value> buffers, Attribute schedule,
                         function_ref<void(const Core &)> use) const {
  OwningOpRef<StridedOp> own =
      createOp(emitter, step, layout, buffers,
               whole.operands.take_back(op.getScalars().size()));
  own->setScheduleAttr(schedule);
  SmallVector<Value> operands = (*own)->getOperands();
  use({*own, whole.name, operands, layout, whole.workspace, whole.threads});
}

OwningOpRef<StridedOp> StagePlan::createOp(ImplicitLocOpBuilder &builder,
                                           const StageStep &step,
                                           const Layout &layout,
                                           ArrayRef<Value> buffers,
                                           ValueRange scalars) const {
  // A reduction stays staged, since it shares its schedule with the others.
  StridedOp own = layout.createOp(
      builder, step.isMap() ? Form::Map : Form::Staged, step.inputs.size(),
      step.lateInputs.size(),
      llvm::map_to_vector(step.getSlots(),
                          [&](size_t slot) { return buffers[slot]; }),
      scalars);
  OpBuilder inside(builder.getContext());
  Block *body = inside.createBlock(&own.getRegion());
  auto addArguments = [&](IRMapping &known, const Slots &slots) {
    for (size_t slot : slots)
      known.map(getValue(slot),
                body->addArgument(getValue(slot).getType(), op.getLoc()));
  };
  // A value of the slice may be read both beside each point and in the
  // epilogue.
  IRMapping ofPoints;
  IRMapping ofSlices;
  addArguments(ofPoints, step.inputs);
  addArguments(step.isMap() ? ofPoints : ofSlices, step.lateInputs);
  for (Value scalar : op.getBody()->getArguments().take_back(scalars.size())) {
    ofPoints.map(scalar, body->addArgument(scalar.getType(), op.getLoc()));
    ofSlices.map(scalar, ofPoints.lookup(scalar));
  }
  for (Operation &inner : op.getBody()->without_terminator()) {
    if (!step.ops.contains(&inner))
      continue;
    Value result = inner.getResult(0);
    bool isEpilogue =
        stages.isOfSlice(result) && !isa<CombinerOpInterface>(inner);
    Operation *copy = inside.clone(inner, isEpilogue ? ofSlices : ofPoints);
    if (!stages.isOfPoint(result))
      ofSlices.map(inner.getResults(), copy->getResults());
  }
  IRMapping &known = step.isMap() ? ofPoints : ofSlices;
  YieldOp::create(inside, op.getLoc(),
                  llvm::map_to_vector(step.yielded, [&](Value value) {
                    return known.lookup(value);
                  }));
  if (op->hasAttr(kAssumeSmallAttrName))
    own->setAttr(kAssumeSmallAttrName, builder.getUnitAttr());
  return own;
}

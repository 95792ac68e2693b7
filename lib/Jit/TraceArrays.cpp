// Walks through a function of arrays with the shapes of its arguments at hand,
// and notes the ops that it would run.

#include "Work.h"

#include "Transforms/Fuse/Nests.h"
#include "red/Support/Evaluator.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "red/Transforms/Common/Assertions.h"
#include "red/Transforms/Common/Queries.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

static Value skipCasts(Value tensor) {
  while (auto cast = tensor.getDefiningOp<tensor::CastOp>())
    tensor = cast.getSource();
  return tensor;
}

static Addressing getDenseAddressing(SmallVector<int64_t> shape) {
  return getAddressing(
      {nullptr, 0, static_cast<int32_t>(shape.size()), shape.data(), nullptr});
}

namespace {
/// What is known of a tensor.
struct View {
  SmallVector<int64_t> shape;
  /// None for a `tensor.empty`.
  std::optional<Work::Walk> memory;
};

/// Its methods fail on what a `Work` cannot express. They fail with an `error`
/// where the function itself would.
class Tracer {
public:
  Tracer(const FusedFunction &fused, Arrays arguments, int64_t bandBytes)
      : work(fused), fused(fused), bandBytes(bandBytes),
        body(fused.function.front()),
        findExtent([this](Value value) { return getExtent(value); }),
        evaluator(findExtent) {
    for (auto [number, array] : llvm::enumerate(arguments))
      if (Value argument = body.getArgument(number);
          isa<TensorType>(argument.getType()))
        views[argument] = {SmallVector<int64_t>(getShape(*array)),
                           {{number, getAddressing(*array)}}};
  }
  Tracer(const Tracer &) = delete;
  Tracer &operator=(const Tracer &) = delete;

  LogicalResult trace() {
    for (Operation &op : body)
      if (failed(TypeSwitch<Operation *, LogicalResult>(&op)
                     .Case<GenericOp, tensor::EmptyOp, tensor::CastOp,
                           cf::AssertOp, CheckOp, func::ReturnOp>(
                         [&](auto own) { return visit(own); })
                     .Default([](Operation *other) {
                       return success(computesScalars(other));
                     })))
        return failure();
    return success();
  }

  Work work;
  std::optional<std::pair<int32_t, std::string>> error;

private:
  /// Such an op is evaluated if an item needs its result.
  static bool computesScalars(Operation *op) {
    return isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
           op->getNumSuccessors() == 0 &&
           llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
  }

  LogicalResult fail(int32_t status, const Twine &message) {
    error.emplace(status, message.str());
    return failure();
  }

  /// The value of a `tensor.dim`.
  std::optional<int64_t> readExtent(Value value) {
    auto dim = value.getDefiningOp<tensor::DimOp>();
    std::optional<int64_t> axis = dim ? dim.getConstantIndex() : std::nullopt;
    auto view = axis ? views.find(dim.getSource()) : views.end();
    if (view == views.end() ||
        static_cast<size_t>(*axis) >= view->second.shape.size())
      return std::nullopt;
    return view->second.shape[*axis];
  }

  Attribute getExtent(Value value) {
    std::optional<int64_t> extent = readExtent(value);
    return extent ? IntegerAttr::get(value.getType(), *extent) : nullptr;
  }

  /// A context keeps each attribute forever, so plain extents go without one.
  std::optional<int64_t> evaluate(OpFoldResult number) {
    auto value = dyn_cast<Value>(number);
    if (!value)
      return getBits(cast<Attribute>(number));
    std::optional<int64_t> extent = readExtent(value);
    return extent ? extent : getBits(evaluator.evaluate(value));
  }

  template <typename Range>
  LogicalResult evaluateAll(Range &&numbers, SmallVectorImpl<int64_t> &values) {
    for (OpFoldResult number : numbers) {
      std::optional<int64_t> value = evaluate(number);
      if (!value)
        return failure();
      values.push_back(*value);
    }
    return success();
  }

  LogicalResult visit(tensor::EmptyOp op) {
    SmallVector<int64_t> &shape = views[op].shape;
    return success(
        succeeded(evaluateAll(op.getMixedSizes(), shape)) &&
        llvm::none_of(shape, [](int64_t extent) { return extent < 0; }));
  }

  LogicalResult visit(tensor::CastOp op) {
    View view = views.lookup(op.getSource());
    views[op] = view;
    return success(
        op.getType().hasRank() &&
        succeeded(verifyCompatibleShape(op.getType().getShape(), view.shape)));
  }

  LogicalResult visit(cf::AssertOp op) {
    // Only the kernel can check the indices of a gather.
    if (auto flag = op.getArg().getDefiningOp<tensor::ExtractOp>();
        flag && op->hasAttr(kIndexCheckAttrName) && flag.getIndices().empty()) {
      std::optional<Work::Walk> memory = views[flag.getTensor()].memory;
      if (!memory || !work.isTemporary(memory->array))
        return failure();
      work.items.back().checks.push_back({memory->array, op});
      return success();
    }
    std::optional<int64_t> holds = evaluate(op.getArg());
    if (holds == 0)
      return fail(getFailureStatus(op).value_or(
                      op->hasAttr(kOperandCheckAttrName) ? RedBadOperand
                                                         : RedAssertionFailed),
                  op.getMsg());
    return success(holds.has_value());
  }

  LogicalResult visit(CheckOp op) {
    SmallVector<int64_t> values;
    if (failed(evaluateAll(op->getOperands(), values)))
      return failure();
    return values[0]
               ? success()
               : fail(RedBadOperand, op.getMessage() + " " + Twine(values[1]) +
                                         " and " + Twine(values[2]));
  }

  /// A result of an op is written where the caller wants it, or else to a
  /// temporary.
  LogicalResult place(Value result, View view) {
    // The op may leave some of a destination's elements as they were.
    if (view.memory)
      return failure();
    int64_t size = 1;
    for (int64_t extent : view.shape)
      if (llvm::MulOverflow(size, extent, size))
        return fail(RedOutOfMemory, redDescribeStatus(RedOutOfMemory));
    OperandRange returned = body.getTerminator()->getOperands();
    size_t array =
        fused.numArguments +
        (llvm::find_if(returned,
                       [&](Value each) { return skipCasts(each) == result; }) -
         returned.begin());
    if (work.isTemporary(array)) {
      array = work.numOperands + work.temporaries.size();
      work.temporaries.push_back({getElementTypeOrSelf(result), size});
    }
    view.memory = {array, getDenseAddressing(view.shape)};
    views[result] = view;
    return success();
  }

  /// The members of a nest with several bands wait for the last of them, so
  /// that their items follow one another.
  LogicalResult visit(GenericOp op) {
    if (failed(startNest(op)))
      return failure();
    if (!waiting ||
        llvm::none_of(waiting->nest.members,
                      [&](const auto &member) { return member.op == op; }))
      return addItem(op);
    if (op != waiting->nest.members.back().op)
      return success();
    Bands bands = *std::exchange(waiting, std::nullopt);
    for (const Nest::Member &member : bands.nest.members) {
      Work::Repeat own = ofHead;
      own.isHead = member.op == bands.nest.getHead();
      own.loop = member.loops[ofHead.loop];
      if (failed(addItem(member.op, own, bands.nest.inner.getArrayRef())))
        return failure();
    }
    return success();
  }

  /// Sets `waiting` if `op` is the head of a nest with several bands. It fails
  /// for one that starts amid another, or that is cut along several loops.
  LogicalResult startNest(GenericOp op) {
    std::optional<Bands> bands = Bands::find(op);
    SmallVector<int64_t> extents;
    if (!bands || failed(evaluateAll(op.getMixedExtents(), extents)))
      return success(!bands);
    SmallVector<Work::Repeat> cuts;
    for (auto [loop, height] :
         llvm::zip_equal(bands->loops,
                         bands->chooseHeights(
                             SmallVector<Index>(ArrayRef(extents)), bandBytes)))
      if (!height.is(extents[loop]))
        cuts.push_back(
            {/*isHead=*/true, loop, extents[loop], *height.getConstant()});
    if (cuts.size() != 1)
      return success(cuts.empty());
    if (waiting)
      return success(
          llvm::any_of(waiting->nest.members,
                       [&](const auto &member) { return member.op == op; }));
    waiting = bands;
    ofHead = cuts.front();
    return success();
  }

  /// For a member of a nest, only one band of the `inner` results is stored.
  LogicalResult addItem(GenericOp op,
                        std::optional<Work::Repeat> repeat = std::nullopt,
                        ArrayRef<Value> inner = {}) {
    SmallVector<int64_t> extents;
    SmallVector<int64_t> symbols;
    if (!op.hasPureTensorSemantics() ||
        failed(evaluateAll(op.getMixedExtents(), extents)) ||
        failed(evaluateAll(op.getSymbols(), symbols)))
      return failure();
    SmallVector<Value> tensors(
        op.getShapedOperands().drop_back(op.getNumResults()));
    for (auto [result, destination] :
         llvm::zip_equal(op.getResults(), op.getOutputs())) {
      View view = views.lookup(destination);
      if (llvm::is_contained(inner, result))
        view.shape[*findOwnAxis(op.getIndexingMaps()[tensors.size()],
                                repeat->loop)] = repeat->height;
      if (failed(place(result, view)))
        return failure();
      tensors.push_back(result);
    }
    SmallVector<Work::Walk> walks;
    for (auto [number, tensor, map] :
         llvm::enumerate(tensors, op.getIndexingMaps())) {
      std::optional<Work::Walk> memory = views[tensor].memory;
      const SmallVector<int64_t> &shape = views[tensor].shape;
      // Such an operand is never loaded, so it needs only its strides.
      if (number < tensors.size() - op.getNumResults() &&
          (PositionOp::takes(op.getBody()->getArgument(number)) ||
           (!memory && hasNoElements(tensor.getType())))) {
        memory = {work.numOperands + work.temporaries.size(),
                  getDenseAddressing(shape)};
        work.temporaries.push_back({getElementTypeOrSelf(tensor), 0});
      }
      if (!memory)
        return failure();
      walks.push_back(
          {memory->array,
           memory->addressing.follow(
               map, SmallVector<Index>(symbols.begin(), symbols.end()))});
      if (repeat)
        repeat->strides.push_back(
            llvm::is_contained(inner, tensor)
                ? 0
                : *walks.back().addressing.strides[repeat->loop].getConstant());
      for (int64_t axis : getGatheredAxes(op, number))
        walks.back().addressing.gathered.push_back(
            {shape[axis], memory->addressing.strides[axis]});
    }
    SmallVector<Work::Scalar> scalars;
    for (Value scalar : op.getScalars()) {
      if (auto argument = dyn_cast<BlockArgument>(scalar))
        scalars.push_back({argument.getArgNumber()});
      else if (std::optional<int64_t> bits = evaluate(scalar))
        scalars.push_back({std::nullopt, *bits});
      else
        return failure();
    }
    if (llvm::Error refusal =
            work.addItem(op, walks, extents, op.getReducedDims(),
                         std::move(scalars), repeat))
      error = takeFailure(std::move(refusal));
    return failure(error.has_value());
  }

  /// Each result must have been written in its own place.
  LogicalResult visit(func::ReturnOp op) {
    for (auto [number, result] : llvm::enumerate(op.getOperands())) {
      View view = views.lookup(result);
      if (!view.memory || view.memory->array != fused.numArguments + number)
        return failure();
      work.resultShapes.push_back(view.shape);
    }
    return success();
  }

  const FusedFunction &fused;
  int64_t bandBytes;
  Block &body;
  /// The nest whose last member is still to come, and how its head repeats.
  std::optional<Bands> waiting;
  Work::Repeat ofHead{};
  DenseMap<Value, View> views;
  /// The evaluator only refers to it.
  std::function<Attribute(Value)> findExtent;
  Evaluator evaluator;
};
} // namespace

llvm::Expected<std::optional<Work>>
mlir::red::traceArrays(const FusedFunction &fused, Arrays arguments,
                       int64_t bandBytes) {
  for (auto [number, array] : llvm::enumerate(arguments))
    if (llvm::Error error =
            fused.check(number, *array, fused.operands[number].shape,
                        /*mustBeDense=*/false))
      return error;
  Tracer tracer(fused, arguments, bandBytes);
  if (succeeded(tracer.trace()))
    return std::move(tracer.work);
  if (tracer.error)
    return createFailure(tracer.error->first, tracer.error->second);
  return std::nullopt;
}

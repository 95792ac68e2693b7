// Splits the slices of a reduction into tiles, by way of partial states.
//
// A transform script has to name a handle for each tensor that the loop
// carries. So that one script serves all kinds, the loop carries a single
// *stack*: the bits of the states, as an `i64` tensor of [slots, fields, the
// result's extents]. Each thread of an `scf.forall` fills a slot. An `scf.for`
// merges each tile into the first slot, and never touches the others.

#include "Tiles.h"
#include "red/Support/Lanes.h"
#include "red/Transforms/Tiling/Tiling.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace mlir;
using namespace mlir::red;

using Tensors = SmallVector<Value>;
using Dims = llvm::SetVector<unsigned>;

namespace {
/// The states of one tile, and the op that reduces the tile.
struct Reduced {
  Operation *op;
  Tensors state;
};

/// Emits the ops on the states of one reduction. The first field of a state is
/// its count of elements, as an `i64`.
class States {
public:
  States(const States &) = delete;
  States &operator=(const States &) = delete;
  virtual ~States() = default;

  /// `chunks` has a part of each input.
  virtual Reduced reduce(ValueRange chunks) = 0;
  /// `slot` is a stack of one state, which comes before `next`.
  virtual Tensors append(Value slot, ValueRange next) = 0;
  virtual MergeResult finish(Value stack, bool usesAllSlots) = 0;

  /// A stack of so many slots, whose first has the state of no elements.
  Value createStack(OpFoldResult slots) {
    Sizes extents =
        tensor::getMixedSizes(builder, op->getLoc(), op->getOperand(0));
    for (unsigned axis : reduced.set_bits())
      extents[axis] = builder.getIndexAttr(0);
    Tensors nothing;
    for (Value input : op->getOperands())
      nothing.push_back(tensor::EmptyOp::create(builder, extents,
                                                getElementTypeOrSelf(input)));
    Value first = pack(reduce(nothing).state);
    return stackUp(first, max(Index(&builder, slots), 1));
  }

  /// Where the state of `tile` goes in the stack.
  TensorTile locate(const TensorTile &tile, OpFoldResult slot) {
    TensorTile own =
        coverSlices(builder, tile, reduced, reifyExtents(builder, op, 0));
    own.offsets.insert(own.offsets.begin(), {slot, builder.getIndexAttr(0)});
    own.sizes.insert(own.sizes.begin(),
                     {builder.getIndexAttr(1), countFields()});
    return own;
  }

  /// The part of `input` in `tile`. The one tile of an empty axis has none.
  tensor::ExtractSliceOp extractChunk(Value input, TensorTile tile) {
    Sizes extents = getSizes(input);
    for (unsigned axis : reduced.set_bits())
      if (Index extent(&builder, extents[axis]); !(extent > 0).isTrue())
        tile.sizes[axis] =
            min(Index(&builder, tile.sizes[axis]), extent).getFolded(builder);
    return tile.extract(builder, input);
  }

  /// A stack of one state.
  Value pack(ValueRange state) {
    Sizes sizes = getSizes(state[0]);
    sizes.insert(sizes.begin(), {builder.getIndexAttr(1), countFields()});
    Value stack = tensor::EmptyOp::create(builder, sizes, builder.getI64Type());
    TensorTile place = TensorTile::getWhole(builder, sizes);
    place.sizes[1] = builder.getIndexAttr(1);
    for (auto [number, field] : llvm::enumerate(state)) {
      Value bits = convert<arith::BitcastOp>(field, getBitsType(number));
      place.offsets[1] = builder.getIndexAttr(static_cast<int64_t>(number));
      stack = tensor::InsertSliceOp::create(
          builder, convert<arith::ExtUIOp>(bits, builder.getI64Type()), stack,
          place.offsets, place.sizes, place.getSteps(builder));
    }
    return stack;
  }

protected:
  template <typename Op>
  States(OpBuilder &outside, Op op)
      : builder(op.getLoc(), outside), op(op), reduced(op.getReducedAxes()),
        keepdim(op.getKeepdim()) {}

  /// A stack of so many `slots`. The first ones get `states`, which are stacks
  /// of one state each.
  Value stackUp(ValueRange states, Index slots) {
    TensorTile slot = TensorTile::getWhole(builder, getSizes(states.front()));
    Sizes sizes = slot.sizes;
    sizes[0] = slots.getFolded(builder);
    Value stack = tensor::EmptyOp::create(builder, sizes, builder.getI64Type());
    for (auto [number, state] : llvm::enumerate(states)) {
      slot.offsets[0] = builder.getIndexAttr(static_cast<int64_t>(number));
      stack = tensor::InsertSliceOp::create(builder, state, stack, slot.offsets,
                                            slot.sizes, slot.getSteps(builder));
    }
    return stack;
  }

  Sizes getSizes(Value tensor) {
    return tensor::getMixedSizes(builder, op->getLoc(), tensor);
  }
  OpFoldResult countFields() {
    return builder.getIndexAttr(static_cast<int64_t>(types.size()));
  }
  Type getBitsType(size_t field) {
    return builder.getIntegerType(types[field].getIntOrFloatBitWidth());
  }
  SmallVector<Type> getStateTypes(ArrayRef<int64_t> shape) {
    return llvm::map_to_vector(types, [&](Type element) -> Type {
      return RankedTensorType::get(shape, element);
    });
  }

  /// The types of the state of `chunk`.
  SmallVector<Type> getStateTypes(Value chunk) {
    return getStateTypes(getResultExtents<int64_t>(
        cast<ShapedType>(chunk.getType()).getShape(), reduced, keepdim, 1));
  }

  template <typename Cast> Value convert(Value tensor, Type element) {
    Type type = cast<ShapedType>(tensor.getType()).clone(element);
    return type == tensor.getType() ? tensor
                                    : Cast::create(builder, type, tensor);
  }

  /// The fields of the first slot, or of all along a first axis.
  Tensors unpack(Value stack, bool keepsSlots) {
    TensorTile place = TensorTile::getWhole(builder, getSizes(stack));
    SmallVector<int64_t> shape(cast<ShapedType>(stack.getType()).getShape());
    shape.erase(shape.begin() + (keepsSlots ? 1 : 0), shape.begin() + 2);
    place.sizes[1] = builder.getIndexAttr(1);
    if (!keepsSlots)
      place.sizes[0] = builder.getIndexAttr(1);
    Tensors state;
    for (auto [number, type] : llvm::enumerate(types)) {
      place.offsets[1] = builder.getIndexAttr(static_cast<int64_t>(number));
      Value words = tensor::ExtractSliceOp::create(
          builder, RankedTensorType::get(shape, builder.getI64Type()), stack,
          place.offsets, place.sizes, place.getSteps(builder));
      state.push_back(convert<arith::BitcastOp>(
          convert<arith::TruncIOp>(words, getBitsType(number)), type));
    }
    return state;
  }

  ImplicitLocOpBuilder builder;
  Operation *op;
  llvm::SmallBitVector reduced;
  bool keepdim;
  /// The element type of each field.
  SmallVector<Type, 2> types;
};

/// The states of a built-in kind are those of `red.partial`.
class KindStates final : public States {
public:
  template <typename Op>
  KindStates(OpBuilder &outside, Op op)
      : States(outside, op), combiner(op.getCombiner().withCombinerTypes()) {
    types = combiner.getStateTypes();
    if (combiner.getInfo().isExtreme())
      types[1] = combiner.getInput();
  }

  Reduced reduce(ValueRange chunks) override {
    SmallVector<NamedAttribute> clauses =
        listClauses(llvm::to_vector_of<int64_t>(reduced.set_bits()));
    if (keepdim)
      clauses.emplace_back("keepdim", builder.getUnitAttr());
    auto partial =
        PartialOp::create(builder, getStateTypes(chunks[0]), chunks, clauses);
    return {partial, partial.getResults()};
  }

  Tensors append(Value slot, ValueRange next) override {
    Tensors both = unpack(slot, /*keepsSlots=*/false);
    llvm::append_range(both, next);
    return MergeOp::create(builder, next.getTypes(), both, listClauses())
        .getResults();
  }

  MergeResult finish(Value stack, bool usesAllSlots) override {
    Tensors state = unpack(stack, usesAllSlots);
    if (usesAllSlots)
      state =
          MergeOp::create(
              builder,
              getStateTypes(
                  cast<ShapedType>(stack.getType()).getShape().drop_front(2)),
              state, listClauses(ArrayRef<int64_t>{0}))
              .getResults();
    SmallVector<NamedAttribute> clauses = listClauses();
    if (FloatAttr correction = combiner.getCorrection())
      clauses.emplace_back("correction", correction);
    auto last = FinishOp::create(builder, op->getResultTypes(), state, clauses);
    return {{last}, last.getResults()};
  }

private:
  SmallVector<NamedAttribute> listClauses(Axes axes = std::nullopt) {
    MLIRContext *context = builder.getContext();
    SmallVector<NamedAttribute> clauses{
        {"kind", KindAttr::get(context, combiner.getKind())},
        {"nan", NanPolicyAttr::get(context, combiner.getNan())},
        {"tie", TieAttr::get(context, combiner.getTie())}};
    if (combiner.getIsUnsigned())
      clauses.emplace_back("is_unsigned", builder.getUnitAttr());
    if (axes)
      clauses.emplace_back("axis", builder.getDenseI64ArrayAttr(*axes));
    return clauses;
  }

  CombinerAttr combiner;
};

/// The state of a `red.reduce_with` is a count, and then its results. A tile
/// may be empty, and the count keeps such a state away from the user's merge.
class OwnStates final : public States {
public:
  OwnStates(OpBuilder &outside, ReduceWithOp op)
      : States(outside, op), source(op) {
    types.push_back(builder.getI64Type());
    for (Value input : op.getInputs())
      types.push_back(getElementTypeOrSelf(input));
  }

  Reduced reduce(ValueRange chunks) override {
    Sizes extents = getSizes(chunks[0]);
    Index elements = 1;
    for (unsigned axis : reduced.set_bits())
      elements = elements * Index(&builder, extents[axis]);
    Value count = Lanes::index(builder, builder.getI64Type(), 1, elements);
    Tensors state{tensor::SplatOp::create(
        builder, count,
        getResultExtents<OpFoldResult>(extents, reduced, keepdim,
                                       builder.getIndexAttr(1)))};
    SmallVector<Type> all = getStateTypes(chunks[0]);
    Operation *tiled = clone(builder, op, ArrayRef(all).drop_front(), chunks);
    llvm::append_range(state, tiled->getResults());
    return {tiled, state};
  }

  Tensors append(Value slot, ValueRange next) override {
    return mergeSlots(stackUp({slot, pack(next)}, 2)).getResults();
  }

  MergeResult finish(Value stack, bool usesAllSlots) override {
    TensorTile used = TensorTile::getWhole(builder, getSizes(stack));
    if (!usesAllSlots)
      used.sizes[0] = builder.getIndexAttr(1);
    ReduceWithOp merged = mergeSlots(used.extract(builder, stack));
    Tensors results;
    for (auto [type, field] : llvm::zip_equal(op->getResultTypes(),
                                              merged.getResults().drop_front()))
      results.push_back(builder.createOrFold<tensor::CastOp>(type, field));
    return {{merged}, results};
  }

private:
  ReduceWithOp mergeSlots(Value stack) {
    SmallVector<Attribute> identity{builder.getI64IntegerAttr(0)};
    llvm::append_range(identity, source.getIdentity());
    Tensors fields = unpack(stack, /*keepsSlots=*/true);
    auto merged = ReduceWithOp::create(
        builder,
        getStateTypes(
            cast<ShapedType>(stack.getType()).getShape().drop_front(2)),
        fields, builder.getDenseI64ArrayAttr(0), /*keepdim=*/false,
        source.getCommutative(), builder.getArrayAttr(identity));
    IRMapping copied;
    source.getMerge().cloneInto(&merged.getMerge(), copied);
    addCounts(*merged.getBody());
    return merged;
  }

  /// Makes `merge` take a count before the fields of each state, and pass over
  /// a state whose count is 0.
  void addCounts(Block &merge) {
    Operation *yield = merge.getTerminator();
    unsigned fields = yield->getNumOperands();
    Tensors earlier(merge.getArguments().take_front(fields));
    Tensors later(merge.getArguments().take_back(fields));
    ImplicitLocOpBuilder inside(op->getLoc(), yield);
    auto addCount = [&](unsigned place) {
      return Lanes(inside, merge.insertArgument(place, types[0], op->getLoc()));
    };
    Lanes ofLater = addCount(fields);
    Lanes ofEarlier = addCount(0);
    Lanes hasEarlier = ofEarlier != ofEarlier.like(0);
    Lanes hasLater = ofLater != ofLater.like(0);
    Tensors yielded{ofEarlier + ofLater};
    for (auto [both, a, b] :
         llvm::zip_equal(yield->getOperands(), earlier, later))
      yielded.push_back(select(hasEarlier,
                               select(hasLater, {inside, both}, {inside, a}),
                               {inside, b}));
    yield->setOperands(yielded);
  }

  ReduceWithOp source;
};

template <typename Op, typename StatesOfOp>
struct Model final
    : PartialReductionOpInterface::ExternalModel<Model<Op, StatesOfOp>, Op> {
  FailureOr<Tensors> generateInitialTensorForPartialReduction(
      Operation *op, OpBuilder &builder, Location, ArrayRef<OpFoldResult> sizes,
      const Dims &dims) const {
    if (failed(checkTileable(op, cast<Op>(op).getReducedAxes())))
      return failure();
    if (auto reduce = dyn_cast<ReduceOp>(op); reduce && reduce.isQuantized())
      return op->emitOpError(
          "expected an input that is not quantized for splitting its slices");
    // The count takes a field.
    if (op->getNumResults() >= kMostFields)
      return op->emitOpError("expected fewer than ")
             << kMostFields << " inputs for splitting its slices, found "
             << op->getNumResults();
    if (dims.empty())
      return op->emitOpError("expected a reduced axis to split, found none");
    return Tensors{
        StatesOfOp(builder, cast<Op>(op)).createStack(sizes[dims[0]])};
  }

  static bool isSequential(ReductionTilingStrategy strategy) {
    return strategy == ReductionTilingStrategy::PartialReductionOuterReduction;
  }

  static LogicalResult checkSplit(Op op, ReductionTilingStrategy strategy,
                                  ArrayRef<OpFoldResult> offsets,
                                  const Dims &dims) {
    if (!isSequential(strategy) && dims.size() != 1)
      return op.emitOpError("expected one axis in `reduction_dims` for "
                            "scf.forall, found ")
             << dims.size();
    // Positions count on from one state to the next, and a merge that is not
    // commutative takes its tiles in the logical order too.
    auto own = dyn_cast<ReduceWithOp>(*op);
    bool needsOrder = isa<ArgReduceOp>(*op) || (own && !own.getCommutative());
    llvm::SmallBitVector reduced = op.getReducedAxes();
    for (unsigned axis : llvm::drop_begin(reduced.set_bits()))
      if (needsOrder && !isZeroInteger(offsets[axis]))
        return op.emitOpError("expected tiles along only its first reduced "
                              "axis, found some along axis ")
               << axis;
    return success();
  }

  FailureOr<TilingResult>
  tileToPartialReduction(Operation *op, OpBuilder &builder, Location,
                         ReductionTilingStrategy strategy, ValueRange stack,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes, const Dims &dims,
                         ArrayRef<OpFoldResult> slots) const {
    if (failed(checkSplit(cast<Op>(op), strategy, offsets, dims)))
      return failure();
    TensorTile tile{Sizes(offsets), Sizes(sizes)};
    StatesOfOp states(builder, cast<Op>(op));
    SmallVector<Operation *> extracts;
    Tensors chunks;
    for (Value input : op->getOperands()) {
      extracts.push_back(states.extractChunk(input, tile));
      chunks.push_back(extracts.back()->getResult(0));
    }
    auto [partial, state] = states.reduce(chunks);
    if (isSequential(strategy))
      state = states.append(
          states.locate(tile, slots[0]).extract(builder, stack[0]), state);
    return TilingResult{{partial}, {states.pack(state)}, extracts};
  }

  LogicalResult getPartialResultTilePosition(
      Operation *op, OpBuilder &builder, unsigned, ReductionTilingStrategy,
      ArrayRef<OpFoldResult> offsets, ArrayRef<OpFoldResult> sizes,
      const Dims &, ArrayRef<OpFoldResult> slots, Sizes &resultOffsets,
      Sizes &resultSizes) const {
    TensorTile own = StatesOfOp(builder, cast<Op>(op))
                         .locate({Sizes(offsets), Sizes(sizes)}, slots[0]);
    resultOffsets = own.offsets;
    resultSizes = own.sizes;
    return success();
  }

  FailureOr<MergeResult> mergeReductions(Operation *op, OpBuilder &builder,
                                         Location, ValueRange stack,
                                         const Dims &) const {
    bool usesAllSlots = stack[0].getDefiningOp<scf::ForOp>() == nullptr;
    return StatesOfOp(builder, cast<Op>(op)).finish(stack[0], usesAllSlots);
  }
};
} // namespace

void red::registerPartialReductionInterface(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, RedDialect *) {
    ReduceOp::attachInterface<Model<ReduceOp, KindStates>>(*context);
    ArgReduceOp::attachInterface<Model<ArgReduceOp, KindStates>>(*context);
    ReduceWithOp::attachInterface<Model<ReduceWithOp, OwnStates>>(*context);
  });
}

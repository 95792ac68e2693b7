// Reductions as linalg ops: the fields of the combiners' states are the
// accumulators, and each element is a leaf of its own.

#include "Conversion/Common/CallingConvention.h"
#include "PassDetail.h"
#include "red/Combiner/KindCombiner.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Expand/Generalize.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::red {
#define GEN_PASS_DEF_CONVERTREDTOLINALG
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

static bool hasLinalgTwin(Form form) {
  switch (form) {
  case Form::Reduction:
  case Form::InOrder:
  case Form::Contraction:
  case Form::Map:
    return true;
  case Form::Staged:
  case Form::Scan:
  case Form::Window:
  case Form::Grouped:
  case Form::Sort:
  case Form::Select:
  case Form::WindowSelect:
    return false;
  }
  llvm_unreachable("every form has a case");
}

namespace {
/// Float `min` and `max` by `arith`'s own ops, which a back end recognizes.
class PlainExtreme final : public KindCombiner {
public:
  explicit PlainExtreme(CombinerAttr attr) : KindCombiner(attr, {}) {}

  Fields lift(const Fields &terms) const override { return terms; }
  Fields identity(ImplicitLocOpBuilder &builder, int64_t lanes) const override {
    return {Lanes::constant(builder, attr.getNeutralElement(attr.getInput()),
                            lanes)};
  }
  Fields merge(const Fields &a, const Fields &b) const override {
    Lanes best = attr.prefersLarger() ? a[0].apply<arith::MaximumFOp>(b[0])
                                      : a[0].apply<arith::MinimumFOp>(b[0]);
    // `maxnumf` would leave the sign of a zero open.
    if (attr.ignoresNan())
      best = select(isNumber(a[0]), select(isNumber(b[0]), best, a[0]), b[0]);
    return {best};
  }
  Lanes getResult(const Fields &state, Index elements) const override {
    Lanes best = state[0];
    if (attr.ignoresNan())
      best =
          select(elements == 0, best.like(getFloatIdentity(info.merge)), best);
    return to(attr.getResult(), best);
  }
};

class Expander {
public:
  explicit Expander(GenericOp op)
      : op(op), builder(op.getLoc(), op), shaped(op.getShapedOperands()),
        maps(op.getIndexingMaps()), extents(op.getMixedExtents()),
        isReduced(extents.size()) {
    for (int64_t dim : op.getReducedDims()) {
      isReduced.set(dim);
      elements = elements * Index(&builder, extents[dim]);
    }
    for (CombinerOpInterface each : op.getCombiners())
      combiners.push_back(createCombiner(each));
    // The body extracts from a table itself, and a stand-in has no elements to
    // read. In linalg both become scalars that nothing uses.
    for (GatherOp gather : op.getBody()->getOps<GatherOp>())
      for (Value unread : {gather.getTable(), gather.getStandIn()}) {
        unsigned number = cast<BlockArgument>(unread).getArgNumber();
        shaped[number] = createEmpty({}, unread.getType());
        maps[number] = AffineMap::get(extents.size(), 0, op.getContext());
      }
  }

  void expand() {
    Index status = checkSlices(*op.getBody(), elements);
    for (RedStatus failure : {RedEmptySlice, RedPositionOverflow})
      if (Condition holds = status != failure; !holds.isTrue())
        cf::AssertOp::create(builder, holds.get(builder),
                             redDescribeStatus(failure));
    op->replaceAllUsesWith(finish(combiners.empty() ? ValueRange() : reduce()));
    op.erase();
  }

private:
  static std::unique_ptr<Combiner> createCombiner(CombinerOpInterface op) {
    CombinerOptions options{
        {/*fusedMultiplyAdd=*/false, /*halfConversion=*/true},
        /*hasShortSlices=*/false,
        Products::Plain};
    auto combine = dyn_cast<CombineOp>(op.getOperation());
    if (!combine)
      return Combiner::create(op, options);
    CombinerAttr attr = combine.getCombiner();
    if (attr.getInfo().isExtreme() && attr.getInput().isFloat())
      return std::make_unique<PlainExtreme>(attr);
    return KindCombiner::create(attr, options);
  }

  /// Copies the ops of the body that `known` has all the operands of.
  /// `skipped` are the loops that the linalg op at hand lacks.
  void evaluate(IRMapping &known, const llvm::SmallBitVector &skipped) {
    for (BlockArgument argument : op.getBody()->getArguments())
      if (Value element = known.lookupOrNull(argument))
        known.map(argument,
                  Value(Lanes(builder, element)
                            .cast<arith::IndexCastOp>(argument.getType())));
    known.map(op.getBody()->getArguments().take_back(op.getScalars().size()),
              op.getScalars());
    for (Operation &inner : op.getBody()->without_terminator()) {
      if (takesWholeSlice(&inner) ||
          !llvm::all_of(inner.getOperands(),
                        [&](Value operand) { return known.contains(operand); }))
        continue;
      if (auto position = dyn_cast<PositionOp>(inner))
        known.map(position.getResult(),
                  arith::IndexCastOp::create(
                      builder, position.getType(),
                      emitIndices(position.getElement(), skipped).front()));
      else if (auto gather = dyn_cast<GatherOp>(inner))
        known.map(gather.getResult(), emitGather(gather, known, skipped));
      else
        builder.clone(inner, known);
    }
  }

  /// The indices that its map gives to the operand behind `element`.
  SmallVector<Value> emitIndices(Value element,
                                 const llvm::SmallBitVector &skipped) {
    AffineMap map = compressDims(
        op.getIndexingMaps()[cast<BlockArgument>(element).getArgNumber()],
        skipped);
    auto loops = llvm::map_to_vector(
        llvm::seq(map.getNumDims()), [&](unsigned dim) -> Value {
          return linalg::IndexOp::create(builder, dim);
        });
    return llvm::to_vector_of<Value>(
        *affine::expandAffineMap(builder, op.getLoc(), map, loops));
  }

  Value emitGather(GatherOp gather, const IRMapping &known,
                   const llvm::SmallBitVector &skipped) {
    Value table = op->getOperand(gather.getTableNumber());
    SmallVector<Value> indices = emitIndices(gather.getTable(), skipped);
    for (auto [axis, index] :
         llvm::zip_equal(gather.getAxes(), gather.getIndices())) {
      Index extent(&builder,
                   tensor::getMixedSize(builder, op.getLoc(), table, axis));
      indices[axis] = Lanes(builder, known.lookup(index))
                          .cast<arith::IndexCastOp>(builder.getIndexType())
                          .apply<arith::MinUIOp>((extent - 1).get(builder));
    }
    return Lanes(builder, tensor::ExtractOp::create(builder, table, indices))
        .cast<arith::IndexCastOp>(gather.getType());
  }

  Value createEmpty(ArrayRef<OpFoldResult> sizes, Type element) {
    return tensor::EmptyOp::create(builder, sizes, element);
  }

  linalg::GenericOp
  createGeneric(ValueRange inputs, ValueRange outputs, ArrayRef<AffineMap> maps,
                const llvm::SmallBitVector &reduced,
                function_ref<SmallVector<Value>(ValueRange)> body) {
    auto iterators =
        llvm::map_to_vector(llvm::seq(reduced.size()), [&](auto i) {
          return reduced[i] ? utils::IteratorType::reduction
                            : utils::IteratorType::parallel;
        });
    auto generic = linalg::GenericOp::create(
        builder, outputs.getTypes(), inputs, outputs, maps, iterators,
        [&](OpBuilder &, Location, ValueRange arguments) {
          linalg::YieldOp::create(builder, body(arguments));
        });
    GreedyRewriteConfig config;
    (void)applyPatternsGreedily(generic.getRegion(), {},
                                config.setRegionSimplificationLevel(
                                    GreedySimplifyRegionLevel::Disabled));
    return generic;
  }

  Index emitPosition() {
    Index position = 0;
    for (int64_t dim : op.getReducedDims())
      position = position * Index(&builder, extents[dim]) +
                 Index(&builder, Value(linalg::IndexOp::create(builder, dim)));
    return position;
  }

  /// A tensor for each field of the states.
  ValueRange reduce() {
    AffineMap whole = builder.getMultiDimIdentityMap(extents.size());
    SmallVector<Value> inputs(
        ArrayRef(shaped).take_front(op.getInputs().size()));
    SmallVector<AffineMap> ownMaps(maps.begin(), maps.begin() + inputs.size());
    // linalg reads its extents off its operands.
    if (!ownMaps.front().isIdentity() ||
        !llvm::equal(op.getStaticExtents(),
                     cast<ShapedType>(inputs.front().getType()).getShape())) {
      inputs.push_back(createEmpty(extents, builder.getI1Type()));
      ownMaps.push_back(whole);
    }

    SmallVector<OpFoldResult> sizes =
        getResultExtents<OpFoldResult>(extents, isReduced, false, {});
    for (const auto &combiner : combiners)
      identities.push_back(combiner->identity(builder, 1));
    SmallVector<Value> starts;
    for (Value field : flatten(identities)) {
      starts.push_back(linalg::FillOp::create(
                           builder, field, createEmpty(sizes, field.getType()))
                           .getResult(0));
      ownMaps.push_back(whole.dropResults(isReduced));
    }

    auto body = [&](ValueRange arguments) {
      IRMapping known;
      known.map(op.getBody()->getArguments().take_front(op.getInputs().size()),
                arguments);
      evaluate(known, llvm::SmallBitVector(extents.size()));
      State state = unflatten(identities, arguments.drop_front(inputs.size()));
      for (auto [combine, combiner, fields] :
           llvm::zip_equal(op.getCombiners(), combiners, state)) {
        Fields one = combiner->lift(
            llvm::map_to_vector<4>(combine->getOperands(), [&](Value term) {
              return Lanes(builder, known.lookup(term));
            }));
        fields =
            combiner->merge(fields, combiner->advance(one, emitPosition()));
      }
      return flatten(state);
    };
    return createGeneric(inputs, starts, ownMaps, isReduced, body).getResults();
  }

  SmallVector<Value> finish(ValueRange fields) {
    size_t numInputs = op.getInputs().size();
    llvm::SmallBitVector noneReduced(extents.size() - isReduced.count());
    SmallVector<Value> inputs(fields);
    llvm::append_range(
        inputs, ArrayRef(shaped).slice(numInputs, op.getLateInputs().size()));
    SmallVector<AffineMap> ownMaps(
        fields.size(), builder.getMultiDimIdentityMap(noneReduced.size()));
    for (AffineMap map : ArrayRef(maps).drop_front(numInputs))
      ownMaps.push_back(compressDims(map, isReduced));

    auto body = [&](ValueRange arguments) {
      IRMapping known;
      known.map(op.getBody()->getArguments().slice(numInputs,
                                                   op.getLateInputs().size()),
                arguments.drop_front(fields.size()));
      for (auto [combine, combiner, own] : llvm::zip_equal(
               op.getCombiners(), combiners, unflatten(identities, arguments)))
        for (auto [result, value] : llvm::zip_equal(
                 combine->getResults(), combiner->finish(own, elements)))
          known.map(result, Value(value));
      evaluate(known, isReduced);
      SmallVector<Value> elements;
      for (auto [yielded, output] : llvm::zip_equal(
               op.getBody()->getTerminator()->getOperands(), op.getOutputs()))
        elements.push_back(
            Lanes(builder, known.lookup(yielded))
                .cast<arith::IndexCastOp>(getElementTypeOrSelf(output)));
      return elements;
    };
    linalg::GenericOp last =
        createGeneric(inputs, op.getOutputs(), ownMaps, noneReduced, body);
    Block *block = last.getBody();
    if (fields.size() != 1 || last->getNumOperands() != 2 ||
        ownMaps.front() != ownMaps.back() ||
        fields.front().getType() != last.getResult(0).getType() ||
        block->getTerminator()->getOperand(0) != block->getArgument(0))
      return last.getResults();
    last.erase();
    return fields;
  }

  GenericOp op;
  ImplicitLocOpBuilder builder;
  /// The shaped operands and their maps, as linalg gets them.
  SmallVector<Value> shaped;
  SmallVector<AffineMap> maps;
  SmallVector<OpFoldResult> extents;
  llvm::SmallBitVector isReduced;
  Index elements = 1;
  SmallVector<std::unique_ptr<Combiner>> combiners;
  State identities;
};

struct ConvertRedToLinalg final
    : red::impl::ConvertRedToLinalgBase<ConvertRedToLinalg> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (failed(verifyNoStages(getOperation())) ||
        failed(generalizePublicOps(rewriter, getOperation())))
      return signalPassFailure();
    for (Operation *op : collectOps<Operation *>(getOperation())) {
      auto generic = dyn_cast<GenericOp>(op);
      if (generic && !hasLinalgTwin(generic.getForm())) {
        op->emitError("expected a reduction or a gradient, found a ")
            << stringifyForm(generic.getForm())
            << (generic.isGrouped() || generic.selects() ? " op" : "")
            << ", which linalg cannot express";
        return signalPassFailure();
      }
      if (isa<StridedOp>(op) ||
          (generic && (!generic.hasPureTensorSemantics() ||
                       !generic.getSymbols().empty()))) {
        op->emitError("expected a reduction on tensors whose maps have no "
                      "symbols, found one that was lowered further");
        return signalPassFailure();
      }
    }
    for (GenericOp op : collectOps<GenericOp>(getOperation())) {
      SmallVector<Value> outputs = op.getOutputs();
      Expander(op).expand();
      eraseIfUnread(rewriter, outputs);
    }
  }
};
} // namespace

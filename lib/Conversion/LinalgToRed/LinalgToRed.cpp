// Raises linalg's reductions to `red.generic`.
//
// A combiner reduces the terms of a slice without the start value. The epilogue
// then takes one step of the source's own body, from the start value, with that
// as its term. So the start value keeps whatever meaning the source gave it.

#include "Bodies.h"
#include "Chains.h"
#include "Obstacles.h"
#include "OwnMerge.h"
#include "PassDetail.h"
#include "Positions.h"
#include "Transforms/Prepare/Steps.h"
#include "Updates.h"
#include "Windows.h"
#include "red/Runtime/Entry.h"
#include "red/Support/Lanes.h"
#include "red/Transforms/Common/Assertions.h"
#include "red/Transforms/Common/Elementwise.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Views/Views.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::red {
#define GEN_PASS_DEF_CONVERTLINALGTORED
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

static constexpr const char *kNoCallReason = "no call can stand in its place";
static constexpr const char *kNoInputReason = "it reads no input";

/// The indices of `operand`, with 0 for each loop of extent 1 that is added to
/// another. That leaves pooling over a whole image with plain indices.
static Indices getIndices(linalg::LinalgOp op, OpOperand *operand) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  Indices loops;
  for (auto [loop, extent] : llvm::enumerate(extents))
    loops.push_back(extent == 1 ? getAffineConstantExpr(0, op.getContext())
                                : getAffineDimExpr(loop, op.getContext()));
  return llvm::map_to_vector(
      op.getMatchingIndexingMap(operand).getResults(), [&](AffineExpr index) {
        return isa<AffineDimExpr>(index) ? index : index.replaceDims(loops);
      });
}

static bool usesLoop(const Indices &indices, unsigned loop) {
  return llvm::any_of(
      indices, [&](AffineExpr index) { return index.isFunctionOfDim(loop); });
}

/// Whether the body of `op` adds the product of its inputs, as a matmul's does.
static bool addsProducts(linalg::LinalgOp op) {
  return linalg::isaContractionOpInterface(op) ||
         linalg::isaConvolutionOpInterface(op) ||
         (llvm::hasSingleElement(op.getBlock()->without_terminator()) &&
          isa<math::FmaOp>(op.getBlock()->front()));
}

/// What makes `op` a contraction, as a clause. Empty if it is a plain
/// reduction.
static StringRef describeContraction(linalg::LinalgOp op) {
  auto isPlain = [](AffineExpr index) {
    return isa<AffineDimExpr>(index) || index == 0;
  };
  bool hasWholeInput = false;
  for (OpOperand &operand : op->getOpOperands()) {
    Indices indices = getIndices(op, &operand);
    if (!llvm::all_of(indices, isPlain))
      return "it slides a window, as a convolution does";
    hasWholeInput |= llvm::all_of(llvm::seq(op.getNumLoops()), [&](auto loop) {
      return usesLoop(indices, loop);
    });
  }
  bool isPooling = linalg::isaConvolutionOpInterface(op) &&
                   op.getRegionInputArgs().back().use_empty();
  if (!isPooling &&
      (!isa<linalg::DotOp, linalg::GenericOp, linalg::ReduceOp>(*op) ||
       (!hasWholeInput && addsProducts(op))))
    return "it is a matmul or a convolution";
  return {};
}

/// JAX gives a start value as the broadcast of a constant tensor. As a fill, it
/// is known to be a splat, and so is neither stored nor read.
static void fillStartValues(RewriterBase &rewriter, linalg::LinalgOp op) {
  for (Value init : op.getDpsInits()) {
    auto broadcast = init.getDefiningOp<linalg::GenericOp>();
    SplatElementsAttr splat;
    if (!isView(broadcast) ||
        !matchPattern(broadcast.getInputs()[0], m_Constant(&splat)) ||
        !isSupportedElementType(splat.getElementType()))
      continue;
    rewriter.setInsertionPoint(broadcast);
    Value start = arith::ConstantOp::create(rewriter, broadcast.getLoc(),
                                            splat.getSplatValue<TypedAttr>());
    rewriter.replaceOpWithNewOp<linalg::FillOp>(broadcast, start,
                                                broadcast.getOutputs());
  }
}

namespace {
struct FoundSelection : Selection {
  /// Whether the kernel's position may be wrong for slices that it can name.
  bool needsRedoing() const {
    return indexOutput && (stopsAtNan || !masks.empty());
  }
  CombinerClauses getClauses(Kind larger, Kind smaller,
                             Tie tie = Tie::First) const {
    return {prefersLarger ? larger : smaller, isUnsigned, nan, tie};
  }

  unsigned valueOutput;
  std::optional<unsigned> indexOutput;
};

class Raiser {
public:
  Raiser(RewriterBase &rewriter, linalg::LinalgOp op, bool takesContractions)
      : rewriter(rewriter), op(op), takesContractions(takesContractions),
        loc(op.getLoc()), payload(op), elements(op.getNumDpsInits()) {
    SmallVector<unsigned> dims;
    op.getReductionDims(dims);
    reducedDims.assign(dims.begin(), dims.end());
  }

  /// Why the op cannot be raised. Empty if it can.
  std::string analyze() {
    std::string reason = analyzeUpdates();
    if (reason.empty())
      reason = checkTerms();
    return reason.empty() || !claimsAssociativity(op) ? reason
                                                      : analyzeAsOwnMerge();
  }

  /// Whether its terms are all that keeps the op from being raised.
  bool failsOnlyForTerms() {
    return analyzeUpdates().empty() && !checkTerms().empty();
  }

  std::string raise() {
    rewriter.setInsertionPoint(op);
    ImplicitLocOpBuilder outside(loc, op);
    for (const Extent &extent : getLoopExtents(op))
      extents.push_back(extent.get(outside));
    if (mostPosition)
      assertOrFail(outside,
                   Index(&outside, extents[reducedDims.front()]) - 1 <=
                       *mostPosition,
                   RedPositionOverflow);
    Draft draft(rewriter, op, getForm(), extents, reducedDims);
    for (OpOperand *input : op.getDpsInputOperands())
      if (isSupportedElementType(getElementTypeOrSelf(input->get())))
        atPoint.map(op.getMatchingBlockArgument(input),
                    op.isScalar(input)
                        ? draft.capture(input->get())
                        : draft.read(input->get(), getIndices(op, input),
                                     /*isLate=*/false));
    for (OpOperand &init : op.getDpsInitsMutable())
      starts.map(op.getMatchingBlockArgument(&init), readStart(draft, init));
    if (isOwnMerge)
      elements = emitOwnMerge(draft.getBuilder(), op,
                              lookUp(atPoint, getLaterFields(op)),
                              lookUp(starts, op.getRegionOutputArgs()));
    for (auto &[output, accumulation] : accumulations)
      emit(draft, output, accumulation);
    for (const FoundSelection &selection : selections)
      emit(draft, selection);
    return replace(draft);
  }

private:
  Form getForm() {
    if (isOwnMerge && !claimsCommutativity(op))
      return Form::InOrder;
    return describeContraction(op).empty() ? Form::Reduction
                                           : Form::Contraction;
  }

  std::string analyzeUpdates() {
    for (auto check :
         {&Raiser::checkOperands, &Raiser::checkMaps, &Raiser::findUpdates})
      if (std::string reason = (this->*check)(); !reason.empty())
        return reason;
    return {};
  }

  /// For a body that no built-in kind computes.
  std::string analyzeAsOwnMerge() {
    accumulations.clear();
    selections.clear();
    mostPosition.reset();
    isOwnMerge = true;
    for (auto check : {&Raiser::checkOperands, &Raiser::checkMaps})
      if (std::string reason = (this->*check)(); !reason.empty())
        return reason;
    return explainNoMerge(op);
  }

  static SmallVector<Value> lookUp(const IRMapping &known, ValueRange values) {
    return llvm::map_to_vector(
        values, [&](Value value) { return known.lookup(value); });
  }

  std::string checkOperands() {
    if (!op.hasPureTensorSemantics() && !op.hasPureBufferSemantics())
      return "it mixes tensors and memrefs";
    if (op.getNumLoops() > red_abi::kMaxRank)
      return "it has more than " + std::to_string(red_abi::kMaxRank) + " loops";
    for (Type type : op->getOperandTypes()) {
      auto tensor = dyn_cast<RankedTensorType>(type);
      auto buffer = dyn_cast<MemRefType>(type);
      if ((tensor && tensor.getEncoding()) || isa<VectorType>(type) ||
          (buffer && (!buffer.isStrided() || buffer.getMemorySpace())))
        return "an operand has an encoding, a layout or a memory space that "
               "red does not take";
    }
    for (OpOperand &init : op.getDpsInitsMutable())
      if (op.hasPureBufferSemantics() &&
          llvm::count(op->getOperands(), init.get()) > 1)
        return "it reads or writes an output through a second operand";
    for (BlockArgument accumulator : op.getRegionOutputArgs())
      if (Type type = accumulator.getType();
          !isSupportedElementType(type) || getCombinerType(type) != type)
        return "red does not take the element type of an output";
    for (Operation &inner : *op.getBlock())
      if (!isMemoryEffectFree(&inner))
        return ("'" + inner.getName().getStringRef() + "' has side effects")
            .str();
    return {};
  }

  std::string checkMaps() {
    if (!llvm::all_of(op.getIndexingMapsArray(), isLinear))
      return "an index divides a loop's counter";
    if (StringRef what = describeContraction(op);
        !what.empty() && !takesContractions)
      return (what + ", and the option `contractions` is off").str();

    SmallVector<int64_t> ranges = op.getStaticLoopRanges();
    for (OpOperand &init : op.getDpsInitsMutable()) {
      Indices indices = getIndices(op, &init);
      bool isWhole = llvm::all_of(llvm::enumerate(indices), [&](auto index) {
        return op.getShape(&init)[index.index()] == 1 ||
               (isa<AffineDimExpr>(index.value()) &&
                llvm::count(indices, index.value()) == 1);
      });
      for (unsigned loop = 0; loop < op.getNumLoops(); ++loop)
        isWhole &= llvm::is_contained(reducedDims, loop)
                       ? !usesLoop(indices, loop)
                       : usesLoop(indices, loop) || ranges[loop] == 1;
      if (!isWhole)
        return "an output does not have exactly one element for each slice";
    }
    return {};
  }

  /// Whether the position of `selection` counts along the one reduced loop. A
  /// count that wraps would make the source settle ties in another way.
  bool countsPositions(const Selection &selection) {
    std::optional<Counter> counter = findCounter(op, selection.position);
    if (!counter || reducedDims.size() != 1 ||
        counter->loop != reducedDims.front())
      return false;
    int64_t extent = op.getStaticLoopRanges()[counter->loop];
    int64_t most = llvm::maxIntN(counter->bits);
    if (counter->bits == 64 ||
        (ShapedType::isStatic(extent) && extent - 1 <= most))
      return true;
    if (counter->bits < 32)
      return false;
    if (!selection.comparesPositions &&
        selection.position.getType().isInteger(counter->bits))
      return true;
    if (ShapedType::isStatic(extent))
      return false;
    // Front ends count in 32 bits whatever the extent, so that is checked.
    mostPosition = std::min(most, mostPosition.value_or(most));
    return true;
  }

  /// Tries `value` as the extreme that `index` follows.
  bool findSelection(unsigned value, std::optional<unsigned> index) {
    std::optional<Selection> found = Selection::match(payload, value, index);
    if (!found || (index && !countsPositions(*found)))
      return false;
    selections.push_back({*found, value, index});
    return true;
  }

  std::string findUpdates() {
    auto outputs = llvm::seq<unsigned>(op.getNumDpsInits());
    llvm::SmallBitVector isDone(op.getNumDpsInits());
    for (unsigned index : outputs)
      for (unsigned value : outputs)
        if (index != value && !isDone[index] && !isDone[value] &&
            payload.getDependences(payload.getYielded(index))[value] &&
            findSelection(value, index))
          isDone.set(index).set(value);
    for (unsigned output : outputs) {
      if (isDone[output])
        continue;
      if (auto accumulation = Accumulation::match(payload, output))
        accumulations.emplace_back(output, *accumulation);
      else if (!findSelection(output, std::nullopt))
        return explainUpdate(output);
    }
    return {};
  }

  std::string explainUpdate(unsigned output) {
    std::string reason = "output " + std::to_string(output) +
                         " is no sum, product, and, or, xor, minimum, maximum "
                         "or position of one that would be the same in any "
                         "order";
    llvm::SmallBitVector others =
        payload.getDependences(payload.getYielded(output)).reset(output);
    if (others.any())
      reason += "; it depends on the running value of output " +
                std::to_string(others.find_first());
    return reason;
  }

  std::string checkTerms() {
    SmallVector<Value> terms;
    for (auto &[output, accumulation] : accumulations)
      terms.append(accumulation.update.terms);
    for (const FoundSelection &selection : selections) {
      terms.push_back(selection.term);
      llvm::append_range(terms, llvm::make_first_range(selection.masks));
      if (selection.needsRedoing() && op.hasPureBufferSemantics())
        return "an argmax that stops at a NaN, or has a mask, is raised on "
               "tensors only";
    }
    for (Value term : terms)
      if (std::string reason = explainObstacle(op, term); !reason.empty())
        return reason;
    return {};
  }

  bool isWanted(unsigned output) {
    return op.hasPureBufferSemantics() || !op->getResult(output).use_empty();
  }

  /// The start value of `init`, from the fill that made it if there is one.
  Value readStart(Draft &draft, OpOperand &init) {
    if (std::optional<Elementwise> fill = Elementwise::matchSplat(init.get()))
      return fill->emit(draft, ValueRange());
    return draft.read(init.get(), getIndices(op, &init), /*isLate=*/true);
  }

  /// Nothing reads an output, so the fill of one is not needed.
  Value getDestination(Value init) {
    if (!Elementwise::matchSplat(init))
      return init;
    if (auto filled = init.getDefiningOp<DestinationStyleOpInterface>())
      return filled.getTiedOpOperand(cast<OpResult>(init))->get();
    return createEmptyLike(init, getElementTypeOrSelf(init));
  }

  Value createEmptyLike(Value tensor, Type element) {
    return tensor::EmptyOp::create(
        rewriter, loc, tensor::getMixedSizes(rewriter, loc, tensor), element);
  }

  static CombineOp combine(Draft &draft, Value term, CombinerClauses clauses) {
    Type type = term.getType();
    bool isSum = describe(clauses.kind).isPlainArithmetic();
    bool isPosition = describe(clauses.kind).finish == Finish::Locate;
    Type result = isPosition ? draft.getBuilder().getI64Type() : type;
    return CombineOp::create(
        draft.getBuilder(), term,
        CombinerAttr::get(
            type.getContext(), clauses.kind, type,
            isSum ? type : getDefaultAccumulator(clauses.kind, type, result),
            result, clauses.isUnsigned, clauses.nan, clauses.tie, {},
            /*with_element=*/isPosition, false));
  }

  /// A value of the payload that needs no accumulator, in the prologue.
  Lanes import(Draft &draft, Value term) {
    return {draft.getBuilder(), draft.import(term, op.getBlock(), atPoint)};
  }

  void emit(Draft &draft, unsigned output, const Accumulation &accumulation) {
    ImplicitLocOpBuilder &builder = draft.getBuilder();
    IRMapping terms;
    for (Value term : accumulation.update.terms)
      terms.map(term, Value(import(draft, term)));
    CombineOp total = combine(draft, accumulation.emitTerm(builder, terms),
                              accumulation.getClauses());
    elements[output] = arith::getReductionOp(
        accumulation.join, builder, loc,
        starts.lookup(accumulation.accumulator), total.getResult(0));
  }

  /// A value that is no better than any term.
  static Lanes emitLoser(Lanes term, const Selection &selection) {
    if (term.isFloat() && selection.nan == NanPolicy::Ignore)
      return term.like(std::nan(""));
    Merge merge = selection.prefersLarger ? Merge::Max : Merge::Min;
    return Lanes::constant(
        term.getBuilder(),
        getIdentity(merge, term.getType(), selection.isUnsigned), 1);
  }

  /// The term, or the loser where a mask leaves it out.
  Lanes emitTerm(Draft &draft, const Selection &selection) {
    Lanes term = import(draft, selection.term);
    for (auto [condition, holds] : selection.masks) {
      Lanes mask = import(draft, condition);
      term = select(holds ? mask : ~mask, term, emitLoser(term, selection));
    }
    return term;
  }

  /// Whether the position of `best` may not be the source's. The loser's may be
  /// that of a point that was left out.
  static Lanes emitIsInDoubt(Lanes best, const Selection &selection) {
    if (selection.masks.empty())
      return ~isNumber(best);
    Lanes isLoser = best == emitLoser(best, selection);
    return best.isFloat() ? isLoser | ~isNumber(best) : isLoser;
  }

  /// The position of the best term, and that term.
  static std::pair<Value, Value>
  findBest(Draft &draft, Lanes term, const FoundSelection &selection, Tie tie) {
    ImplicitLocOpBuilder &builder = draft.getBuilder();
    Lanes wide = term;
    if (term.isFloat() && term.getBits() < 32)
      wide = term.cast<arith::ExtFOp>(builder.getF32Type());
    else if (term.getBits() == 1)
      wide = selection.isUnsigned
                 ? term.cast<arith::ExtUIOp>(builder.getI8Type())
                 : term.cast<arith::ExtSIOp>(builder.getI8Type());
    CombineOp best = combine(
        draft, wide, selection.getClauses(Kind::ArgMax, Kind::ArgMin, tie));
    Lanes element(builder, best.getResult(1));
    return {best.getResult(0),
            term.isFloat() ? element.cast<arith::TruncFOp>(term.getType())
                           : element.cast<arith::TruncIOp>(term.getType())};
  }

  void emit(Draft &draft, const FoundSelection &selection) {
    ImplicitLocOpBuilder &builder = draft.getBuilder();
    Lanes term = emitTerm(draft, selection);
    Value position;
    Value best;
    auto takeStep = [&](unsigned output) {
      IRMapping known = starts;
      known.map(selection.term, best);
      if (selection.position)
        known.map(selection.position, position);
      for (auto [condition, holds] : selection.masks)
        known.map(condition, Condition(holds).get(builder));
      elements[output] =
          draft.import(payload.getYielded(output), op.getBlock(), known);
    };
    Type type = selection.term.getType();
    if (selection.indexOutput) {
      std::tie(position, best) =
          findBest(draft, term, selection, selection.positionTie);
      position = Lanes(builder, position)
                     .cast<arith::TruncIOp>(selection.position.getType());
      takeStep(*selection.indexOutput);
      if (selection.needsRedoing() && isWanted(*selection.indexOutput))
        doubts.emplace_back(*selection.indexOutput,
                            emitIsInDoubt({builder, best}, selection));
    }

    // A combiner that no output needs is dropped, so one search is not
    // repeated.
    bool isFound =
        best && isWanted(*selection.indexOutput) &&
        (!type.isFloat() || selection.zeroTie == selection.positionTie);
    if (!isFound && (selection.zeroTie || type.isInteger(1)))
      best = findBest(draft, term, selection,
                      selection.zeroTie.value_or(Tie::First))
                 .second;
    else if (!isFound)
      best = combine(draft, term, selection.getClauses(Kind::Max, Kind::Min))
                 .getResult(0);
    takeStep(selection.valueOutput);
  }

  /// Whether the slices are empty, in the body. Null if they never are.
  Value emitIsEmpty(Draft &draft) {
    ImplicitLocOpBuilder outside(loc, op);
    Condition isEmpty = false;
    for (int64_t dim : reducedDims)
      isEmpty = isEmpty || Index(&outside, extents[dim]) == 0;
    return isEmpty.isFalse() ? nullptr : draft.capture(isEmpty.get(outside));
  }

  std::string replace(Draft &draft) {
    Value isEmpty = emitIsEmpty(draft);
    SmallVector<unsigned> written;
    for (auto [output, init] : llvm::enumerate(op.getDpsInitsMutable())) {
      if (!isWanted(output))
        continue;
      Value element = elements[output];
      if (isEmpty)
        element = arith::SelectOp::create(
            draft.getBuilder(), isEmpty,
            starts.lookup(payload.getAccumulator(output)), element);
      draft.write(element, getDestination(init.get()), getIndices(op, &init));
      written.push_back(output);
    }
    for (auto [output, flag] : doubts) {
      OpOperand *init = op.getDpsInitOperand(output);
      draft.write(flag, createEmptyLike(init->get(), flag.getType()),
                  getIndices(op, init));
    }
    if (!draft.readsInput())
      return written.empty() ? "no result is used" : kNoInputReason;

    GenericOp raised = draft.build();
    for (auto [output, result] : llvm::zip(written, raised.getResults())) {
      Value value = result;
      for (auto [i, flag] : llvm::enumerate(doubts))
        if (flag.first == output)
          value = redoSlices(rewriter, op, extents, output, result,
                             raised.getResult(written.size() + i));
      rewriter.replaceAllUsesWith(op->getResult(output), value);
    }
    SmallVector<Value> operands = op->getOperands();
    rewriter.eraseOp(op);
    eraseIfUnread(rewriter, operands);
    findWindows(rewriter, raised);
    return {};
  }

  RewriterBase &rewriter;
  linalg::LinalgOp op;
  bool takesContractions;
  Location loc;
  Payload payload;
  SmallVector<int64_t> reducedDims;
  SmallVector<std::pair<unsigned, Accumulation>> accumulations;
  SmallVector<FoundSelection, 1> selections;
  /// Whether the whole body is taken for a merge, in place of those two lists.
  bool isOwnMerge = false;
  /// The last position that does not wrap, if that is to be checked.
  std::optional<int64_t> mostPosition;

  SmallVector<OpFoldResult> extents;
  /// From the values of the payload to those of the prologue.
  IRMapping atPoint;
  /// From each accumulator to its start value.
  IRMapping starts;
  /// For each output, its element.
  SmallVector<Value> elements;
  /// For each position that may need redoing: its output, and whether it does.
  SmallVector<std::pair<unsigned, Value>> doubts;
};

struct ConvertLinalgToRed final
    : red::impl::ConvertLinalgToRedBase<ConvertLinalgToRed> {
  using ConvertLinalgToRedBase::ConvertLinalgToRedBase;

  /// A softmax on memrefs is computed on tensors that view them.
  void getDependentDialects(DialectRegistry &registry) const override {
    ConvertLinalgToRedBase::getDependentDialects(registry);
    registry.insert<bufferization::BufferizationDialect>();
  }

  /// In order, since raising an op may erase those before it.
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    for (auto op : collectOps<linalg::SoftmaxOp>(getOperation()))
      if (!isInHostFunction(op, getOperation()))
        remark(op, kNoCallReason);
      else if (failed(decomposeSoftmax(rewriter, op)))
        remark(op, "its elements are not floats");
    for (linalg::LinalgOp op : collectOps<linalg::LinalgOp>(getOperation())) {
      if (!isInHostFunction(op, getOperation()))
        continue;
      flattenBody(rewriter, op);
      if (isReduction(op))
        fillStartValues(rewriter, op);
      if (isReduction(op) && op.hasIndexSemantics() &&
          Raiser(rewriter, op, contractions).failsOnlyForTerms())
        readPositionsFromTensors(rewriter, op);
    }
    joinChains(getOperation(), [&](linalg::LinalgOp op) {
      return isInHostFunction(op, getOperation()) &&
             Raiser(rewriter, op, /*takesContractions=*/false)
                 .analyze()
                 .empty();
    });
    for (linalg::LinalgOp op : collectOps<linalg::LinalgOp>(getOperation())) {
      if (!isReduction(op))
        continue;
      Raiser raiser(rewriter, op, contractions);
      std::string reason = isInHostFunction(op, getOperation())
                               ? raiser.analyze()
                               : kNoCallReason;
      if (reason.empty())
        reason = raiser.raise();
      if (!reason.empty())
        remark(op, reason);
    }
  }

  void remark(Operation *op, StringRef reason) {
    // An op that asks to be raised should not stay slow in silence.
    bool isAsked = claimsAssociativity(op);
    if (isAsked || explain)
      (isAsked ? emitWarning(op->getLoc(), "'") : emitRemark(op->getLoc(), "'"))
          << op->getName() << "' was not raised: " << reason;
  }
};
} // namespace

bool red::isReduction(linalg::LinalgOp op) {
  return op.getNumReductionLoops() != 0 ||
         isa<linalg::ReduceOp>(op.getOperation());
}

std::string red::explainNotRaising(linalg::LinalgOp op) {
  IRRewriter rewriter(op->getContext());
  std::string reason =
      Raiser(rewriter, op, /*takesContractions=*/true).analyze();
  return reason.empty() ? kNoInputReason : reason;
}

std::string red::explainObstacle(linalg::LinalgOp op, Value value) {
  Operation *obstacle = findObstacle(value, op.getBlock());
  if (!obstacle)
    return {};
  if (obstacle == op)
    return "red does not take the type of a term";
  return ("'" + obstacle->getName().getStringRef() +
          "' is no elementwise op on integers or floats")
      .str();
}

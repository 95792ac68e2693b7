// Raises linalg's reductions to `red.generic`.
//
// A combiner reduces the terms of a slice without the start value. The epilogue
// then takes one step of the source's own body, from the start value, with that
// as its term. So the start value keeps whatever meaning the source gave it.

#include "Chains.h"
#include "PassDetail.h"
#include "Positions.h"
#include "Updates.h"
#include "red/Runtime/Entry.h"
#include "red/Support/Lanes.h"
#include "red/Transforms/Common/Elementwise.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::red {
#define GEN_PASS_DEF_CONVERTLINALGTORED
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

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

namespace {
struct FoundSelection : Selection {
  unsigned valueOutput;
  std::optional<unsigned> indexOutput;
};

class Raiser {
public:
  Raiser(RewriterBase &rewriter, linalg::LinalgOp op)
      : rewriter(rewriter), op(op), loc(op.getLoc()), payload(op),
        elements(op.getNumDpsInits()) {
    SmallVector<unsigned> dims;
    op.getReductionDims(dims);
    reducedDims.assign(dims.begin(), dims.end());
  }

  /// Why the op cannot be raised. Empty if it can.
  std::string analyze() {
    for (auto check : {&Raiser::checkOperands, &Raiser::checkMaps,
                       &Raiser::findUpdates, &Raiser::checkTerms})
      if (std::string reason = (this->*check)(); !reason.empty())
        return reason;
    return {};
  }

  std::string raise() {
    rewriter.setInsertionPoint(op);
    ImplicitLocOpBuilder outside(loc, op);
    for (const Extent &extent : getLoopExtents(op))
      extents.push_back(extent.get(outside));
    Draft draft(rewriter, op, extents, reducedDims);
    for (OpOperand *input : op.getDpsInputOperands())
      if (isSupportedElementType(getElementTypeOrSelf(input->get())))
        atPoint.map(op.getMatchingBlockArgument(input),
                    op.isScalar(input)
                        ? draft.capture(input->get())
                        : draft.read(input->get(), getIndices(op, input),
                                     /*isLate=*/false));
    for (OpOperand &init : op.getDpsInitsMutable())
      starts.map(op.getMatchingBlockArgument(&init), readStart(draft, init));
    for (auto &[output, accumulation] : accumulations)
      emit(draft, output, accumulation);
    for (const FoundSelection &selection : selections)
      emit(draft, selection);
    return replace(draft);
  }

private:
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
    auto isPlain = [](AffineExpr index) {
      return isa<AffineDimExpr>(index) || index == 0;
    };
    bool hasWholeInput = false;
    for (OpOperand &operand : op->getOpOperands()) {
      Indices indices = getIndices(op, &operand);
      if (!llvm::all_of(indices, isPlain))
        return "it slides a window, as a convolution does";
      hasWholeInput |=
          llvm::all_of(llvm::seq(op.getNumLoops()),
                       [&](auto loop) { return usesLoop(indices, loop); });
    }
    bool isPooling = linalg::isaConvolutionOpInterface(op) &&
                     op.getRegionInputArgs().back().use_empty();
    if (!isPooling &&
        (!isa<linalg::GenericOp, linalg::ReduceOp>(op.getOperation()) ||
         (!hasWholeInput && (linalg::isaContractionOpInterface(op) ||
                             linalg::isaConvolutionOpInterface(op)))))
      return "it is a matmul or a convolution";

    SmallVector<int64_t> ranges = op.getStaticLoopRanges();
    for (OpOperand &init : op.getDpsInitsMutable()) {
      Indices indices = getIndices(op, &init);
      bool isWhole = llvm::all_of(llvm::enumerate(indices), [&](auto index) {
        return op.getShape(&init)[index.index()] == 1 ||
               (index.value() != 0 && llvm::count(indices, index.value()) == 1);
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

  /// Tries `value` as the extreme that `index` follows.
  bool findSelection(unsigned value, std::optional<unsigned> index) {
    std::optional<Selection> found = Selection::match(payload, value, index);
    if (!found)
      return false;
    if (index && (reducedDims.size() != 1 ||
                  findCountedLoop(op, found->position) != reducedDims.front()))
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
        return "output " + std::to_string(output) +
               " is no sum, product, and, or, xor, minimum, maximum or "
               "position "
               "of one that would be the same in any order";
    }
    return {};
  }

  std::string checkTerms() {
    SmallVector<Value> terms;
    for (auto &[output, accumulation] : accumulations)
      terms.append(accumulation.terms);
    for (const FoundSelection &selection : selections) {
      terms.push_back(selection.term);
      if (selection.stopsAtNan && op.hasPureBufferSemantics())
        return "an argmax that stops at a NaN is raised on tensors only";
    }
    for (Value term : terms)
      if (Operation *obstacle = findObstacle(term, op.getBlock()))
        return obstacle == op ? "red does not take the type of a term"
                              : ("'" + obstacle->getName().getStringRef() +
                                 "' is no elementwise op on integers or floats")
                                    .str();
    return {};
  }

  bool isWanted(unsigned output) {
    return op.hasPureBufferSemantics() || !op->getResult(output).use_empty();
  }

  /// The start value of `init`, from the fill that made it if there is one.
  Value readStart(Draft &draft, OpOperand &init) {
    std::optional<Elementwise> fill = Elementwise::match(init.get());
    if (fill && fill->getSources().empty())
      return fill->emit(draft, ValueRange());
    return draft.read(init.get(), getIndices(op, &init), /*isLate=*/true);
  }

  /// Nothing reads an output, so the fill of one is not needed.
  Value getDestination(Value init) {
    std::optional<Elementwise> fill = Elementwise::match(init);
    if (!fill || !fill->getSources().empty())
      return init;
    if (auto filled = init.getDefiningOp<DestinationStyleOpInterface>())
      return filled.getTiedOpOperand(cast<OpResult>(init))->get();
    return createEmptyLike(init, getElementTypeOrSelf(init));
  }

  Value createEmptyLike(Value tensor, Type element) {
    return tensor::EmptyOp::create(
        rewriter, loc, tensor::getMixedSizes(rewriter, loc, tensor), element);
  }

  static CombineOp combine(Draft &draft, Value term, Kind kind,
                           const Selection &clauses = {}) {
    Type type = term.getType();
    bool isSum = describe(kind).isPlainArithmetic();
    bool isPosition = describe(kind).finish == Finish::Locate;
    Type result = isPosition ? draft.getBuilder().getI64Type() : type;
    return CombineOp::create(
        draft.getBuilder(), term,
        CombinerAttr::get(type.getContext(), kind, type,
                          isSum ? type
                                : getDefaultAccumulator(kind, type, result),
                          result, clauses.isUnsigned, clauses.nan,
                          isPosition ? clauses.positionTie : Tie::First, {},
                          /*with_element=*/isPosition, false));
  }

  void emit(Draft &draft, unsigned output, const Accumulation &accumulation) {
    ImplicitLocOpBuilder &builder = draft.getBuilder();
    // Without its flags: reordered, a sum may overflow where it did not.
    auto apply = [&](Value a, Value b) {
      return builder
          .create(loc,
                  payload.getYielded(output)
                      .getDefiningOp()
                      ->getName()
                      .getIdentifier(),
                  {a, b}, a.getType())
          ->getResult(0);
    };
    Value term;
    for (Value each : accumulation.terms) {
      each = draft.import(each, op.getBlock(), atPoint);
      term = term ? apply(term, each) : each;
    }
    elements[output] =
        apply(starts.lookup(payload.getAccumulator(output)),
              combine(draft, term, accumulation.kind).getResult(0));
  }

  /// The position of the best term, and that term.
  std::pair<Value, Value> findBest(Draft &draft, Selection selection, Tie tie) {
    ImplicitLocOpBuilder &builder = draft.getBuilder();
    Lanes term(builder, draft.import(selection.term, op.getBlock(), atPoint));
    Lanes wide = term;
    if (term.isFloat() && term.getBits() < 32)
      wide = term.cast<arith::ExtFOp>(builder.getF32Type());
    else if (term.getBits() == 1)
      wide = selection.isUnsigned
                 ? term.cast<arith::ExtUIOp>(builder.getI8Type())
                 : term.cast<arith::ExtSIOp>(builder.getI8Type());
    selection.positionTie = tie;
    CombineOp best = combine(
        draft, wide, selection.prefersLarger ? Kind::ArgMax : Kind::ArgMin,
        selection);
    Lanes element(builder, best.getResult(1));
    return {best.getResult(0),
            term.isFloat() ? element.cast<arith::TruncFOp>(term.getType())
                           : element.cast<arith::TruncIOp>(term.getType())};
  }

  void emit(Draft &draft, const FoundSelection &selection) {
    ImplicitLocOpBuilder &builder = draft.getBuilder();
    Value position;
    Value best;
    auto takeStep = [&](unsigned output) {
      IRMapping known = starts;
      known.map(selection.term, best);
      if (selection.position)
        known.map(selection.position, position);
      elements[output] =
          draft.import(payload.getYielded(output), op.getBlock(), known);
    };
    Type type = selection.term.getType();
    if (selection.indexOutput) {
      std::tie(position, best) =
          findBest(draft, selection, selection.positionTie);
      position = Lanes(builder, position)
                     .cast<arith::TruncIOp>(selection.position.getType());
      takeStep(*selection.indexOutput);
      if (selection.stopsAtNan && isWanted(*selection.indexOutput))
        nanFlags.emplace_back(*selection.indexOutput,
                              ~isNumber(Lanes(builder, best)));
    }

    // A combiner that no output needs is dropped, so one search is not
    // repeated.
    bool isFound =
        best && isWanted(*selection.indexOutput) &&
        (!type.isFloat() || selection.zeroTie == selection.positionTie);
    if (!isFound && (selection.zeroTie || type.isInteger(1)))
      best = findBest(draft, selection, selection.zeroTie.value_or(Tie::First))
                 .second;
    else if (!isFound)
      best =
          combine(draft, draft.import(selection.term, op.getBlock(), atPoint),
                  selection.prefersLarger ? Kind::Max : Kind::Min, selection)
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
    for (auto [output, flag] : nanFlags) {
      OpOperand *init = op.getDpsInitOperand(output);
      draft.write(flag, createEmptyLike(init->get(), flag.getType()),
                  getIndices(op, init));
    }
    if (!draft.readsInput())
      return written.empty() ? "no result is used" : "it reads no input";

    GenericOp raised = draft.build();
    for (auto [output, result] : llvm::zip(written, raised.getResults())) {
      Value value = result;
      for (auto [i, flag] : llvm::enumerate(nanFlags))
        if (flag.first == output)
          value = redoSlices(rewriter, op, extents, output, result,
                             raised.getResult(written.size() + i));
      rewriter.replaceAllUsesWith(op->getResult(output), value);
    }
    SmallVector<Value> operands = op->getOperands();
    rewriter.eraseOp(op);
    eraseIfUnread(rewriter, operands);
    return {};
  }

  RewriterBase &rewriter;
  linalg::LinalgOp op;
  Location loc;
  Payload payload;
  SmallVector<int64_t> reducedDims;
  SmallVector<std::pair<unsigned, Accumulation>> accumulations;
  SmallVector<FoundSelection, 1> selections;

  SmallVector<OpFoldResult> extents;
  /// From the values of the payload to those of the prologue.
  IRMapping atPoint;
  /// From each accumulator to its start value.
  IRMapping starts;
  /// For each output, its element.
  SmallVector<Value> elements;
  /// For each position that stops at a NaN: its output, and whether one came.
  SmallVector<std::pair<unsigned, Value>> nanFlags;
};

struct ConvertLinalgToRed final
    : red::impl::ConvertLinalgToRedBase<ConvertLinalgToRed> {
  using ConvertLinalgToRedBase::ConvertLinalgToRedBase;

  /// In order, since raising an op may erase those before it.
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    joinChains(getOperation(), [&](linalg::LinalgOp op) {
      return isInHostFunction(op, getOperation()) &&
             Raiser(rewriter, op).analyze().empty();
    });
    for (linalg::LinalgOp op : collectOps<linalg::LinalgOp>(getOperation())) {
      if (op.getNumReductionLoops() == 0 &&
          !isa<linalg::ReduceOp>(op.getOperation()))
        continue;
      Raiser raiser(rewriter, op);
      std::string reason = isInHostFunction(op, getOperation())
                               ? raiser.analyze()
                               : "no call can stand in its place";
      if (reason.empty())
        reason = raiser.raise();
      if (explain && !reason.empty())
        emitRemark(op.getLoc(), "'")
            << op->getName() << "' was not raised: " << reason;
    }
  }
};
} // namespace

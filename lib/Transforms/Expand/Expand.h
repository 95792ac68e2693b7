// How each public op becomes `red.generic` ops.

#ifndef RED_LIB_TRANSFORMS_EXPAND_EXPAND_H
#define RED_LIB_TRANSFORMS_EXPAND_EXPAND_H

#include "red/Combiner/KindCombiner.h"
#include "red/Transforms/Common/Draft.h"
#include "red/Transforms/Common/Extents.h"

namespace mlir::red {

/// The iteration space of a public op. New ops go before `op`.
struct Slices {
  /// `input` is by default the first operand.
  Slices(RewriterBase &rewriter, Operation *op,
         const llvm::SmallBitVector &reduced, bool keepdim,
         Value input = nullptr);

  /// Makes this the space of a sort, a selection or groups. Its results get a
  /// further axis, number `axis`, with this `extent`.
  void addResultLoop(OpFoldResult extent, int64_t axis);
  /// Makes this the space of windows: before each reduced loop comes one over
  /// its windows. The results must have kept their axes.
  void addWindowLoops(WindowAttr window);

  /// The length of a slice. Ops that compute it go to `outside`.
  Index countElements(ImplicitLocOpBuilder &outside) const;

  /// An op that works on these slices.
  Draft draft(Form form) const {
    return {rewriter, op, form, extents, reducedDims};
  }
  Draft draftReduction() const { return draft(Form::Reduction); }
  /// An op that visits each element.
  Draft draftMap() const { return {rewriter, op, Form::Map, extents, {}}; }
  /// Adds the `red.combine` of the elements of the input.
  CombineOp combineInput(Draft &draft, CombinerAttr combiner) const;
  /// Adds their `red.rank`, for results that hold positions as `position`.
  RankOp rankInput(Draft &draft, Type position, bool descends,
                   bool isUnsigned) const;
  /// Adds the `red.combine_with` of the inputs of `op`, and moves its region
  /// there. `op` is a public op with a user's merge.
  CombineWithOp combineFields(Draft &draft, bool isCommutative,
                              ArrayAttr identity) const;
  /// Adds an output with one element for each slice, or for each element.
  /// `type` is that of the output's elements, by default that of `element`.
  void writeResult(Draft &draft, Value element, Type type = nullptr) const;
  void writeWhole(Draft &draft, Value element, Type type = nullptr) const;

  RewriterBase &rewriter;
  Operation *op;
  Value input;
  SmallVector<OpFoldResult> extents;
  SmallVector<OpFoldResult> resultExtents;
  SmallVector<int64_t> reducedDims;
  /// The indices of the input, and of a reduction's result.
  Indices whole;
  Indices result;
};

/// The state of a slice's total or variance. Where those would leave the range,
/// it is that of the elements times `scale`, which is otherwise 1.
struct ScaledState {
  Lanes count;
  /// The total; or the pivot, the offset and the sum of squares.
  Fields values;
  Lanes scale;
  Lanes inverseScale;
};

/// The body of one reduction, or of the map, of an op that becomes several.
class StageBody {
public:
  /// Floats are read as the type `working`.
  StageBody(const Slices &slices, Draft &draft, Type working, bool isMap)
      : slices(slices), draft(draft), working(working), isMap(isMap) {}

  /// The element of a tensor of floats that has the input's shape.
  Lanes read(Value whole) {
    return widen(readAsIs(whole, slices.whole, isMap));
  }
  /// The element of a tensor with one for each slice, such as what an earlier
  /// reduction found: beside each element, or in an epilogue.
  Lanes get(Value found) { return readAsIs(found, slices.result, isMap); }
  Lanes getLate(Value found) {
    return readAsIs(found, slices.result, /*isLate=*/true);
  }
  Lanes widen(Lanes value) const { return convertFloat(value, working); }
  Lanes reduce(Kind kind, Lanes term) {
    return wrap(draft.combine(term, kind, term.getType())[0]);
  }
  /// The fields of the partial state of `term`, whose type is the
  /// accumulator's.
  Fields reducePartly(Kind kind, Lanes term,
                      NanPolicy nan = NanPolicy::Propagate);
  /// For a kind that adds, or `var`.
  ScaledState reduceScaled(Kind kind, Lanes term,
                           NanPolicy nan = NanPolicy::Propagate);
  /// The length of a slice as a `type`, 1 over that, and 1 over its root.
  Lanes getLength(Type type) { return wrap(draft.capture(countOutside(type))); }
  Lanes getShare(Type type);
  Lanes getShareOfRoot(Type type);
  /// The position in a slice along one axis, as an `i64`.
  Lanes getPosition() {
    return wrap(draft.readPosition(slices.reducedDims[0]));
  }

protected:
  Lanes wrap(Value value) { return {draft.getBuilder(), value}; }

  const Slices &slices;
  Draft &draft;

private:
  Lanes readAsIs(Value tensor, const Indices &indices, bool isLate) {
    return wrap(draft.read(tensor, indices, isLate));
  }

  Value countOutside(Type type);

  Type working;
  bool isMap;
};

/// Turns a softmax, a norm, a loss or one of their gradients into reductions,
/// which find a few numbers for each slice, and a map.
class LayerExpansion {
public:
  LayerExpansion(RewriterBase &rewriter, Operation *op,
                 const llvm::SmallBitVector &axes);

  /// A tensor for each value that `find` gives of a slice.
  SmallVector<Value> reduce(function_ref<Fields(StageBody &)> find);
  /// These replace the op by a value for each slice, or for each element.
  void finishWithSlices(function_ref<Lanes(StageBody &)> compute);
  void finishWithElements(function_ref<Lanes(StageBody &)> compute);

private:
  Slices slices;
  Type working;
  Type result;
};

/// The body of a map over the fields of partial states.
class FieldMap {
public:
  /// It has the shape of `model`, and goes before `place`.
  FieldMap(RewriterBase &rewriter, Operation *place, Value model);

  Fields read(ValueRange state);
  /// The same for a state that may be short, with the field that it then lacks.
  Fields readComplete(ValueRange state, const KindCombiner &combiner) {
    return combiner.completePublic(read(state));
  }
  /// `type` is that of the output's elements, by default that of `element`.
  void write(Value element, Type type = nullptr);

  SmallVector<OpFoldResult> extents;
  Draft draft;
  Indices indices;

private:
  RewriterBase &rewriter;
};

/// What the maps of states compute with. The back ends take care of a target
/// that lacks one of these instructions.
std::unique_ptr<KindCombiner> createStateCombiner(CombinerAttr attr);
/// Replaces `op`, and spares the ops behind `values` the results that no one
/// reads, such as a count that the caller knows.
void replaceStateOp(RewriterBase &rewriter, Operation *op, ValueRange values);

/// The values and positions of the first `k` places of each slice, or of all
/// that it has, along a new last axis. The first place is the one that
/// `ranking`, an `argmin` or an `argmax`, would find.
GenericOp findTop(Slices &slices, CombinerAttr ranking, int64_t k);

void expandState(RewriterBase &rewriter, PartialOp op);
void expandState(RewriterBase &rewriter, MergeOp op);
void expandState(RewriterBase &rewriter, FinishOp op);

/// The input of an op with a user's merge that its kernel reads even if all are
/// splats.
Value findLeadingField(Operation *op);
void expandOwnMerge(RewriterBase &rewriter, ReduceWithOp op);
void expandScan(RewriterBase &rewriter, ScanOp op);
void expandScan(RewriterBase &rewriter, ScanWithOp op);
void expandWindows(RewriterBase &rewriter, WindowOp op);
void expandWindows(RewriterBase &rewriter, WindowWithOp op);
void expandGroups(RewriterBase &rewriter, GroupedOp op);
void expandGroups(RewriterBase &rewriter, SegmentedOp op);
void expandSelection(RewriterBase &rewriter, SortOp op);
void expandSelection(RewriterBase &rewriter, SelectOp op);
void expandSelection(RewriterBase &rewriter, QuantileOp op);
void expandSelection(RewriterBase &rewriter, WindowQuantileOp op);
void expandMatmul(RewriterBase &rewriter, MatmulOp op);

/// These leave `quant.scast` between quantized and stored values.
void expandQuantized(RewriterBase &rewriter, ReduceOp op);
void expandQuantized(RewriterBase &rewriter, FinishOp op);
LogicalResult expandQuantizedCast(RewriterBase &rewriter, Operation *op);

void expandGradient(RewriterBase &rewriter, ReduceGradOp op);

void expandLayer(RewriterBase &rewriter, SoftmaxOp op);
void expandLayer(RewriterBase &rewriter, SoftmaxGradOp op);
void expandLayer(RewriterBase &rewriter, NormalizeOp op);
void expandLayer(RewriterBase &rewriter, NormalizeGradOp op);
void expandLayer(RewriterBase &rewriter, CrossEntropyOp op);
void expandLayer(RewriterBase &rewriter, CrossEntropyGradOp op);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_EXPAND_EXPAND_H

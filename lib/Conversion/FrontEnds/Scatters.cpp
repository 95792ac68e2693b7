// A scatter is a reduction by groups. Each place of the target is a group, and
// the place of an update is its label. So no float is added by an atomic, and
// where several updates set one element, the last wins on every device.

#include "Scatters.h"

#include "Conversion/LinalgToRed/Updates.h"
#include "Importers.h"
#include "Maps.h"
#include "red/Transforms/Common/Assertions.h"
#include "red/Transforms/Common/Extents.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kNone = Scatter::kNone;

/// Whether `axes` names axes of `tensor`, and none of them twice.
static bool areDistinct(ArrayRef<int64_t> axes, Tensor tensor) {
  return llvm::all_of(axes, [&](int64_t axis) {
    return axis == kNone || (axis >= 0 && axis < tensor.getType().getRank() &&
                             llvm::count(axes, axis) == 1);
  });
}

static bool fitsTogether(const Scatter &scatter) {
  RankedTensorType target = scatter.target.getType();
  RankedTensorType indices = scatter.indices.getType();
  RankedTensorType updates = scatter.updates.getType();
  if (!indices.getElementType().isIntOrIndex() ||
      updates.getElementType() != target.getElementType() ||
      scatter.indexAxes.size() != indices.getShape().size() ||
      scatter.windowAxes.size() != target.getShape().size() ||
      !areDistinct(scatter.indexAxes, scatter.updates) ||
      !areDistinct(scatter.windowAxes, scatter.updates) ||
      !areDistinct(scatter.coordinateAxes, scatter.target) ||
      llvm::is_contained(scatter.coordinateAxes, kNone))
    return false;
  int64_t coordinates = 1;
  for (auto [own, extent] : llvm::zip(scatter.indexAxes, indices.getShape()))
    if (own == kNone)
      coordinates = extent;
    else if (ShapedType::isStatic(extent) && !updates.isDynamicDim(own) &&
             extent != updates.getDimSize(own))
      return false;
  for (auto [own, extent] : llvm::zip(scatter.windowAxes, target.getShape()))
    if (own != kNone && ShapedType::isStatic(extent) &&
        updates.getDimSize(own) > extent)
      return false;
  return coordinates == static_cast<int64_t>(scatter.coordinateAxes.size()) &&
         llvm::all_of(llvm::seq(updates.getRank()), [&](int64_t axis) {
           return llvm::is_contained(scatter.indexAxes, axis) ||
                  llvm::is_contained(scatter.windowAxes, axis);
         });
}

static Shape pick(ArrayRef<OpFoldResult> shape, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [&](int64_t axis) { return shape[axis]; });
}

/// Joins the `first` axes of a tensor of `rank` axes, and keeps the others.
static SmallVector<ReassociationIndices> joinFirst(size_t first, size_t rank) {
  SmallVector<ReassociationIndices> groups(1 + rank - first);
  for (size_t axis : llvm::seq(rank))
    groups[axis < first ? 0 : 1 + axis - first].push_back(
        static_cast<int64_t>(axis));
  return groups;
}

/// The kind of `red.grouped` for `accumulation`, if there is one whose result
/// for an empty group changes no element.
static std::optional<CombinerClauses>
findClauses(const Accumulation &accumulation) {
  CombinerClauses clauses = accumulation.getClauses();
  if (accumulation.yielded.getType().isInteger(1) &&
      clauses.kind != Kind::BitXor)
    return CombinerClauses{clauses.kind == Kind::BitOr ? Kind::Any : Kind::All};
  const KindInfo &kind = describe(clauses.kind);
  if (clauses.nan == NanPolicy::Ignore ||
      !(kind.isPlainArithmetic() || kind.isExtreme()))
    return std::nullopt;
  return clauses;
}

namespace {
/// A *column* is an axis that the updates cover whole, wherever they go, such
/// as the features of a node. The labels are the same along it, so the kernel
/// can run its vectors there. The other axes of the target are its *places*,
/// and those of the updates are their *points*.
class Scatterer : Scatter {
public:
  Scatterer(Operation *op, const Scatter &scatter)
      : Scatter(scatter), builder(op->getLoc(), op),
        hasUnsignedIndices(op->hasAttr(kUnsignedIndicesAttrName)),
        element(target.getType().getElementType()),
        targetShape(getShape(builder, target)),
        updateShape(getShape(builder, updates)) {
    for (auto [number, own] : llvm::enumerate(windowAxes)) {
      auto axis = static_cast<int64_t>(number);
      bool isColumn = own != kNone && !llvm::is_contained(indexAxes, own) &&
                      !llvm::is_contained(coordinateAxes, axis) &&
                      coversAxis(own, axis);
      (isColumn ? targetColumns : placeAxes).push_back(axis);
      if (isColumn)
        updateColumns.push_back(own);
    }
    for (int64_t axis : llvm::seq(updates.getType().getRank()))
      if (!llvm::is_contained(updateColumns, axis))
        pointAxes.push_back(axis);
  }

  Value run() {
    if (llvm::all_of(indexAxes, [&](int64_t own) {
          return own == kNone || isOneInteger(updateShape[own]);
        }))
      return mergeOneWindow();
    Index places = multiply(targetShape, placeAxes);
    if (placeAxes.empty() || !isSupportedElementType(element) ||
        (places > INT32_MAX).isTrue())
      return mergeInTurn();
    if (!merge || merge->getArgument(currentArgument).use_empty())
      return takeLast(places);
    std::optional<Accumulation> accumulation = Accumulation::match(
        Payload(merge, merge->getArguments()[currentArgument]), 0);
    std::optional<CombinerClauses> clauses =
        accumulation ? findClauses(*accumulation) : std::nullopt;
    return clauses ? accumulate(*accumulation, *clauses, places)
                   : mergeInTurn();
  }

private:
  /// Where the window of some updates starts in the target.
  struct Start {
    /// An `i64` for each axis.
    SmallVector<Lanes> place;
    Lanes fits;
  };

  /// PyTorch updates whole rows. With dynamic extents, the ops that this emits
  /// check that at run time.
  bool coversAxis(int64_t ofUpdates, int64_t ofTarget) {
    return Extent(target, ofTarget) == Extent(updates, ofUpdates) ||
           (followsPyTorch && (target.getType().isDynamicDim(ofTarget) ||
                               updates.getType().isDynamicDim(ofUpdates)));
  }

  Lanes toI64(OpFoldResult number) {
    return Lanes::index(builder, builder.getI64Type(), 1, {&builder, number});
  }
  Value toIndex(Value number) {
    return convertInteger(builder, number, builder.getIndexType());
  }
  Index multiply(ArrayRef<OpFoldResult> shape, ArrayRef<int64_t> axes) {
    Index product = 1;
    for (int64_t axis : axes)
      product = product * Index(&builder, shape[axis]);
    return product;
  }
  OpFoldResult getWindowSize(size_t axis) {
    return windowAxes[axis] == kNone ? builder.getIndexAttr(1)
                                     : updateShape[windowAxes[axis]];
  }

  Value applyMerge(Value current, Value update) {
    if (!merge)
      return update;
    SmallVector<Value> arguments(2, update);
    arguments[currentArgument] = current;
    return copyBody(builder, merge, arguments);
  }

  /// Where the window of the update at `point` starts. `point` must have an
  /// index for each of `indexAxes`.
  Start findStart(ValueRange point) {
    Lanes zero = toI64(builder.getIndexAttr(0));
    Start start{SmallVector<Lanes>(targetShape.size(), zero),
                Lanes::number(builder, builder.getI1Type(), 1, 1)};
    for (auto [number, axis] : llvm::enumerate(coordinateAxes)) {
      Index listed = static_cast<int64_t>(number);
      auto at = llvm::map_to_vector(indexAxes, [&](int64_t own) {
        return own == kNone ? listed.get(builder) : point[own];
      });
      Lanes given = convertInteger(
          builder, tensor::ExtractOp::create(builder, indices, at),
          zero.getType(), hasUnsignedIndices);
      start.place[axis] =
          followsPyTorch
              ? select(given < zero, given + toI64(targetShape[axis]), given)
              : given;
    }
    for (int64_t axis : placeAxes)
      start.fits = start.fits & (zero <= start.place[axis]) &
                   (start.place[axis] <=
                    toI64(targetShape[axis]) - toI64(getWindowSize(axis)));
    return start;
  }

  /// The place along `axis` of the update at `point`.
  Lanes findPlace(const Start &start, ValueRange point, size_t axis) {
    return windowAxes[axis] == kNone
               ? start.place[axis]
               : start.place[axis] + toI64(point[windowAxes[axis]]);
  }

  /// Emits `update`, which gives a new target, for where the window fits.
  Value updateIfFits(const Start &start, Value current,
                     function_ref<Value()> update) {
    Condition fits(builder, start.fits);
    if (!followsPyTorch)
      return computeIf(builder, fits, current, update);
    assertOrFail(builder, fits, RedBadLabel);
    return update();
  }

  /// An assignment to a slice needs no labels, and in a loop no copy either.
  Value mergeOneWindow() {
    SmallVector<Value> point(updateShape.size(), Index(0).get(builder));
    Start start = findStart(point);
    return updateIfFits(start, target, [&]() -> Value {
      Shape offsets;
      Shape sizes;
      for (auto [axis, place] : llvm::enumerate(start.place)) {
        offsets.push_back(llvm::is_contained(coordinateAxes, axis)
                              ? OpFoldResult(toIndex(place))
                              : builder.getIndexAttr(0));
        sizes.push_back(getWindowSize(axis));
      }
      Shape ones(sizes.size(), builder.getIndexAttr(1));
      Value old =
          tensor::ExtractSliceOp::create(builder, target, offsets, sizes, ones);
      auto compute = [&](ValueRange current) {
        for (auto [index, own] :
             llvm::zip_equal(getPoint(builder, sizes.size()), windowAxes))
          if (own != kNone)
            point[own] = index;
        return applyMerge(current[0],
                          tensor::ExtractOp::create(builder, updates, point));
      };
      return tensor::InsertSliceOp::create(
          builder, createMap(builder, sizes, element, {{old}}, compute), target,
          offsets, sizes, ones);
    });
  }

  /// A merge of no known kind runs in scalar loops, one update after another.
  Value mergeInTurn() {
    auto repeat = [&](Index number) {
      return SmallVector<Value>(updateShape.size(), number.get(builder));
    };
    auto step = [&](OpBuilder &, Location, ValueRange point,
                    ValueRange current) -> scf::ValueVector {
      Start start = findStart(point);
      return {updateIfFits(start, current[0], [&]() -> Value {
        SmallVector<Value> place;
        for (size_t axis : llvm::seq(targetShape.size()))
          place.push_back(toIndex(findPlace(start, point, axis)));
        Value old = tensor::ExtractOp::create(builder, current[0], place);
        Value update = tensor::ExtractOp::create(builder, updates, point);
        return tensor::InsertOp::create(builder, applyMerge(old, update),
                                        current[0], place);
      })};
    };
    SmallVector<Value> ends =
        getValueOrCreateConstantIndexOp(builder, builder.getLoc(), updateShape);
    SmallVector<Value> zeros = repeat(0);
    return scf::buildLoopNest(builder, builder.getLoc(), zeros, ends, repeat(1),
                              Value(target), step)
        .results[0];
  }

  /// Makes one axis of the points, which come first in `tensor`.
  Tensor joinPoints(Tensor tensor) {
    if (pointAxes.size() == 1)
      return tensor;
    Value joined = tensor::CollapseShapeOp::create(
        builder, tensor,
        joinFirst(pointAxes.size(), tensor.getType().getRank()));
    return cast<Tensor>(joined);
  }

  /// `red.grouped` skips a negative label, and fails on one that is too large.
  Tensor computeLabels(Index places) {
    auto compute = [&](ValueRange) -> Value {
      SmallVector<Value> point(updateShape.size());
      for (auto [own, index] :
           llvm::zip_equal(pointAxes, getPoint(builder, pointAxes.size())))
        point[own] = index;
      Start start = findStart(point);
      Lanes label = findPlace(start, point, placeAxes.front());
      for (int64_t axis : llvm::drop_begin(placeAxes))
        label =
            label * toI64(targetShape[axis]) + findPlace(start, point, axis);
      Index misfit = followsPyTorch ? places : -1;
      return select(start.fits, label, toI64(misfit.getFolded(builder)))
          .cast<arith::TruncIOp>(builder.getI32Type());
    };
    return joinPoints(createMap(builder, pick(updateShape, pointAxes),
                                builder.getI32Type(), {}, compute));
  }

  /// Reduces `terms` by the labels, into a tensor that has an axis for each of
  /// `placeAxes` and of `columns`. Gives that as the input of a map.
  MapInput reduce(Tensor terms, CombinerClauses clauses, Index places,
                  ArrayRef<int64_t> columns) {
    SmallVector<int64_t> axes = placeAxes;
    axes.append(columns.begin(), columns.end());
    Shape shape = pick(targetShape, axes);
    Type type = terms.getType().getElementType();
    RankedTensorType joined =
        getResizedType(terms, 0, places.getFolded(builder));
    Value groups = GroupedOp::create(
                       builder, joined, terms, computeLabels(places),
                       places.getConstant() ? nullptr : places.get(builder),
                       /*acc=*/nullptr, /*correction=*/nullptr, clauses.kind,
                       /*axis=*/nullptr, /*partial=*/false, clauses.isUnsigned)
                       .getResult(0);
    if (placeAxes.size() > 1) {
      auto split = joinFirst(placeAxes.size(), axes.size());
      RankedTensorType whole = getTensorType(shape, type);
      groups = builder.createOrFold<tensor::CastOp>(
          tensor::CollapseShapeOp::inferCollapsedType(whole, split), groups);
      groups =
          tensor::ExpandShapeOp::create(builder, whole, groups, split, shape);
    }
    return {groups, axes};
  }

  /// The updates with one axis for their points, and then the columns.
  Tensor arrangeUpdates(function_ref<Value(Value)> compute) {
    SmallVector<int64_t> order = pointAxes;
    order.append(updateColumns);
    return joinPoints(
        createMap(builder, pick(updateShape, order), element,
                  {{updates, invertPermutationVector(order)}},
                  [&](ValueRange update) { return compute(update[0]); }));
  }

  Value accumulate(const Accumulation &accumulation, CombinerClauses clauses,
                   Index places) {
    // An empty group's sum is +0, and adding that would change a -0 which no
    // update touches. Subtracting it does not, so the terms are negated.
    bool negates = accumulation.join == arith::AtomicRMWKind::addf;
    auto computeTerm = [&](Value update) -> Value {
      IRMapping known;
      known.map(merge->getArgument(1 - currentArgument), update);
      for (Value term : accumulation.update.terms)
        known.map(term, copyValue(builder, merge, term, known));
      Lanes term(builder, accumulation.emitTerm(builder, known));
      return negates ? term.apply<arith::NegFOp>() : term;
    };
    // A count ignores the updates, and a map that reads nothing is no kernel.
    // So its one term takes their place.
    bool counts = merge->getArgument(1 - currentArgument).use_empty();
    if (counts) {
      Value same = computeTerm(nullptr);
      Value empty = tensor::EmptyOp::create(builder, updateShape, element);
      updates = cast<Tensor>(
          linalg::FillOp::create(builder, same, empty).getResult(0));
    }
    Tensor terms = arrangeUpdates(
        [&](Value update) { return counts ? update : computeTerm(update); });
    MapInput totals = reduce(terms, clauses, places, targetColumns);
    auto join = [&](ValueRange x) -> Value {
      if (negates)
        return arith::SubFOp::create(builder, x[0], x[1]);
      return arith::getReductionOp(accumulation.join, builder, builder.getLoc(),
                                   x[0], x[1]);
    };
    return createMap(builder, targetShape, element, {{target}, totals}, join);
  }

  /// Finds the last point of each place, and gathers its update.
  Value takeLast(Index places) {
    Index points = multiply(updateShape, pointAxes);
    Type counter =
        builder.getIntegerType((points <= INT32_MAX).isTrue() ? 32 : 64);
    Tensor numbers = createMap(
        builder, points.getFolded(builder), counter, {}, [&](ValueRange) {
          return convertInteger(builder, getPoint(builder, 1)[0], counter);
        });
    MapInput last = reduce(numbers, {Kind::Max}, places, {});
    Tensor table = arrangeUpdates([](Value update) { return update; });
    auto choose = [&](ValueRange x) -> Value {
      Lanes number(builder, x[1]);
      SmallVector<Value> at{toIndex(plainMax(number, number.like(0)))};
      for (int64_t axis : targetColumns)
        at.push_back(linalg::IndexOp::create(builder, axis));
      Value update = tensor::ExtractOp::create(builder, table, at);
      return select(number < number.like(0), {builder, x[0]},
                    {builder, applyMerge(x[0], update)});
    };
    // The gather also reads an update for an empty place, so it needs one.
    return computeIf(builder, points > 0, target, [&] {
      return createMap(builder, targetShape, element, {{target}, last}, choose);
    });
  }

  ImplicitLocOpBuilder builder;
  bool hasUnsignedIndices;
  Type element;
  Shape targetShape;
  Shape updateShape;
  SmallVector<int64_t> placeAxes;
  SmallVector<int64_t> pointAxes;
  /// The axes of the same columns, in the target and in the updates.
  SmallVector<int64_t> targetColumns;
  SmallVector<int64_t> updateColumns;
};
} // namespace

LogicalResult red::replaceByScatter(Operation *op, Scatter scatter) {
  if (!fitsTogether(scatter))
    return expected(op, "indices and updates that fit its target");
  OpBuilder builder(op);
  if (scatter.followsPyTorch)
    unflatten(builder, scatter);
  skipBroadcast(scatter);
  return replace(op, {Scatterer(op, scatter).run()});
}

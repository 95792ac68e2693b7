// MLIR leaves an op undefined if its dynamic extents do not fit each other. The
// checks come before raising and fusion, which keep only one of equal extents.

#include "Steps.h"

#include "red/Support/Index.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace mlir::red;

using Extents = SmallVector<Index>;

/// On a `cf.assert` of `assertExtents`.
static constexpr StringLiteral kComparesExtentsAttrName =
    "red.compares_extents";

static bool isRanked(Value value) {
  return isa<RankedTensorType, MemRefType>(value.getType());
}

static Index multiply(ArrayRef<Index> extents) {
  return std::accumulate(extents.begin(), extents.end(), Index(1),
                         std::multiplies<>());
}

/// The value of a linear `expr` at `point`. Nothing if it divides.
static std::optional<Index> evaluate(AffineExpr expr, ArrayRef<Index> point) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return point[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  std::optional<Index> a =
      binary ? evaluate(binary.getLHS(), point) : std::nullopt;
  std::optional<Index> b = a ? evaluate(binary.getRHS(), point) : std::nullopt;
  if (b && expr.getKind() == AffineExprKind::Add)
    return *a + *b;
  if (b && expr.getKind() == AffineExprKind::Mul)
    return *a * *b;
  return std::nullopt;
}

/// The message ends in "found", and the run adds the two numbers.
static void createCheck(ImplicitLocOpBuilder &builder, Value holds, Value first,
                        Value second, StringRef expected) {
  CheckOp::create(builder, holds, first, second, (expected + ", found").str());
}

/// Lets an assertion that compares two extents name them when it fails.
static void nameExtents(cf::AssertOp op) {
  auto test = op.getArg().getDefiningOp<arith::CmpIOp>();
  if (!op->hasAttr(kComparesExtentsAttrName) || !test ||
      !test.getLhs().getType().isIndex())
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  createCheck(builder, test, test.getLhs(), test.getRhs(), op.getMsg());
  op.erase();
}

namespace {
class Checker {
public:
  Checker(Operation *op, Extent::Memo &memo, bool asserts = false)
      : op(op), memo(memo), asserts(asserts),
        builder(op->getLoc(),
                // The ops of an `in_parallel` admit no others among them.
                isa<scf::InParallelOp>(op->getParentOp()) ? op->getParentOp()
                                                          : op) {}

  void check() {
    Operation *place = &*builder.getInsertionPoint();
    Operation *lastOldOp = place->getPrevNode();
    TypeSwitch<Operation *>(op)
        .Case<linalg::LinalgOp, linalg::PackOp, linalg::UnPackOp,
              tensor::ConcatOp, tensor::PadOp, tensor::ReshapeOp, ReduceGradOp,
              MergeOp, FinishOp, MatmulOp, GroupedOp, SegmentedOp,
              DynamicTopKOp>([&](auto typed) { check(typed); })
        .Case<SelectOp, QuantileOp>(
            [&](auto selection) { checkSelection(selection); })
        .Case<CrossEntropyOp, CrossEntropyGradOp>(
            [&](auto loss) { checkLoss(loss.getReducedAxes()); })
        .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>(
            [&](auto expand) { checkExpansion(expand); })
        .Case<tensor::ExtractSliceOp, memref::SubViewOp>(
            [&](auto slice) { checkSlice(slice, slice.getSource()); })
        .Case<tensor::InsertSliceOp, tensor::ParallelInsertSliceOp>(
            [&](auto slice) { checkInsertion(slice); })
        .Case<tensor::CastOp, memref::CastOp>([&](auto) {
          if (isRanked(op->getResult(0)))
            checkResultType(getExtents(op->getOperand(0)));
        })
        .Case<ReduceWithOp, ScanWithOp, WindowWithOp, SoftmaxGradOp,
              NormalizeGradOp, linalg::SoftmaxOp, memref::CopyOp,
              bufferization::MaterializeInDestinationOp>(
            [&](auto) { checkSameShapes(op->getOperands()); })
        .Default([&](Operation *) {
          // To such an op a memref is one value, as when `select` picks one.
          if (op->hasTrait<OpTrait::Elementwise>() && usesTensors(op))
            checkSameShapes(op->getOperands());
        });
    eraseUnusedOpsBetween(lastOldOp, place);
  }

private:
  Index toIndex(const Extent &extent) {
    return {&builder, extent.get(builder)};
  }
  Index toIndex(OpFoldResult size) { return toIndex(Extent(size)); }

  Extents getExtents(Value shaped) {
    return llvm::map_to_vector(
        llvm::seq(cast<ShapedType>(shaped.getType()).getRank()),
        [&](int64_t axis) { return toIndex(Extent(shaped, axis, &memo)); });
  }

  void require(Condition holds, const Twine &expected, Index a, Index b) {
    if (holds.isTrue())
      return;
    std::string where;
    if (auto loc = op->getLoc()->findInstanceOf<FileLineColLoc>())
      where = (" in line " + Twine(loc.getLine())).str();
    std::string message = ("expected " + expected + " of '" +
                           op->getName().getStringRef() + "'" + where)
                              .str();
    if (asserts) {
      cf::AssertOp::create(builder, holds.get(builder), message)
          ->setAttr(kComparesExtentsAttrName, builder.getUnitAttr());
      return;
    }
    Value first = a.get(builder);
    Value second = b.get(builder);
    createCheck(builder, holds.get(builder), first, second, message);
  }

  void requireEqual(Index a, Index b, const Twine &what) {
    require(a == b, "equal extents for " + what, a, b);
  }

  void requireEqual(ArrayRef<Index> a, ArrayRef<Index> b) {
    for (auto [axis, x, y] : llvm::enumerate(a, b))
      requireEqual(x, y, "axis " + Twine(axis));
  }

  /// Unless `isUnused`, `extent` must have room for `index`.
  void requireRoom(Index extent, Index index, Condition isUnused,
                   const Twine &what) {
    require(isUnused || (index >= 0 && index < extent),
            "an extent that is above each index along " + what, extent, index);
  }

  void checkResultType(ArrayRef<Index> extents) {
    for (auto [axis, stated, extent] : llvm::enumerate(
             cast<ShapedType>(op->getResult(0).getType()).getShape(), extents))
      if (ShapedType::isStatic(stated))
        requireEqual(stated, extent, "axis " + Twine(axis));
  }

  void checkSameShapes(ValueRange values) {
    auto ranked = llvm::filter_to_vector(values, isRanked);
    for (Value other : llvm::drop_begin(ranked, ranked.empty() ? 0 : 1))
      requireEqual(getExtents(ranked.front()), getExtents(other));
  }

  void check(linalg::LinalgOp structured) {
    Extents loops =
        llvm::map_to_vector(getLoopExtents(structured, &memo),
                            [&](const Extent &each) { return toIndex(each); });
    Condition isEmpty = false;
    Extents last;
    for (Index loop : loops) {
      isEmpty = isEmpty || loop == 0;
      last.push_back(loop - 1);
    }
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isRanked(operand.get()))
        continue;
      for (auto [axis, index, extent] : llvm::enumerate(
               structured.getMatchingIndexingMap(&operand).getResults(),
               getExtents(operand.get()))) {
        std::string what = ("axis " + Twine(axis) + " of operand " +
                            Twine(operand.getOperandNumber()))
                               .str();
        if (auto dim = dyn_cast<AffineDimExpr>(index))
          requireEqual(loops[dim.getPosition()], extent,
                       "a loop and for " + what);
        else if (std::optional<Index> highest = findHighest(index, last))
          requireRoom(extent, *highest, isEmpty, what);
      }
    }
  }

  void check(MatmulOp matmul) {
    SmallVector<SmallVector<MatmulOp::Axis, 2>> loops = matmul.getLoopAxes();
    auto getExtent = [&](MatmulOp::Axis axis) {
      return toIndex(Extent(axis.tensor, axis.number, &memo));
    };
    for (auto [loop, axes] : llvm::enumerate(loops)) {
      Index first = getExtent(axes.front());
      requireEqual(first, getExtent(axes.back()),
                   loop + 1 == loops.size()
                       ? "the summed axis"
                       : "axis " + std::to_string(loop) + " of the batch");
    }
  }

  /// The highest value of a linear `index`, where loops run from 0 to `last`.
  static std::optional<Index> findHighest(AffineExpr index, Extents last) {
    Extents point(last.size(), 0);
    std::optional<Index> atOrigin = evaluate(index, point);
    if (!atOrigin)
      return std::nullopt;
    for (auto [own, end] : llvm::zip_equal(point, last)) {
      own = 1;
      if ((*evaluate(index, point) < *atOrigin).isTrue())
        end = 0;
      own = 0;
    }
    return evaluate(index, last);
  }

  void checkSlice(OffsetSizeAndStrideOpInterface slice, Value whole) {
    for (auto [axis, extent, offset, size, step] :
         llvm::enumerate(getExtents(whole), slice.getMixedOffsets(),
                         slice.getMixedSizes(), slice.getMixedStrides())) {
      Index first = toIndex(offset);
      Index count = toIndex(size);
      if (first.is(0) && toIndex(step).is(1) && (count == extent).isTrue())
        continue;
      Index last = first + (count - 1) * toIndex(step);
      Index lowest = min(first, last);
      requireRoom(extent, select(lowest < 0, lowest, max(first, last)),
                  count == 0, "axis " + Twine(axis));
    }
  }

  template <typename Op> void checkInsertion(Op slice) {
    checkSlice(slice, slice.getDest());
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    Extents sizes;
    for (auto [axis, size] : llvm::enumerate(slice.getMixedSizes()))
      if (!dropped[axis])
        sizes.push_back(toIndex(size));
    requireEqual(sizes, getExtents(slice.getSource()));
  }

  template <typename Op> void checkExpansion(Op expand) {
    SmallVector<OpFoldResult> sizes = getMixedValues(
        expand.getStaticOutputShape(), expand.getOutputShape(), builder);
    for (auto [axis, extent, group] : llvm::enumerate(
             getExtents(expand.getSrc()), expand.getReassociationIndices())) {
      Extents parts = llvm::map_to_vector(
          group, [&](int64_t part) { return toIndex(sizes[part]); });
      requireEqual(extent, multiply(parts),
                   "axis " + Twine(axis) + " and for the product of its parts");
    }
  }

  void check(tensor::ConcatOp concat) {
    Extents first = getExtents(concat.getInputs().front());
    uint64_t along = concat.getDim();
    Index total = 0;
    for (Value input : concat.getInputs()) {
      Extents own = getExtents(input);
      total = total + std::exchange(own[along], first[along]);
      requireEqual(first, own);
    }
    first[along] = total;
    checkResultType(first);
  }

  void check(tensor::PadOp pad) {
    Extents padded = getExtents(pad.getSource());
    for (auto [axis, low, high] :
         llvm::enumerate(pad.getMixedLowPad(), pad.getMixedHighPad())) {
      Index before = toIndex(low);
      Index after = toIndex(high);
      require(before >= 0 && after >= 0,
              "no negative padding around axis " + Twine(axis), before, after);
      padded[axis] = before + padded[axis] + after;
    }
    checkResultType(padded);
  }

  void check(tensor::ReshapeOp reshape) {
    auto type = dyn_cast<RankedTensorType>(reshape.getType());
    if (!type || !isRanked(reshape.getSource()))
      return;
    Extents sizes;
    for (auto [axis, stated] : llvm::enumerate(type.getShape())) {
      if (ShapedType::isStatic(stated)) {
        sizes.push_back(stated);
        continue;
      }
      Value size = builder.createOrFold<tensor::ExtractOp>(
          reshape.getShape(), Index(static_cast<int64_t>(axis)).get(builder));
      sizes.push_back(toIndex(getValueOrCreateCastToIndexLike(
          builder, op->getLoc(), builder.getIndexType(), size)));
    }
    requireEqual(multiply(getExtents(reshape.getSource())), multiply(sizes),
                 "all elements before and after the reshape");
  }

  template <typename Op>
  void checkPacking(Op packing, Value plain, Value packed, bool mayPad) {
    Extents outer = getExtents(plain);
    Extents tiles =
        llvm::map_to_vector(packing.getMixedTiles(),
                            [&](OpFoldResult tile) { return toIndex(tile); });
    for (auto [axis, tile] :
         llvm::zip_equal(packing.getInnerDimsPos(), tiles)) {
      Index blocks = ceilDiv(outer[axis], max(tile, 1));
      if (!mayPad)
        requireEqual(outer[axis], blocks * tile,
                     "axis " + Twine(axis) + " and for its whole tiles");
      outer[axis] = blocks;
    }
    if (!packing.getOuterDimsPerm().empty())
      applyPermutationToVector(outer, packing.getOuterDimsPerm());
    outer.append(tiles);
    requireEqual(outer, getExtents(packed));
  }
  void check(linalg::PackOp pack) {
    checkPacking(pack, pack.getSource(), pack.getDest(),
                 pack.getPaddingValue() != nullptr);
  }
  void check(linalg::UnPackOp unpack) {
    checkPacking(unpack, unpack.getDest(), unpack.getSource(), /*mayPad=*/true);
  }

  /// With axes as an operand, the expansion's own assertion is all there is.
  void check(ReduceGradOp gradient) {
    if (!gradient.getAxes())
      requireEqual(getResultExtents<Index>(getExtents(gradient.getInput()),
                                           gradient.getReducedAxes(),
                                           gradient.getKeepdim(), 1),
                   getExtents(gradient.getResultGradient()));
  }

  /// The extents of `count` are those of each field, but for its places.
  void checkState(ValueRange state, Value count) {
    Extents slices = getExtents(count);
    for (Value field : state)
      requireEqual(
          slices, ArrayRef<Index>(getExtents(field)).take_front(slices.size()));
    checkSameShapes(state.drop_front());
  }

  void check(MergeOp merge) {
    for (ValueRange state : merge.getStates())
      checkState(state, merge.getFields()[0]);
  }

  void check(FinishOp finish) {
    checkState(finish.getFields(), finish.getFields()[0]);
    if (IntegerAttr k = finish.getKAttr())
      requireEqual(k.getInt(), getExtents(finish.getFields()[1]).back(),
                   "`k` and for the places");
  }

  void requireFewGroups(Index groups) {
    require(groups >= 0 && groups <= kMostGroups,
            "a number of groups from 0 to the limit", groups, kMostGroups);
  }

  void check(GroupedOp grouped) {
    requireEqual(
        getExtents(grouped.getInput())[grouped.getReducedAxes().find_first()],
        getExtents(grouped.getLabels()).front(), "the axis and the labels");
    requireFewGroups(toIndex(grouped.countGroups(builder)));
  }

  void check(SegmentedOp segmented) {
    requireFewGroups(toIndex(segmented.countGroups(builder)));
  }

  void check(DynamicTopKOp top) {
    Index k = toIndex(top.getK());
    Index extent =
        getExtents(top.getInput())[top.getReducedAxes().find_first()];
    require(k >= 0 && k <= extent, "a k from 0 to the extent", k, extent);
  }

  template <typename Op> void checkSelection(Op selection) {
    Extents wanted = getExtents(op->getOperand(1));
    if (wanted.size() <= 1)
      return;
    for (auto [slices, own] : llvm::zip_equal(
             getResultExtents<Index>(getExtents(selection.getInput()),
                                     selection.getReducedAxes(),
                                     selection.getKeepdim(), 1),
             llvm::drop_begin(wanted)))
      requireEqual(slices, own, "the slices and their ranks");
  }

  void checkLoss(const llvm::SmallBitVector &axes) {
    Extents whole = getExtents(op->getOperand(0));
    Index classes = whole[axes.find_first()];
    require(classes <= kMostClasses, "no more classes than the limit", classes,
            kMostClasses);
    for (Value ofSlices : op->getOperands().drop_front())
      requireEqual(getResultExtents<Index>(whole, axes, /*keepdim=*/false, 1),
                   getExtents(ofSlices));
  }

  Operation *op;
  Extent::Memo &memo;
  bool asserts;
  ImplicitLocOpBuilder builder;
};
} // namespace

void red::assertExtents(Operation *op) {
  Extent::Memo memo;
  Checker(op, memo, /*asserts=*/true).check();
}

void red::checkExtents(func::FuncOp function) {
  function.walk(nameExtents);
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getDialect() && llvm::any_of(op->getOperands(), isRanked))
      ops.push_back(op);
    // The body of any other op must stay free of effects, or is not the host's.
    bool holdsStatements =
        op == function ||
        isa_and_present<scf::SCFDialect, memref::MemRefDialect>(
            op->getDialect());
    return holdsStatements ? WalkResult::advance() : WalkResult::skip();
  });
  Extent::Memo memo;
  for (Operation *op : ops)
    Checker(op, memo).check();
}

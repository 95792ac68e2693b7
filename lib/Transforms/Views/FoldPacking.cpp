// Reads the source of a `linalg.unpack` in place, and writes the result of a
// `linalg.pack` in place: each tiled dimension of the op splits into a *block*
// and a *lane*, and runs over whole tiles.

#include "Padding.h"
#include "red/Support/Lanes.h"
#include "red/Transforms/Common/Draft.h"
#include "red/Transforms/Common/Extents.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Views/Views.h"

using namespace mlir;
using namespace mlir::red;

/// A mask repeats along one more axis of up to this extent.
static constexpr int64_t kMostMaskRepeats = 1024;

/// The pack that is the only reader of `result`, if any.
static linalg::PackOp findPack(Value result) {
  auto readers = llvm::filter_to_vector(result.getUsers(), [](Operation *user) {
    return !isa<tensor::DimOp>(user);
  });
  if (readers.size() != 1 || readers[0]->getOperand(0) != result)
    return nullptr;
  return isa<tensor::CastOp>(readers[0]) ? findPack(readers[0]->getResult(0))
                                         : dyn_cast<linalg::PackOp>(readers[0]);
}

/// One entry for each axis of a packed tensor, from those of its plain one.
template <typename T, typename Op>
static SmallVector<T> arrangePacked(Op packing, SmallVector<T> outer,
                                    ArrayRef<T> inner) {
  if (!packing.getOuterDimsPerm().empty())
    applyPermutationToVector(outer, packing.getOuterDimsPerm());
  llvm::append_range(outer, inner);
  return outer;
}

namespace {
/// A dimension of the original op.
struct Dimension {
  OpFoldResult extent;
  bool isReduced = false;
  /// 0 if it does not split.
  int64_t tile = 0;
  /// Its extent in the new op, and its number there. A lane comes next.
  OpFoldResult blocks;
  unsigned number = 0;

  bool isPadded() const {
    return tile != 0 && !(Index(nullptr, extent) % tile).is(0);
  }
};

class PackingFolder {
public:
  PackingFolder(RewriterBase &rewriter, GenericOp op)
      : rewriter(rewriter), op(op), builder(op.getLoc(), op),
        maps(op.getIndexingMaps()),
        numRead(op.getInputs().size() + op.getLateInputs().size()) {
    for (OpFoldResult extent : op.getMixedExtents())
      dims.push_back({extent, false, 0, extent});
    for (int64_t dim : op.getReducedDims())
      dims[dim].isReduced = true;
  }

  void run() {
    chooseTiles();
    bool isPacked = llvm::any_of(llvm::seq(maps.size()), [&](size_t operand) {
      return operand < numRead ? static_cast<bool>(getUnpack(operand))
                               : static_cast<bool>(getPack(operand));
    });
    if (isPacked && toleratesPadding())
      rewrite();
  }

private:
  /// The dimension that walks the whole of an axis of an operand, if any.
  Dimension *findDimension(size_t operand, int64_t axis) {
    auto dim = dyn_cast<AffineDimExpr>(maps[operand].getResult(axis));
    if (!dim || !(Extent(dims[dim.getPosition()].extent) ==
                  Extent(op->getOperand(operand), axis)))
      return nullptr;
    return &dims[dim.getPosition()];
  }

  /// A result's own tiles count only where they need no padding.
  void chooseTiles() {
    for (auto [operand, value] : llvm::enumerate(op.getInputs()))
      if (auto unpack = value.getDefiningOp<linalg::UnPackOp>())
        for (auto [axis, tile] :
             llvm::zip_equal(unpack.getInnerDimsPos(), unpack.getStaticTiles()))
          if (Dimension *dim = findDimension(operand, axis);
              dim && dim->tile == 0 && tile > 0)
            dim->tile = tile;
    for (OpResult result : op.getResults())
      if (linalg::PackOp pack = findPack(result))
        for (auto [axis, tile] :
             llvm::zip_equal(pack.getInnerDimsPos(), pack.getStaticTiles()))
          if (Dimension *dim =
                  findDimension(numRead + result.getResultNumber(), axis);
              dim && dim->tile == 0 && tile > 0 &&
              (Index(nullptr, dim->extent) % tile).is(0))
            dim->tile = tile;
  }

  /// Whether `packing` has the tiles of the dimensions. A tiled axis of extent
  /// 1 needs no dimension, and a padded dimension needs a tile.
  template <typename Op> bool hasSameTiles(size_t operand, Op packing) {
    auto type = cast<ShapedType>(op->getOperand(operand).getType());
    DenseMap<int64_t, int64_t> tiles;
    for (auto [axis, tile] :
         llvm::zip_equal(packing.getInnerDimsPos(), packing.getStaticTiles()))
      tiles[axis] = tile;
    return llvm::all_of(
        llvm::enumerate(maps[operand].getResults()), [&](auto each) {
          auto axis = static_cast<int64_t>(each.index());
          int64_t tile = tiles.lookup(axis);
          if (each.value() == 0 && type.getDimSize(axis) == 1)
            return tile >= 0;
          Dimension *dim = findDimension(operand, axis);
          if (tile != 0)
            return dim && dim->tile == tile;
          return !usesPadding(each.value()) && (operand < numRead || dim);
        });
  }

  linalg::UnPackOp getUnpack(size_t operand) {
    auto unpack = op->getOperand(operand).getDefiningOp<linalg::UnPackOp>();
    bool isElementwise = !isGathered(op.getBody()->getArgument(operand));
    return unpack && isElementwise && hasSameTiles(operand, unpack) ? unpack
                                                                    : nullptr;
  }

  linalg::PackOp getPack(size_t operand) {
    linalg::PackOp pack = findPack(op.getResult(operand - numRead));
    return pack && hasSameTiles(operand, pack) ? pack : nullptr;
  }

  bool usesPadding(AffineExpr index) {
    return llvm::any_of(llvm::enumerate(dims), [&](auto dim) {
      return dim.value().isPadded() && index.isFunctionOfDim(dim.index());
    });
  }

  /// Padding must not be read from a plain tensor, nor make a check of
  /// positions at run time too strict, nor count in a partial state. And no
  /// term can stand for it in a user's merge, which never sees its identity.
  bool toleratesPadding() {
    if (llvm::none_of(dims,
                      [](const Dimension &dim) { return dim.isPadded(); }))
      return true;
    for (auto [operand, map] : llvm::enumerate(maps))
      for (auto [axis, index] : llvm::enumerate(map.getResults()))
        if (usesPadding(index) &&
            !(operand < numRead ? static_cast<bool>(getUnpack(operand))
                                : findDimension(operand, axis) != nullptr))
          return false;
    bool isStatic = llvm::all_of(dims, [](const Dimension &dim) {
      return !dim.isReduced || isa<Attribute>(dim.extent);
    });
    return !masksTerms() ||
           llvm::all_of(op.getCombiners(), [&](Operation *each) {
             auto combine = dyn_cast<CombineOp>(each);
             if (!combine)
               return false;
             CombinerAttr combiner = combine.getCombiner();
             return !combiner.getPartial() &&
                    (isStatic || !combiner.findsPosition() ||
                     combiner.getWithElement() ||
                     combiner.getResult().isInteger(64));
           });
  }

  bool masksTerms() {
    return llvm::any_of(dims, [](const Dimension &dim) {
      return dim.isReduced && dim.isPadded();
    });
  }

  Index toIndex(OpFoldResult size) { return {&builder, size}; }
  OpFoldResult toSize(Index index) { return index.getFolded(builder); }
  Index getPaddedExtent(const Dimension &dim) {
    return toIndex(dim.blocks) * std::max<int64_t>(dim.tile, 1);
  }

  void splitDimensions() {
    for (Dimension &dim : dims) {
      dim.number = extents.size();
      AffineExpr index = builder.getAffineDimExpr(dim.number);
      if (dim.tile != 0)
        dim.blocks = toSize(ceilDiv(toIndex(dim.extent), dim.tile));
      extents.push_back(dim.blocks);
      if (dim.tile != 0) {
        extents.push_back(builder.getIndexAttr(dim.tile));
        index = index * dim.tile + builder.getAffineDimExpr(dim.number + 1);
      }
      renamed.push_back(index);
      for (size_t number = dim.number; dim.isReduced && number < extents.size();
           ++number)
        reducedDims.push_back(static_cast<int64_t>(number));
    }
  }

  Indices getPlainIndices(Draft &draft, size_t operand) {
    return llvm::map_to_vector(
        draft.getIndices(op, operand),
        [&](AffineExpr index) { return index.replaceDims(renamed); });
  }

  template <typename Op>
  Indices getPackedIndices(Draft &draft, size_t operand, Op packing) {
    Indices outer = getPlainIndices(draft, operand);
    Indices inner;
    for (int64_t axis : packing.getInnerDimsPos()) {
      Dimension *dim = findDimension(operand, axis);
      if (dim)
        outer[axis] = builder.getAffineDimExpr(dim->number);
      inner.push_back(dim ? builder.getAffineDimExpr(dim->number + 1)
                          : outer[axis]);
    }
    return arrangePacked<AffineExpr>(packing, outer, inner);
  }

  /// The mask of `dim`, for an input whose packed indices are `input`. It also
  /// spans the next axis if that is reduced, or the two could not merge.
  Lanes readMask(Draft &draft, const Dimension &dim, const Indices &input) {
    AffineExpr block = builder.getAffineDimExpr(dim.number);
    AffineExpr lane = builder.getAffineDimExpr(dim.number + 1);
    auto getNumber = [](AffineExpr index) {
      return cast<AffineDimExpr>(index).getPosition();
    };
    auto others = llvm::filter_to_vector(input, [&](AffineExpr index) {
      return index != block && index != lane;
    });
    AffineExpr repeat;
    // With fewer further axes, a mask could be about as large as the input.
    if (input.back() == lane && !others.empty() &&
        isa<AffineDimExpr>(others.back()) &&
        llvm::is_contained(reducedDims, getNumber(others.back()))) {
      std::optional<int64_t> repeats =
          getConstantIntValue(extents[getNumber(others.back())]);
      if (repeats ? *repeats <= kMostMaskRepeats : others.size() > 2)
        repeat = others.back();
    }
    SetVector<AffineExpr> axes;
    for (AffineExpr index : input)
      if (index == block || index == lane || index == repeat)
        axes.insert(index);
    Indices indices(axes.getArrayRef());
    Value mask = createPaddingMask(
        builder,
        llvm::map_to_vector(
            indices,
            [&](AffineExpr index) { return extents[getNumber(index)]; }),
        llvm::find(indices, block) - indices.begin(),
        llvm::find(indices, lane) - indices.begin(), toIndex(dim.extent));
    Lanes byte(draft.getBuilder(), draft.read(mask, indices, /*isLate=*/false));
    return byte != byte.like(0);
  }

  SmallVector<Value> copyBody(Draft &draft) {
    IRMapping known;
    SmallVector<Indices> packedInputs;
    for (size_t operand = 0; operand < numRead; ++operand) {
      linalg::UnPackOp unpack = getUnpack(operand);
      Indices indices = unpack ? getPackedIndices(draft, operand, unpack)
                               : getPlainIndices(draft, operand);
      known.map(
          op.getBody()->getArgument(operand),
          draft.read(unpack ? unpack.getSource() : op->getOperand(operand),
                     indices, operand >= op.getInputs().size()));
      if (unpack)
        packedInputs.push_back(indices);
    }
    if (!masksTerms())
      return draft.append(op, known);

    Lanes isReal;
    SmallVector<PaddedExtent> reduced;
    for (const Dimension &dim : dims) {
      if (dim.isReduced)
        reduced.push_back({toIndex(dim.extent), getPaddedExtent(dim)});
      if (!dim.isReduced || !dim.isPadded())
        continue;
      Lanes own = readMask(
          draft, dim, *llvm::find_if(packedInputs, [&](const Indices &indices) {
            return llvm::is_contained(indices,
                                      builder.getAffineDimExpr(dim.number + 1));
          }));
      isReal = isReal ? isReal & own : own;
    }
    return draft.append(op, known, [&](CombinerAttr combiner, Value term) {
      return combineWithoutPadding(draft, builder, combiner,
                                   {draft.getBuilder(), term}, isReal, reduced);
    });
  }

  /// A plain output has room for the padding, which is cut off afterwards.
  void addOutput(Draft &draft, size_t operand, linalg::PackOp pack,
                 Value element) {
    Value output = op->getOperand(operand);
    if (!pack &&
        llvm::none_of(maps[operand].getResults(),
                      [&](AffineExpr index) { return usesPadding(index); }))
      return draft.write(element, output, getPlainIndices(draft, operand));
    SmallVector<OpFoldResult> sizes =
        tensor::getMixedSizes(builder, op.getLoc(), output);
    for (auto [axis, size] : llvm::enumerate(sizes))
      if (Dimension *dim = findDimension(operand, axis))
        size = pack && llvm::is_contained(pack.getInnerDimsPos(), axis)
                   ? dim->blocks
                   : toSize(getPaddedExtent(*dim));
    if (pack)
      sizes = arrangePacked<OpFoldResult>(
          pack, sizes,
          getAsIndexOpFoldResult(op.getContext(), pack.getStaticTiles()));
    draft.write(element,
                tensor::EmptyOp::create(builder, sizes, element.getType()),
                pack ? getPackedIndices(draft, operand, pack)
                     : getPlainIndices(draft, operand));
  }

  /// Fills the lanes of each last block that lie beyond the `plain` extents.
  Value fillPadding(Value packed, linalg::PackOp pack,
                    ArrayRef<OpFoldResult> plain) {
    if (!pack.getPaddingValue())
      return packed;
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(pack);
    auto axes = arrangePacked<int64_t>(
        pack, llvm::to_vector(llvm::seq<int64_t>(plain.size())), {});
    SmallVector<OpFoldResult> whole =
        tensor::getMixedSizes(builder, op.getLoc(), packed);
    for (auto [i, axis, tile] :
         llvm::enumerate(pack.getInnerDimsPos(), pack.getStaticTiles())) {
      Index used = toIndex(plain[axis]) % tile;
      if (used.is(0))
        continue;
      SmallVector<OpFoldResult> offsets(whole.size(), builder.getIndexAttr(0));
      SmallVector<OpFoldResult> steps(whole.size(), builder.getIndexAttr(1));
      SmallVector<OpFoldResult> sizes = whole;
      size_t block = llvm::find(axes, axis) - axes.begin();
      offsets[block] = toSize(toIndex(plain[axis]) / tile);
      sizes[block] = toSize(min(used, 1));
      offsets[plain.size() + i] = toSize(used);
      sizes[plain.size() + i] = toSize(tile - used);
      Value padding = tensor::ExtractSliceOp::create(builder, packed, offsets,
                                                     sizes, steps);
      padding = linalg::FillOp::create(builder, pack.getPaddingValue(), padding)
                    .getResult(0);
      packed = tensor::InsertSliceOp::create(builder, padding, packed, offsets,
                                             sizes, steps);
    }
    return packed;
  }

  void rewrite() {
    splitDimensions();
    Draft draft(rewriter, op, op.getForm(), extents, reducedDims);
    SmallVector<Value> yielded = copyBody(draft);
    auto packs =
        llvm::map_to_vector(llvm::seq(numRead, maps.size()),
                            [&](size_t operand) { return getPack(operand); });
    for (auto [i, element] : llvm::enumerate(yielded))
      addOutput(draft, numRead + i, packs[i], element);
    GenericOp folded = draft.build();

    SmallVector<Value> unread = op.getResults();
    for (auto [old, output, own, pack] : llvm::zip_equal(
             op.getResults(), op.getOutputs(), folded.getResults(), packs)) {
      SmallVector<OpFoldResult> plain =
          tensor::getMixedSizes(builder, op.getLoc(), output);
      if (pack) {
        unread.push_back(pack.getSource());
        replaceRefined(rewriter, pack, fillPadding(own, pack, plain));
        continue;
      }
      Value result = own;
      if (folded.getTiedOpOperand(own)->get() != output)
        result = tensor::ExtractSliceOp::create(
            builder, own,
            SmallVector<OpFoldResult>(plain.size(), builder.getIndexAttr(0)),
            plain,
            SmallVector<OpFoldResult>(plain.size(), builder.getIndexAttr(1)));
      rewriter.replaceAllUsesWith(
          old, builder.createOrFold<tensor::CastOp>(old.getType(), result));
    }
    eraseIfUnread(rewriter, unread);
    foldViews(rewriter, folded);
  }

  RewriterBase &rewriter;
  GenericOp op;
  /// Inserts before `op`.
  ImplicitLocOpBuilder builder;
  SmallVector<AffineMap> maps;
  size_t numRead;
  SmallVector<Dimension> dims;
  /// Of the new op, and each old dimension in terms of its dimensions.
  SmallVector<OpFoldResult> extents;
  SmallVector<int64_t> reducedDims;
  Indices renamed;
};

struct Waiting final : RewriterBase::Listener {
  void notifyOperationErased(Operation *op) override { ops.remove(op); }
  SetVector<Operation *> ops;
};
} // namespace

void red::foldPacking(Operation *root) {
  Waiting waiting;
  IRRewriter rewriter(root->getContext(), &waiting);
  for (GenericOp op : collectOps<GenericOp>(root))
    if (op.hasPureTensorSemantics() && op.getFormInfo().fusion.foldsPacking &&
        !op->use_empty())
      waiting.ops.insert(op);
  while (!waiting.ops.empty())
    PackingFolder(rewriter, cast<GenericOp>(waiting.ops.pop_back_val())).run();
}

LogicalResult red::expandPacking(Operation *root) {
  IRRewriter rewriter(root->getContext());
  for (Operation *op : collectOps<Operation *>(root)) {
    auto pack = dyn_cast<linalg::PackOp>(op);
    auto unpack = dyn_cast<linalg::UnPackOp>(op);
    if ((pack && failed(linalg::lowerPack(rewriter, pack))) ||
        (unpack && failed(linalg::lowerUnPack(rewriter, unpack))))
      return op->emitOpError("expected tiles whose sizes are constant");
  }
  return success();
}

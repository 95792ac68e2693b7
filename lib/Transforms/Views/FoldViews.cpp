// Folds the views that feed a `red.generic` into its maps.

#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Views/Views.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

/// The input of `op` if it only transposes or broadcasts that.
static OpOperand *getMovedInput(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics() || op.getNumDpsInputs() != 1 ||
      op.getNumDpsInits() != 1 || op.getNumReductionLoops() != 0)
    return nullptr;
  OpOperand *input = op.getDpsInputOperand(0);
  Value yielded = op.getBlock()->getTerminator()->getOperand(0);
  bool moves =
      isa<RankedTensorType>(input->get().getType()) &&
      yielded == op.getMatchingBlockArgument(input) &&
      op.getMatchingIndexingMap(input).isProjectedPermutation(true) &&
      op.getMatchingIndexingMap(op.getDpsInitOperand(0)).isPermutation();
  return moves ? input : nullptr;
}

bool red::isView(Operation *op) {
  auto structured = dyn_cast_if_present<linalg::LinalgOp>(op);
  return structured
             ? getMovedInput(structured) != nullptr
             : op && isa_and_present<tensor::TensorDialect>(op->getDialect());
}

namespace {
class ViewFolder {
public:
  ViewFolder(RewriterBase &rewriter, GenericOp op)
      : rewriter(rewriter), op(op), extents(op.getMixedExtents()),
        isReduced(extents.size()), symbols(op.getSymbols()) {
    for (int64_t dim : op.getReducedDims())
      isReduced[dim] = true;
    for (AffineMap map : op.getIndexingMaps())
      indices.emplace_back(map.getResults());
  }

  void run() {
    rewriter.setInsertionPoint(op);
    SmallVector<Value> replaced;
    for (OpOperand &input : op->getOpOperands().take_front(
             op.getInputs().size() + op.getLateInputs().size())) {
      // A gather names axes of its table, which a view's source may not have.
      if (isGathered(op.getBody()->getArgument(input.getOperandNumber())))
        continue;
      // Tracing extents through a long function is slow, and only views need
      // it.
      Operation *maker = input.get().getDefiningOp();
      walksWholeAxes = isView(maker) && checkWholeAxes(input);
      while (Value source = foldOne(input)) {
        replaced.push_back(input.get());
        rewriter.modifyOpInPlace(op, [&] { input.set(source); });
      }
    }
    rewriter.modifyOpInPlace(op, [&] {
      if (!op.getInputs().empty())
        putLargestInputFirst();
      writeBack();
    });
    eraseIfUnread(rewriter, replaced);
  }

  /// Makes the indices of `output` those of the source of `view`, which has the
  /// shape of that output.
  bool foldOutput(OpOperand &output, tensor::CollapseShapeOp view) {
    walksWholeAxes = checkWholeAxes(output);
    if (!fold(view, indices[output.getOperandNumber()]))
      return false;
    writeBack();
    return true;
  }

  void splitLoop(unsigned loop, int64_t inner) {
    split(loop,
          getAsIndexOpFoldResult(op.getContext(),
                                 {op.getStaticExtents()[loop] / inner, inner}));
    rewriter.modifyOpInPlace(op, [&] { writeBack(); });
  }

private:
  using Indices = SmallVector<AffineExpr>;

  /// If `input` is a view, makes its indices those of the source and returns
  /// the source.
  Value foldOne(OpOperand &input) {
    Operation *view = input.get().getDefiningOp();
    Indices &own = indices[input.getOperandNumber()];
    if (!view)
      return nullptr;
    return TypeSwitch<Operation *, Value>(view)
        .Case([](tensor::CastOp cast) -> Value {
          return dyn_cast<TypedValue<RankedTensorType>>(
              Value(cast.getSource()));
        })
        .Case<tensor::ExtractSliceOp, tensor::ExpandShapeOp,
              tensor::CollapseShapeOp, linalg::LinalgOp>(
            [&](auto typed) { return fold(typed, own); })
        .Default(Value());
  }

  Value fold(linalg::LinalgOp view, Indices &own) {
    OpOperand *input = getMovedInput(view);
    if (!input)
      return nullptr;
    AffineMap toSource = view.getMatchingIndexingMap(input).compose(
        inversePermutation(view.getIndexingMapsArray().back()));
    own = llvm::map_to_vector(toSource.getResults(), [&](AffineExpr index) {
      return index.replaceDimsAndSymbols(own, {});
    });
    return input->get();
  }

  Value fold(tensor::ExtractSliceOp view, Indices &own) {
    llvm::SmallBitVector dropped = view.getDroppedDims();
    Indices result;
    size_t next = 0;
    for (auto [dim, offset, step] :
         llvm::enumerate(view.getMixedOffsets(), view.getMixedStrides())) {
      AffineExpr index = toExpr(offset);
      result.push_back(dropped[dim] ? index
                                    : index + own[next++] * toExpr(step));
    }
    own = result;
    walksWholeAxes = false;
    return view.getSource();
  }

  Value fold(tensor::ExpandShapeOp view, Indices &own) {
    SmallVector<OpFoldResult> sizes = view.getMixedOutputShape();
    Indices result;
    for (const ReassociationIndices &group : view.getReassociationIndices()) {
      AffineExpr index = own[group.front()];
      for (int64_t dim : llvm::drop_begin(group))
        index = index * toExpr(sizes[dim]) + own[dim];
      result.push_back(index);
    }
    own = result;
    return view.getSrc();
  }

  /// The first of the dimensions into which another operand, collapsed alike,
  /// has already split `index`.
  std::optional<unsigned> findSplit(AffineExpr index, ShapedType source,
                                    const ReassociationIndices &group) {
    for (unsigned first = 0; first + group.size() <= extents.size(); ++first) {
      AffineExpr joined = rewriter.getAffineConstantExpr(0);
      bool fits = true;
      for (auto [i, axis] : llvm::enumerate(group)) {
        int64_t size = source.getDimSize(axis);
        fits &= getConstantIntValue(extents[first + i]) == size;
        if (fits)
          joined = joined * size + rewriter.getAffineDimExpr(first + i);
      }
      if (fits && joined == index)
        return first;
    }
    return std::nullopt;
  }

  /// The reduction walks the source's axes in place of each collapsed one. That
  /// needs a collapsed axis to be walked whole by one dimension, or by several
  /// with the source's extents.
  Value fold(tensor::CollapseShapeOp view, Indices &own) {
    SmallVector<ReassociationIndices> groups = view.getReassociationIndices();
    for (auto [index, group] : llvm::zip_equal(own, groups))
      if (group.size() > 1 && !findSplit(index, view.getSrcType(), group) &&
          (!walksWholeAxes || !isa<AffineDimExpr>(index) ||
           llvm::count(own, index) > 1 ||
           staysWhole(cast<AffineDimExpr>(index).getPosition())))
        return nullptr;

    // A source that collapses to rank 0 has only unit extents.
    size_t rank = groups.size();
    own.append(view.getSrcType().getRank(), rewriter.getAffineConstantExpr(0));
    for (auto [axis, group] : llvm::enumerate(groups)) {
      if (group.size() == 1) {
        own[rank + group.front()] = own[axis];
        continue;
      }
      std::optional<unsigned> dim =
          findSplit(own[axis], view.getSrcType(), group);
      if (!dim) {
        dim = cast<AffineDimExpr>(own[axis]).getPosition();
        split(*dim, llvm::map_to_vector(group, [&](int64_t part) {
          return getSize(view.getSrc(), part);
        }));
      }
      for (auto [i, part] : llvm::enumerate(group))
        own[rank + part] = rewriter.getAffineDimExpr(*dim + i);
    }
    own.erase(own.begin(), own.begin() + rank);
    return view.getSrc();
  }

  /// A scan, a sort or a grouped op has just one dimension for the elements of
  /// a slice. An op that counts a slice's results has one for those. Windows
  /// slide along just one dimension each.
  bool staysWhole(unsigned dim) {
    if (op.getWindow())
      return isReduced[dim] || (dim + 1 < extents.size() && isReduced[dim + 1]);
    LayoutRules rules = op.getFormInfo().layout;
    return isReduced[dim] ? rules.hasOneAxis
                          : rules.countsResults && dim + 1 == extents.size();
  }

  bool checkWholeAxes(OpOperand &input) {
    return llvm::all_of(
        llvm::enumerate(indices[input.getOperandNumber()]), [&](auto index) {
          auto dim = dyn_cast<AffineDimExpr>(index.value());
          return !dim ||
                 Extent(extents[dim.getPosition()]) ==
                     Extent(input.get(), static_cast<int64_t>(index.index()));
        });
  }

  /// Replaces dimension `dim` by one for each of `sizes`, in row-major order.
  void split(unsigned dim, ArrayRef<OpFoldResult> sizes) {
    unsigned added = sizes.size() - 1;
    Indices renamed;
    for (unsigned old = 0; old < extents.size(); ++old)
      renamed.push_back(
          rewriter.getAffineDimExpr(old > dim ? old + added : old));
    for (unsigned i = 1; i <= added; ++i)
      renamed[dim] =
          renamed[dim] * toExpr(sizes[i]) + rewriter.getAffineDimExpr(dim + i);
    for (Indices &operand : indices)
      for (AffineExpr &index : operand)
        index = index.replaceDimsAndSymbols(renamed, {});
    extents.insert(extents.erase(extents.begin() + dim), sizes.begin(),
                   sizes.end());
    isReduced.insert(isReduced.begin() + dim, added, bool{isReduced[dim]});
  }

  OpFoldResult getSize(Value tensor, int64_t dim) {
    return tensor::getMixedSize(rewriter, op.getLoc(), tensor, dim);
  }

  AffineExpr toExpr(OpFoldResult value) {
    if (std::optional<int64_t> constant = getConstantIntValue(value))
      return rewriter.getAffineConstantExpr(*constant);
    symbols.push_back(cast<Value>(value));
    return rewriter.getAffineSymbolExpr(symbols.size() - 1);
  }

  /// The first input decides how memory is walked, so it should be neither a
  /// broadcast nor a mask, nor the offsets of segments.
  void putLargestInputFirst() {
    Block *body = op.getBody();
    auto getSize = [&](unsigned input) {
      size_t loops = extents.size() - op.getFormInfo().layout.countsResults;
      auto dims = llvm::count_if(llvm::seq(loops), [&](unsigned dim) {
        return llvm::any_of(indices[input], [&](AffineExpr index) {
          return index.isFunctionOfDim(dim);
        });
      });
      Value element = body->getArgument(input);
      return std::pair(PositionOp::takes(element) ? 0 : dims,
                       element.getType().getIntOrFloatBitWidth());
    };
    unsigned largest = 0;
    for (unsigned input = 1; input < op.getInputs().size(); ++input)
      if (getSize(input) > getSize(largest))
        largest = input;
    for (unsigned input = largest; input > 0; --input) {
      Value moved = op->getOperand(input);
      op->setOperand(input, op->getOperand(input - 1));
      op->setOperand(input - 1, moved);
      std::swap(indices[input], indices[input - 1]);
    }
    BlockArgument old = body->getArgument(largest);
    old.replaceAllUsesWith(
        body->insertArgument(0U, old.getType(), old.getLoc()));
    body->eraseArgument(largest + 1);
  }

  void writeBack() {
    SmallVector<AffineMap> maps;
    for (const Indices &operand : indices)
      maps.push_back(AffineMap::get(extents.size(), symbols.size(), operand,
                                    op.getContext()));
    SmallVector<int64_t> reducedDims;
    for (auto [dim, reduced] : llvm::enumerate(isReduced))
      if (reduced)
        reducedDims.push_back(static_cast<int64_t>(dim));
    auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
    op.setMapsAttr(rewriter.getAffineMapArrayAttr(maps));
    op.setReducedDims(reducedDims);
    op.setStaticExtents(staticExtents);
    op.getDynamicExtentsMutable().assign(dynamicExtents);
    op.getSymbolsMutable().assign(symbols);
  }

  RewriterBase &rewriter;
  GenericOp op;
  SmallVector<OpFoldResult> extents;
  SmallVector<bool> isReduced;
  SmallVector<Value> symbols;
  /// For each operand, its indices in terms of dimensions and symbols.
  SmallVector<Indices> indices;
  /// Whether each index of the current input that is a plain dimension runs
  /// over the whole of its axis.
  bool walksWholeAxes = false;
};
} // namespace

void red::foldViews(RewriterBase &rewriter, GenericOp op) {
  ViewFolder(rewriter, op).run();
}

void red::splitLoop(RewriterBase &rewriter, GenericOp op, unsigned loop,
                    int64_t inner) {
  ViewFolder(rewriter, op).splitLoop(loop, inner);
}

bool red::writeExpanded(RewriterBase &rewriter, GenericOp op,
                        tensor::ExpandShapeOp expansion) {
  rewriter.setInsertionPoint(op);
  Value expanded = tensor::EmptyOp::create(rewriter, op.getLoc(),
                                           expansion.getType(), ValueRange());
  auto view = tensor::CollapseShapeOp::create(
      rewriter, op.getLoc(), expanded, expansion.getReassociationIndices());
  Value old = op.getOutputs().front();
  bool isFolded =
      ViewFolder(rewriter, op).foldOutput(op.getOutputsMutable()[0], view);
  if (isFolded) {
    op.getOutputsMutable()[0].set(expanded);
    op.getResult(0).setType(expansion.getType());
    rewriter.replaceOp(expansion, op.getResult(0));
  }
  eraseIfUnread(rewriter, {view, old});
  return isFolded;
}

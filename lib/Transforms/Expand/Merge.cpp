// `red.merge` becomes one map for each merge of two states. States along an
// axis merge in rounds: each merges all pairs of neighbours at once.

#include "Expand.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

using Tensors = SmallVector<Value>;
using Sizes = SmallVector<OpFoldResult>;

namespace {
class StateMerger {
public:
  /// It adds its ops before `place`.
  StateMerger(RewriterBase &rewriter, MergeOp op, Operation *place)
      : rewriter(rewriter), op(op), place(place), builder(op.getLoc(), place) {}

  Tensors mergeListed(ArrayRef<ValueRange> states) {
    if (states.size() == 1)
      return states.front();
    size_t half = llvm::bit_floor(states.size() - 1);
    Tensors first = mergeListed(states.take_front(half));
    return mergeTwo(first, mergeListed(states.drop_front(half)));
  }

  /// A round leaves an odd state over. In the pairwise tree, all of those merge
  /// from the last to the first.
  Tensors mergeStacked(Tensors stack, int64_t axis) {
    std::optional<int64_t> length = getLength(stack[0], axis).getConstant();
    if (!length)
      return mergeInLoop(stack, axis);
    Tensors rest;
    for (int64_t left = *length; left > 0; left /= 2) {
      if (left % 2 == 1) {
        Tensors last = pick(stack, axis, left - 1);
        rest = rest.empty() ? last : mergeTwo(last, rest);
      }
      if (left > 1)
        stack = mergeNeighbours(stack, axis, left / 2);
    }
    return rest.empty() ? createEmptyState(stack, axis) : rest;
  }

private:
  Sizes getSizes(Value tensor) {
    return tensor::getMixedSizes(builder, op.getLoc(), tensor);
  }
  Index getLength(Value tensor, int64_t axis) {
    return {&builder, tensor::getMixedSize(builder, op.getLoc(), tensor, axis)};
  }

  /// Every other state from `first` on, or without a `number` that one alone.
  Tensors pick(ValueRange stack, int64_t axis, Index first,
               std::optional<Index> number = std::nullopt) {
    return llvm::map_to_vector(stack, [&](Value field) -> Value {
      Sizes sizes = getSizes(field);
      Sizes offsets(sizes.size(), builder.getIndexAttr(0));
      Sizes steps(sizes.size(), builder.getIndexAttr(1));
      offsets[axis] = first.getFolded(builder);
      sizes[axis] = number.value_or(1).getFolded(builder);
      steps[axis] = builder.getIndexAttr(number ? 2 : 1);
      SmallVector<int64_t> shape = decomposeMixedValues(sizes).first;
      if (!number)
        shape.erase(shape.begin() + axis);
      return tensor::ExtractSliceOp::create(
          builder, RankedTensorType::get(shape, getElementTypeOrSelf(field)),
          field, offsets, sizes, steps);
    });
  }

  Tensors mergeNeighbours(ValueRange stack, int64_t axis, Index pairs) {
    Tensors even = pick(stack, axis, 0, pairs);
    return mergeTwo(even, pick(stack, axis, 1, pairs));
  }

  /// The state of no elements, shaped like one of `stack`.
  Tensors createEmptyState(ValueRange stack, int64_t axis) {
    Fields values;
    if (!op.getK()) {
      std::unique_ptr<KindCombiner> combiner =
          createStateCombiner(op.getCombiner());
      values = combiner->publish(combiner->identity(builder, 1), 0);
    }
    Tensors state;
    for (auto [number, field] : llvm::enumerate(stack)) {
      Sizes sizes = getSizes(field);
      sizes.erase(sizes.begin() + axis);
      if (op.getK() && number > 0)
        sizes.back() = builder.getIndexAttr(0);
      Value value =
          op.getK() ? Lanes::number(builder, getElementTypeOrSelf(field), 1, 0)
                    : values[number];
      state.push_back(tensor::SplatOp::create(builder, value, sizes));
    }
    return state;
  }

  /// A loop's tensors change their extents from one round to the next.
  Tensors hideExtents(ValueRange tensors) {
    return llvm::map_to_vector(tensors, [&](Value tensor) {
      auto type = cast<RankedTensorType>(tensor.getType());
      SmallVector<int64_t> shape(type.getRank(), ShapedType::kDynamic);
      return builder.createOrFold<tensor::CastOp>(type.clone(shape), tensor);
    });
  }

  /// Has `body` give the operands of the `scf.yield` of `block`.
  void fill(Block *block, function_ref<Tensors(StateMerger &)> body) {
    OpBuilder atEnd = OpBuilder::atBlockEnd(block);
    auto yield = scf::YieldOp::create(atEnd, op.getLoc());
    StateMerger inner(rewriter, op, yield);
    yield->setOperands(inner.hideExtents(body(inner)));
  }

  Tensors mergeInLoop(const Tensors &stack, int64_t axis) {
    Index length = getLength(stack[0], axis);
    Tensors carried = stack;
    carried.append(createEmptyState(stack, axis));
    carried = hideExtents(carried);
    Value rounds = bitWidth(length).get(builder);
    Value zero = Index(0).get(builder);
    auto loop = scf::ForOp::create(builder, zero, rounds, Index(1).get(builder),
                                   carried);
    fill(loop.getBody(), [&](StateMerger &round) {
      return round.takeRound(loop.getRegionIterArgs(), axis);
    });
    return ValueRange(loop.getResults()).drop_front(stack.size());
  }

  /// `carried` is the stack, and then the merge of the states left over so far.
  Tensors takeRound(ValueRange carried, int64_t axis) {
    ValueRange stack = carried.take_front(carried.size() / 2);
    ValueRange rest = carried.drop_front(stack.size());
    Index left = getLength(stack[0], axis);
    Value isOdd = (left % 2 == 1).get(builder);
    auto branch = scf::IfOp::create(builder, rest.getTypes(), isOdd,
                                    /*withElseRegion=*/true);
    fill(branch.thenBlock(), [&](StateMerger &odd) {
      Index last = odd.getLength(stack[0], axis) - 1;
      return odd.mergeTwo(odd.pick(stack, axis, last), rest);
    });
    fill(branch.elseBlock(), [&](StateMerger &) { return Tensors(rest); });
    Tensors next = mergeNeighbours(stack, axis, left / 2);
    llvm::append_range(next, branch.getResults());
    return next;
  }

  Tensors mergeTwo(ValueRange a, ValueRange b) {
    if (op.getK())
      return mergeTops(a, b);
    FieldMap map(rewriter, place, a[1]);
    std::unique_ptr<KindCombiner> combiner =
        createStateCombiner(op.getCombiner());
    Fields first = map.readComplete(a, *combiner);
    Fields merged =
        combiner->mergePublic(first, map.readComplete(b, *combiner));
    if (op.getNumResults() < merged.size())
      merged = combiner->shortenPublic(merged);
    for (Lanes field : merged)
      map.write(field);
    return map.draft.build().getResults();
  }

  /// Sorts the candidates of both states. The sort is stable, so that of equal
  /// values the earlier position still wins.
  Tensors mergeTops(ValueRange a, ValueRange b) {
    FieldMap counts(rewriter, place, a[0]);
    Lanes before = counts.read(a[0])[0];
    counts.write(before + counts.read(b[0])[0]);
    Value count = counts.draft.build().getResult(0);

    FieldMap later(rewriter, place, b[2]);
    Lanes position = later.read(b[2])[0];
    Indices slice(ArrayRef(later.indices).drop_back());
    later.write(position +
                Lanes(later.draft.getBuilder(),
                      later.draft.read(a[0], slice, /*isLate=*/true)));
    Value advanced = later.draft.build().getResult(0);

    auto last = static_cast<int64_t>(slice.size());
    Value values =
        tensor::ConcatOp::create(builder, last, ValueRange{a[1], b[1]});
    Value positions =
        tensor::ConcatOp::create(builder, last, ValueRange{a[2], advanced});
    GenericOp top = sortLastAxis(values);
    return {count, top.getResult(0), gather(positions, top.getResult(1))};
  }

  GenericOp sortLastAxis(Value values) {
    int64_t rank = cast<ShapedType>(values.getType()).getRank();
    llvm::SmallBitVector sorted(rank);
    sorted.set(rank - 1);
    Slices slices(rewriter, place, sorted, /*keepdim=*/false, values);
    return findTop(slices, op.getCombiner(), op.getKAttr().getInt());
  }

  /// The elements of `table` at `places`, along the last axis.
  Value gather(Value table, Value places) {
    Sizes sizes = getSizes(places);
    Value empty = tensor::EmptyOp::create(builder, sizes, builder.getI64Type());
    auto body = [&](OpBuilder &inner, Location loc, ValueRange elements) {
      Tensors indices;
      for (size_t dim = 0; dim + 1 < sizes.size(); ++dim)
        indices.push_back(linalg::IndexOp::create(inner, loc, dim));
      indices.push_back(arith::IndexCastOp::create(
          inner, loc, inner.getIndexType(), elements[0]));
      Value found = tensor::ExtractOp::create(inner, loc, table, indices);
      linalg::YieldOp::create(inner, loc, found);
    };
    SmallVector<AffineMap> maps(2,
                                builder.getMultiDimIdentityMap(sizes.size()));
    SmallVector<utils::IteratorType> iterators(sizes.size(),
                                               utils::IteratorType::parallel);
    return linalg::GenericOp::create(builder, empty.getType(), places, empty,
                                     maps, iterators, body)
        .getResult(0);
  }

  RewriterBase &rewriter;
  MergeOp op;
  Operation *place;
  ImplicitLocOpBuilder builder;
};
} // namespace

void red::expandState(RewriterBase &rewriter, MergeOp op) {
  StateMerger merger(rewriter, op, op);
  std::optional<int64_t> axis = op.getStackedAxis();
  replaceStateOp(rewriter, op,
                 axis ? merger.mergeStacked(op.getFields(), *axis)
                      : merger.mergeListed(op.getStates()));
}

#include "SplitRows.h"

#include "Transforms/Expand/Expand.h"
#include "red/Support/Evaluator.h"
#include "red/Transforms/Common/Assertions.h"

using namespace mlir;
using namespace mlir::red;

/// The combiner that gives the partial state of `op`, or null.
static CombinerAttr findPartial(CombinerOpInterface op) {
  auto combine = dyn_cast<CombineOp>(*op);
  if (!combine)
    return nullptr;
  CombinerAttr own = combine.getCombiner();
  // Only the whole op would check that its positions fit in a narrower type.
  if (own.getPartial() || own.getInfo().offeredBy == OfferedBy::InternalOps ||
      (isNarrowFloat(own.getAcc()) && !own.isExact()) ||
      (own.findsPosition() && !own.getResult().isInteger(64)))
    return nullptr;
  return CombinerAttr::get(op.getContext(), own.getKind(), own.getInput(),
                           own.getAcc(), own.getResult(), own.getIsUnsigned(),
                           own.getNan(), own.getTie(), own.getCorrection(),
                           /*with_element=*/false, /*partial=*/true);
}

namespace {
class RowSplitter {
public:
  RowSplitter(RewriterBase &rewriter, GenericOp op, ArrayRef<int64_t> reduced,
              ArrayRef<CombinerAttr> partials)
      : rewriter(rewriter), op(op), extents(op.getMixedExtents()),
        withinRow(reduced.drop_front()), partials(partials) {
    for (auto [loop, extent] : llvm::enumerate(extents))
      if (!llvm::is_contained(withinRow, loop)) {
        rowExtents.push_back(extent);
        row.push_back(rewriter.getAffineDimExpr(loop));
      }
    for (CombinerAttr partial : partials)
      combiners.push_back(createStateCombiner(partial));
  }

  void split() {
    requireElements();
    SmallVector<Value> states = reduceRows();
    for (int64_t loop : withinRow)
      extents[loop] = rewriter.getIndexAttr(1);
    // Positions count on from one state to the next, so the order matters.
    Draft draft(rewriter, op, Form::InOrder, extents, op.getReducedDims());
    State whole = merge(draft, states);
    size_t next = 0;
    auto finish = [&](CombinerAttr own, Value) {
      const Fields &state = whole[next];
      SmallVector<Value> results{combiners[next++]->finishPublic(state)};
      if (own.getWithElement())
        results.push_back(state[1]);
      return results;
    };
    draft.writeOutputs(op, draft.append(op, {}, finish));
    rewriter.replaceOp(op, draft.build().getResults());
  }

private:
  /// A partial state has no error for an empty slice, but a position has.
  void requireElements() {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    for (CombineOp combine : op.getBody()->getOps<CombineOp>())
      if (combine.findsPosition() && !combine.getCombiner().getWithElement())
        for (int64_t loop : op.getReducedDims())
          assertOrFail(builder, Index(&builder, extents[loop]) != 0,
                       RedEmptySlice);
  }

  /// A tensor for each field of each state.
  SmallVector<Value> reduceRows() {
    Draft draft(rewriter, op, Form::Reduction, extents, withinRow);
    ImplicitLocOpBuilder &builder = draft.getBuilder();
    const CombinerAttr *partial = partials.begin();
    draft.append(op, {}, [&](CombinerAttr own, Value term) {
      for (Value field :
           CombineOp::create(builder, term, *partial++).getResults())
        draft.write(field,
                    tensor::EmptyOp::create(rewriter, op.getLoc(), rowExtents,
                                            field.getType()),
                    row);
      // No output needs the epilogue, so it is dropped with these.
      return SmallVector<Value>(
          CombineOp::create(builder, term, own).getResults());
    });
    return draft.build().getResults();
  }

  State merge(Draft &draft, ValueRange states) {
    ImplicitLocOpBuilder &builder = draft.getBuilder();
    State empty;
    for (const auto &combiner : combiners)
      empty.push_back(combiner->publish(combiner->identity(builder, 1), 0));
    auto identity = llvm::map_to_vector(flatten(empty), [](Value field) {
      return Evaluator().evaluate(field);
    });
    auto fields = llvm::map_to_vector(states, [&](Value tensor) {
      return draft.read(tensor, row, /*isLate=*/false);
    });
    auto combine = CombineWithOp::create(builder, ValueRange(fields).getTypes(),
                                         fields, /*commutative=*/false,
                                         builder.getArrayAttr(identity));

    OpBuilder::InsertionGuard guard(builder);
    Block *block = builder.createBlock(&combine.getMerge());
    auto addState = [&] {
      return mapFields(empty, [&](Lanes field) {
        return Lanes(builder, block->addArgument(field.getType(), op.getLoc()));
      });
    };
    State merged = addState();
    for (auto [combiner, earlier, later] :
         llvm::zip_equal(combiners, merged, addState()))
      earlier = combiner->mergePublic(earlier, later);
    YieldOp::create(builder, flatten(merged));
    return unflatten(empty, combine.getResults());
  }

  RewriterBase &rewriter;
  GenericOp op;
  SmallVector<OpFoldResult> extents;
  ArrayRef<int64_t> withinRow;
  ArrayRef<CombinerAttr> partials;
  SmallVector<std::unique_ptr<KindCombiner>> combiners;
  /// The extents and the indices of the states.
  SmallVector<OpFoldResult> rowExtents;
  Indices row;
};
} // namespace

void red::splitIntoRows(RewriterBase &rewriter, GenericOp op) {
  auto reduced = llvm::filter_to_vector(op.getReducedDims(), [&](int64_t loop) {
    return op.getStaticExtents()[loop] != 1;
  });
  auto partials = llvm::map_to_vector(op.getCombiners(), findPartial);
  if (op.getForm() == Form::Reduction && reduced.size() > 1 &&
      !llvm::is_contained(partials, nullptr))
    RowSplitter(rewriter, op, reduced, partials).split();
}

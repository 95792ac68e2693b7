// Turns the elementwise ops that no reduction has taken into maps, which run
// vectorized and threaded, and fuses them with one another.

#include "Merger.h"
#include "PassDetail.h"
#include "red/Support/Index.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Expand/Generalize.h"
#include "red/Transforms/Views/Views.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDFUSEMAPS
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

static bool isMap(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  return generic && generic.getForm() == Form::Map &&
         generic.hasPureTensorSemantics() && generic.getNumResults() == 1;
}

/// A view costs nothing, LLVM turns a fill into `memset`, and a single element
/// needs no loop, except that the JIT runs nothing but kernels.
static bool isWorthMap(Operation *op, const Elementwise &elementwise) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  return !isa<tensor::TensorDialect>(op->getDialect()) &&
         !elementwise.getSources().empty() &&
         (!type.hasStaticShape() || type.getNumElements() > 1 ||
          takesAnyStrides(op));
}

/// The loops of the map `producer`, where it writes the element `indices`.
static std::optional<Indices> findLoops(GenericOp producer,
                                        const Indices &indices) {
  AffineMap written = producer.getIndexingMaps().back();
  // An operand that stands for positions can lose no offset.
  bool keepsPositions = producer.getBody()->getOps<PositionOp>().empty() ||
                        llvm::all_of(indices, llvm::IsaPred<AffineDimExpr>);
  if (!written.isPermutation() || !keepsPositions)
    return std::nullopt;
  Indices loops(indices.size());
  for (auto [axis, index] : llvm::enumerate(indices))
    loops[written.getDimPosition(axis)] = index;
  return loops;
}

namespace {
class MapFuser : public RewriterBase::Listener {
public:
  explicit MapFuser(Operation *root) : root(root), merger(root, this) {}

  /// From the last op to the first, so that each map can take all that feeds
  /// it.
  void run() {
    auto waiting = llvm::filter_to_vector(
        collectOps<Operation *>(root), [&](Operation *op) {
          return op != root && op->getNumResults() == 1 &&
                 isa<RankedTensorType>(op->getResult(0).getType()) &&
                 isInHostFunction(op, root);
        });
    alive.insert_range(waiting);
    for (Operation *op : llvm::reverse(waiting)) {
      if (!alive.contains(op) || op->use_empty())
        continue;
      GenericOp map = isMap(op) ? cast<GenericOp>(op) : createMap(op);
      while (map) {
        GenericOp fused = merger.fuseProducer(map);
        map = fused ? fused : fuseMap(map);
      }
    }
  }

private:
  void notifyOperationErased(Operation *op) override { alive.erase(op); }

  /// Null unless `op` is elementwise, and worth a kernel.
  GenericOp createMap(Operation *op) {
    Value result = op->getResult(0);
    std::optional<Elementwise> elementwise = Elementwise::match(result);
    if (!elementwise || !isWorthMap(op, *elementwise))
      return nullptr;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    auto type = cast<RankedTensorType>(result.getType());
    auto extents =
        llvm::map_to_vector(llvm::seq(type.getRank()), [&](int64_t axis) {
          return Extent(result, axis).get(builder);
        });
    Draft draft(merger.rewriter, op, Form::Map, extents, {});
    Indices whole(builder.getMultiDimIdentityMap(type.getRank()).getResults());
    draft.write(elementwise->emit(draft, whole, /*isLate=*/true),
                getDestination(builder, op, extents), whole);
    return merger.replace(draft, result);
  }

  /// A tile of a larger tensor is written in its place.
  static Value getDestination(ImplicitLocOpBuilder &builder, Operation *op,
                              ArrayRef<OpFoldResult> extents) {
    if (auto filled = dyn_cast<DestinationStyleOpInterface>(op))
      if (Value own = filled.getDpsInits().front();
          own.getDefiningOp<tensor::ExtractSliceOp>())
        return own;
    auto type = cast<RankedTensorType>(op->getResult(0).getType());
    SmallVector<Value> sizes;
    for (auto [axis, extent] : llvm::enumerate(extents))
      if (type.isDynamicDim(axis))
        sizes.push_back(Index(&builder, extent).get(builder));
    return tensor::EmptyOp::create(builder, type, sizes);
  }

  /// Moves into `op` a map that only it reads, such as the last step of a norm.
  GenericOp fuseMap(GenericOp op) {
    for (OpOperand &operand : getReadOperands(op)) {
      unsigned number = operand.getOperandNumber();
      auto producer = operand.get().getDefiningOp<GenericOp>();
      if (!isMap(producer) || !isOnlyReader(op, operand.get()) ||
          llvm::count(op->getOperands(), operand.get()) > 1 ||
          !coversSpace(op, op.getIndexingMaps()[number]) ||
          !hasRoom(op, producer) || !merger.canReadLater(producer, op))
        continue;
      Draft draft(merger.rewriter, op, op);
      std::optional<Indices> loops =
          findLoops(producer, draft.getIndices(op, number));
      if (!loops)
        continue;
      draft.align(producer, *loops);
      IRMapping known;
      known.map(op.getBody()->getArgument(number),
                draft.append(producer).front());
      draft.writeOutputs(op, draft.append(op, known));
      return merger.replace(draft, op.getResults());
    }
    return nullptr;
  }

  Operation *root;
  Merger merger;
  DenseSet<Operation *> alive;
};

struct FuseMaps final : red::impl::RedFuseMapsBase<FuseMaps> {
  void runOnOperation() override {
    if (failed(generalizeReductions(getOperation())))
      return signalPassFailure();
    MapFuser(getOperation()).run();
  }
};
} // namespace

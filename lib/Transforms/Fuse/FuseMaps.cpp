// Turns the elementwise ops that no reduction has taken into maps, which run
// vectorized and threaded, and fuses them with one another.

#include "Merger.h"
#include "PassDetail.h"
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

/// A view costs nothing, `red-map-moves` sees to fills, and a single element
/// needs no loop, except that the JIT runs nothing but kernels.
static bool isWorthMap(Operation *op, const Elementwise &elementwise) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  return !isa<tensor::TensorDialect>(op->getDialect()) &&
         !elementwise.getSources().empty() &&
         (!type.hasStaticShape() || type.getNumElements() > 1 ||
          takesAnyStrides(op));
}

/// Whether `op` is a view that a pad, a concatenation or an insertion would
/// copy, of a tensor that a map would have to store first. One map then does
/// the work of both, as for each half in `cat(-x.T[h:], x.T[:h])`.
static bool isMovedView(Operation *op) {
  Value view = op->getResult(0);
  if (!view.hasOneUse() || !(isa<tensor::ExtractSliceOp>(op) ||
                             (isReshape(op) && Elementwise::match(view))))
    return false;
  Operation *user = *view.user_begin();
  auto insertion = dyn_cast<tensor::InsertSliceOp>(user);
  if (insertion ? insertion.getSource() != view
                : !isa<tensor::ConcatOp, tensor::PadOp>(user))
    return false;
  Value source = op->getOperand(0);
  Operation *maker = source.getDefiningOp();
  std::optional<Elementwise> producer = Elementwise::match(source);
  return producer && isWorthMap(maker, *producer) &&
         (isView(maker) || isOnlyReader(op, source));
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
      GenericOp map = isPlainMap(op) ? cast<GenericOp>(op) : createMap(op);
      while (map) {
        GenericOp fused = merger.fuseProducer(map);
        map = fused ? fused : merger.fuseMap(map);
      }
    }
  }

private:
  void notifyOperationErased(Operation *op) override { alive.erase(op); }

  /// Null unless `op` is elementwise or a slice, and worth a kernel.
  GenericOp createMap(Operation *op) {
    Value result = op->getResult(0);
    std::optional<Elementwise> elementwise = Elementwise::match(result);
    if (!(elementwise && isWorthMap(op, *elementwise)) && !isMovedView(op))
      return nullptr;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    auto type = cast<RankedTensorType>(result.getType());
    auto extents =
        llvm::map_to_vector(llvm::seq(type.getRank()), [&](int64_t axis) {
          return Extent(result, axis).get(builder);
        });
    Draft draft(merger.rewriter, op, Form::Map, extents, {});
    Indices whole(builder.getMultiDimIdentityMap(type.getRank()).getResults());
    Value element = elementwise
                        ? elementwise->emit(draft, whole, /*isLate=*/true)
                        : readSlice(builder, draft, op, whole);
    draft.write(element,
                getMapDestination(builder, op->getOpResult(0), extents), whole);
    return merger.replace(draft, result);
  }

  /// The map reads a clone of `slice`, since it will replace the slice itself.
  static Value readSlice(OpBuilder &builder, Draft &draft, Operation *slice,
                         const Indices &indices) {
    return draft.read(builder.clone(*slice)->getResult(0), indices,
                      /*isLate=*/true);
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

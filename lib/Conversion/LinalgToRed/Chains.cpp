#include "Chains.h"

#include "red/Transforms/Common/Elementwise.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::red;

/// Whether it makes no difference how often `update` takes in `start`.
static bool canRepeat(Operation *update, Attribute start) {
  if (isa<arith::AddFOp, arith::AddIOp, arith::XOrIOp>(update))
    return matchPattern(start, m_AnyZeroFloat()) ||
           matchPattern(start, m_Zero());
  if (isa<arith::MulFOp, arith::MulIOp>(update))
    return matchPattern(start, m_OneFloat()) || matchPattern(start, m_One());
  return isa<arith::MaximumFOp, arith::MaxNumFOp, arith::MaxSIOp,
             arith::MaxUIOp, arith::MinimumFOp, arith::MinNumFOp,
             arith::MinSIOp, arith::MinUIOp, arith::AndIOp, arith::OrIOp>(
      update);
}

/// The op and the start value with which `op` reduces, if it does no more.
static std::optional<std::pair<OperationName, Attribute>>
matchLink(linalg::LinalgOp op) {
  Block *body = op.getBlock();
  if (!op.hasPureTensorSemantics() || op.getNumReductionLoops() == 0 ||
      op.getNumDpsInputs() != 1 || body->getNumArguments() != 2 ||
      !op.getIndexingMapsArray().front().isPermutation() ||
      !llvm::hasSingleElement(body->without_terminator()))
    return std::nullopt;
  Operation *update = &body->front();
  auto fill = op.getDpsInits().front().getDefiningOp<linalg::FillOp>();
  Attribute start;
  if (!fill || !matchPattern(fill.value(), m_Constant(&start)) ||
      !canRepeat(update, start) ||
      body->getTerminator()->getOperand(0) != update->getResult(0) ||
      !llvm::all_of(body->getArguments(),
                    [](Value argument) { return argument.hasOneUse(); }))
    return std::nullopt;
  return std::pair(update->getName(), start);
}

/// The op whose result only `outer` reads, perhaps with other axes of extent 1.
/// `indices` become those at which it reads that result.
static linalg::LinalgOp findInner(linalg::LinalgOp outer, Indices &indices) {
  Value tensor = outer.getDpsInputs().front();
  indices = Indices(outer.getIndexingMapsArray().front().getResults());
  Operation *reader = outer;
  while (isOnlyReader(reader, tensor) && isReshape(tensor.getDefiningOp())) {
    std::optional<Elementwise> reshape = Elementwise::match(tensor);
    if (!reshape || reshape->getSources().empty())
      return nullptr;
    indices = reshape->getSources().front().locate(indices);
    reader = tensor.getDefiningOp();
    tensor = reshape->getSources().front().tensor;
  }
  return isOnlyReader(reader, tensor) ? tensor.getDefiningOp<linalg::LinalgOp>()
                                      : nullptr;
}

/// Each loop of `outer` as a loop of `inner`, or as 0 if its extent is 1.
static std::optional<Indices>
pairLoops(linalg::LinalgOp inner, linalg::LinalgOp outer, const Indices &read) {
  Indices loops(outer.getNumLoops(),
                getAffineConstantExpr(0, outer.getContext()));
  OpOperand *output = inner.getDpsInitOperand(0);
  for (auto [extent, written, index] :
       llvm::zip_equal(inner.getShape(output),
                       inner.getMatchingIndexingMap(output).getResults(), read))
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      loops[loop.getPosition()] = written;
    else if (extent != 1)
      return std::nullopt;
  ArrayRef<int64_t> shape = outer.getShape(outer.getDpsInitOperand(0));
  for (auto [extent, index] :
       llvm::zip_equal(shape, outer.getIndexingMapsArray().back().getResults()))
    if (extent != 1 && !isa<AffineDimExpr>(index.replaceDims(loops)))
      return std::nullopt;
  return loops;
}

static void join(RewriterBase &rewriter, linalg::LinalgOp inner,
                 linalg::LinalgOp outer, const Indices &loops) {
  SmallVector<utils::IteratorType> iterators = inner.getIteratorTypesArray();
  for (auto [iterator, index] :
       llvm::zip_equal(outer.getIteratorTypesArray(), loops))
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      iterators[loop.getPosition()] = iterator;
  AffineMap written = outer.getIndexingMapsArray().back().replaceDimsAndSymbols(
      loops, {}, inner.getNumLoops(), 0);
  rewriter.setInsertionPoint(outer);
  auto joined = linalg::GenericOp::create(
      rewriter, outer.getLoc(), outer->getResultTypes(), inner.getDpsInputs(),
      outer.getDpsInits(), {inner.getIndexingMapsArray().front(), written},
      iterators);
  joined.getRegion().takeBody(outer->getRegion(0));
  Value between = outer.getDpsInputs().front();
  rewriter.replaceOp(outer, joined);
  eraseIfUnread(rewriter, between);
}

void red::joinChains(Operation *root,
                     function_ref<bool(linalg::LinalgOp)> canRaise) {
  // A tensor that views a memref may have changed by the end of the chain.
  if (!collectOps<bufferization::ToTensorOp>(root).empty())
    return;
  IRRewriter rewriter(root->getContext());
  for (linalg::LinalgOp outer : collectOps<linalg::LinalgOp>(root)) {
    auto link = matchLink(outer);
    Indices read;
    linalg::LinalgOp inner = link ? findInner(outer, read) : nullptr;
    if (!inner || inner->getBlock() != outer->getBlock() ||
        matchLink(inner) != link || !canRaise(inner) || !canRaise(outer))
      continue;
    if (std::optional<Indices> loops = pairLoops(inner, outer, read))
      join(rewriter, inner, outer, *loops);
  }
}

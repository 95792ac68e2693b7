// Turns the ops that only move data into maps. After bufferization, pads,
// concatenations, slices and reshapes have all become two things: fills, and
// copies between views. A pad, for example, is
//
//   kernel(x) -> temporary;  fill(padded);  copy(temporary -> inside of padded)
//
// and becomes
//
//   fill(border of padded);  kernel(x) -> inside of padded

#include "Accesses.h"
#include "PassDetail.h"
#include "red/Support/Index.h"
#include "red/Transforms/Common/Draft.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDMAPMOVES
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// LLVM unrolls a move of up to this many elements, and a call would cost more.
static constexpr int64_t kMostUnrolledElements = 64;
/// Until there is work for two threads, a kernel is no faster than the `memcpy`
/// or the plain loop that LLVM makes of a dense move.
static constexpr int64_t kFewestThreadedBytes = 128 << 10;
/// Around shorter runs of adjoining elements, filling just the border is slower
/// than filling all. A contraction would lose more in part-filled vectors than
/// it saves by writing them in place.
static constexpr int64_t kShortestRunBytes = 256;

/// Whether a kernel can take `buffer` as an operand.
static bool suitsKernel(Value buffer) {
  auto type = dyn_cast<MemRefType>(buffer.getType());
  return type && type.isStrided() && !type.getMemorySpace() &&
         isSupportedElementType(type.getElementType());
}

/// How many of the last elements of `buffer` adjoin, as far as its type tells.
/// Nothing if a dynamic number do.
static std::optional<int64_t> countAdjoining(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  int64_t count = 1;
  for (auto [extent, stride] :
       llvm::reverse(llvm::zip_equal(type.getShape(), strides))) {
    if (extent != 1 && stride != count)
      break;
    if (ShapedType::isDynamic(extent))
      return std::nullopt;
    count *= extent;
  }
  return count;
}

static bool hasLongRuns(Value buffer) {
  std::optional<int64_t> count = countAdjoining(buffer);
  return !count || *count * getElementBytes(buffer) >= kShortestRunBytes;
}

/// For a fill or a copy of `buffers`.
static bool isWorthKernel(ValueRange buffers) {
  auto type = cast<MemRefType>(buffers.front().getType());
  if (!type.hasStaticShape())
    return !llvm::is_contained(type.getShape(), 0);
  int64_t count = type.getNumElements();
  bool isDense = llvm::all_of(
      buffers, [&](Value buffer) { return countAdjoining(buffer) == count; });
  return isDense
             ? count * getElementBytes(buffers.front()) >= kFewestThreadedBytes
             : count > kMostUnrolledElements;
}

/// `buffer`, with a type that does not tell its offset. Kernels that differ in
/// nothing else, as those for the pieces of a concatenation, then share code.
static Value hideOffset(OpBuilder &builder, Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  if (type.getLayout().isIdentity())
    return buffer;
  MemRefType hidden = MemRefType::Builder(type).setLayout(
      StridedLayoutAttr::get(type.getContext(), ShapedType::kDynamic,
                             type.getStridesAndOffset().first));
  return builder.createOrFold<memref::CastOp>(buffer.getLoc(), hidden, buffer);
}

/// Puts a map before `place` that writes `source` to `target`. The source is a
/// memref of the same shape, or a scalar.
static void createMap(Operation *place, Value source, Value target) {
  IRRewriter rewriter(place);
  Draft draft(rewriter, place, Form::Map,
              memref::getMixedSizes(rewriter, place->getLoc(), target), {});
  int64_t rank = cast<MemRefType>(target.getType()).getRank();
  Indices whole(rewriter.getMultiDimIdentityMap(rank).getResults());
  Value element =
      isa<MemRefType>(source.getType())
          ? draft.read(hideOffset(rewriter, source), whole, /*isLate=*/true)
          : draft.capture(source);
  draft.write(element, hideOffset(rewriter, target), whole);
  draft.build();
}

//===----------------------------------------------------------------------===//
// Fills
//===----------------------------------------------------------------------===//

/// The scalar from outside with which `op` fills its one output, or null.
static Value getFilledValue(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics() || op.getNumDpsInits() != 1 ||
      !llvm::hasSingleElement(*op.getBlock()) ||
      !op.getIndexingMapsArray().back().isPermutation())
    return nullptr;
  Value yielded = op.getBlock()->getTerminator()->getOperand(0);
  if (yielded.getParentBlock() != op.getBlock())
    return yielded;
  OpOperand *operand =
      op.getOpOperandsMatchingBBargs()[cast<BlockArgument>(yielded)
                                           .getArgNumber()];
  return op.isScalar(operand) ? operand->get() : nullptr;
}

/// The copy that overwrites a block of `buffer`, if that is the first op after
/// `fill` to touch `buffer`.
static memref::CopyOp findCopyInto(Value buffer, Operation *fill) {
  Operation *next = fill->getNextNode();
  while (next && !mayConflict(fill, next))
    next = next->getNextNode();
  auto copy = dyn_cast_if_present<memref::CopyOp>(next);
  auto block =
      copy ? copy.getTarget().getDefiningOp<memref::SubViewOp>() : nullptr;
  return block && block.getSource() == buffer && block.hasUnitStride() &&
                 !mayAlias(copy.getSource(), buffer)
             ? copy
             : nullptr;
}

/// Fills all but `block` of its source, with two slabs for each axis. A slab
/// leaves out what those of the earlier axes have filled.
static void fillBorder(Operation *place, Value value, memref::SubViewOp block) {
  ImplicitLocOpBuilder builder(place->getLoc(), place);
  Value buffer = block.getSource();
  SmallVector<OpFoldResult> sizes =
      memref::getMixedSizes(builder, place->getLoc(), buffer);
  SmallVector<OpFoldResult> offsets(sizes.size(), builder.getIndexAttr(0));
  for (auto [axis, offset, size] :
       llvm::enumerate(block.getMixedOffsets(), block.getMixedSizes())) {
    Index begin(&builder, offset);
    Index end = begin + Index(&builder, size);
    Index extent(&builder, sizes[axis]);
    // Only a static slice has been verified. A constant operand may be out of
    // bounds, which is for the run to report.
    bool isStatic =
        llvm::all_of(ArrayRef<OpFoldResult>{offset, size, sizes[axis]},
                     llvm::IsaPred<Attribute>);
    auto state = [&](Index number) {
      return isStatic ? number.getFolded(builder) : number.get(builder);
    };
    for (Span slab : {Span{0, begin}, Span{end, extent - end}}) {
      if (slab.size.is(0))
        continue;
      offsets[axis] = state(slab.begin);
      sizes[axis] = state(slab.size);
      Value view = memref::SubViewOp::create(builder, buffer, offsets, sizes,
                                             block.getMixedStrides());
      if (isWorthKernel(view))
        createMap(place, value, view);
      else
        linalg::FillOp::create(builder, value, view);
    }
    offsets[axis] = offset;
    sizes[axis] = size;
  }
}

static void mapFill(linalg::LinalgOp op) {
  Value value = getFilledValue(op);
  Value buffer = value ? op.getDpsInits().front() : nullptr;
  if (!value || !suitsKernel(buffer) || !isWorthKernel(buffer))
    return;
  if (memref::CopyOp copy = findCopyInto(buffer, op);
      copy && hasLongRuns(copy.getTarget()))
    fillBorder(copy, value,
               copy.getTarget().getDefiningOp<memref::SubViewOp>());
  else
    createMap(op, value, buffer);
  op->erase();
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

/// The output of a kernel that makes the source of `copy`, if that source is a
/// temporary which nothing else uses.
static OpOperand *findOnlyWriter(memref::CopyOp copy) {
  if (!copy.getSource().getDefiningOp<memref::AllocOp>())
    return nullptr;
  OpOperand *found = nullptr;
  for (OpOperand &use : copy.getSource().getUses()) {
    if (use.getOwner() == copy || isa<memref::DeallocOp>(use.getOwner()))
      continue;
    auto kernel = dyn_cast<GenericOp>(use.getOwner());
    if (found || !kernel || !kernel.isDpsInit(&use) ||
        kernel->getBlock() != copy->getBlock() || copy->isBeforeInBlock(kernel))
      return nullptr;
    found = &use;
  }
  return found;
}

/// Whether `kernel` gives the same bits, as quickly, if it writes to `target`.
static bool canWriteTo(GenericOp kernel, Value target) {
  switch (kernel.getForm()) {
  case Form::Map:
    return true;
  case Form::Contraction:
  case Form::Scan:
  case Form::Window:
  case Form::WindowSelect:
  case Form::Select:
    return hasLongRuns(target);
  // Gaps in an output keep groups from merging, and the groups of a reduction
  // decide its order of addition.
  case Form::Reduction:
  case Form::Staged:
  case Form::InOrder:
  case Form::Grouped:
  case Form::Sort:
    return false;
  }
  llvm_unreachable("every form has an answer");
}

/// Moves the kernel that makes the source of `copy` to where the copy is, and
/// has it write the target. Fails, and changes nothing, if that is not safe.
static LogicalResult writeInPlace(memref::CopyOp copy) {
  OpOperand *output = findOnlyWriter(copy);
  auto kernel = output ? cast<GenericOp>(output->getOwner()) : nullptr;
  Value target = copy.getTarget();
  if (!kernel || !canWriteTo(kernel, target) ||
      copy.getSource().getType().getShape() !=
          copy.getTarget().getType().getShape() ||
      llvm::any_of(kernel.getShapedOperands(), [&](Value operand) {
        return operand != copy.getSource() && mayAlias(operand, target);
      }))
    return failure();
  // The kernel's inputs must live until it has run.
  SmallVector<Operation *> frees;
  for (Operation *op = kernel->getNextNode(); op != copy;
       op = op->getNextNode()) {
    if (!mayConflict(kernel, op))
      continue;
    if (!isa<memref::DeallocOp>(op))
      return failure();
    frees.push_back(op);
  }
  OpBuilder builder(copy);
  output->set(hideOffset(builder, target));
  kernel->moveBefore(copy);
  for (Operation *free : frees)
    free->moveBefore(copy);

  Operation *temporary = copy.getSource().getDefiningOp();
  for (Operation *user : llvm::to_vector(temporary->getUsers()))
    user->erase();
  temporary->erase();
  return success();
}

static void mapCopy(memref::CopyOp copy) {
  // Two views of one buffer may overlap.
  if (!llvm::all_of(copy->getOperands(), suitsKernel) ||
      getRoot(copy.getSource()) == getRoot(copy.getTarget()) ||
      succeeded(writeInPlace(copy)) || !isWorthKernel(copy->getOperands()))
    return;
  createMap(copy, copy.getSource(), copy.getTarget());
  copy.erase();
}

namespace {
struct MapMoves final : red::impl::RedMapMovesBase<MapMoves> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (linalg::LinalgOp op : collectOps<linalg::LinalgOp>(module))
      if (isInHostFunction(op, module))
        mapFill(op);
    for (memref::CopyOp copy : collectOps<memref::CopyOp>(module))
      if (isInHostFunction(copy, module))
        mapCopy(copy);
  }
};
} // namespace

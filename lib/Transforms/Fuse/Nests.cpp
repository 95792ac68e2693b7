#include "Nests.h"

#include "Merger.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/AffineExprVisitor.h"

using namespace mlir;
using namespace mlir::red;

/// Without a limit, a nest would follow the residuals through a whole model.
static constexpr size_t kMostMembers = 8;

/// Each band reads the input of the columns again. To pay for that, it has at
/// least as many rows as a slice has elements, within these bounds. Its results
/// are then still no larger than that input.
static constexpr int64_t kFewestBandRows = 8;
static constexpr int64_t kEnoughBandRows = 256;

static bool isUnit(GenericOp op, int64_t loop) {
  return op.getStaticExtents()[loop] == 1;
}

/// The loops in an index such as `i * 8 + j`, each after its factor, by rising
/// factors. Fails if the index has an offset or a symbol.
static FailureOr<SmallVector<std::pair<int64_t, int64_t>>>
listTerms(GenericOp op, AffineExpr index) {
  size_t loops = op.getStaticExtents().size();
  bool hasSymbol = false;
  index.walk(
      [&](AffineExpr part) { hasSymbol |= isa<AffineSymbolExpr>(part); });
  SimpleAffineExprFlattener flattener(loops, 0);
  if (hasSymbol || failed(flattener.walkPostOrder(index)) ||
      flattener.operandExprStack.back().back() != 0)
    return failure();
  SmallVector<std::pair<int64_t, int64_t>> terms;
  for (int64_t loop = 0; loop < static_cast<int64_t>(loops); ++loop)
    if (int64_t factor = flattener.operandExprStack.back()[loop];
        factor != 0 && !isUnit(op, loop))
      terms.emplace_back(factor, loop);
  llvm::sort(terms);
  return terms;
}

FailureOr<SmallVector<int64_t>> red::pairLoops(OpOperand &read) {
  auto reader = cast<GenericOp>(read.getOwner());
  auto writer = read.get().getDefiningOp<GenericOp>();
  OpOperand *output = writer.getTiedOpOperand(cast<OpResult>(read.get()));
  SmallVector<int64_t> partners(writer.getStaticExtents().size(), -1);
  for (auto [written, index] : llvm::zip_equal(
           writer.getIndexingMaps()[output->getOperandNumber()].getResults(),
           reader.getIndexingMaps()[read.getOperandNumber()].getResults())) {
    auto ofWriter = listTerms(writer, written);
    auto ofReader = listTerms(reader, index);
    if (failed(ofWriter) || failed(ofReader) ||
        ofWriter->size() != ofReader->size())
      return failure();
    for (auto [own, other] : llvm::zip_equal(*ofWriter, *ofReader)) {
      if (own.first != other.first || partners[own.second] >= 0 ||
          llvm::is_contained(partners, other.second) ||
          !Extent(writer.getMixedExtents()[own.second])
               .equalsAt(Extent(reader.getMixedExtents()[other.second]),
                         reader))
        return failure();
      partners[own.second] = other.second;
    }
  }
  return partners;
}

/// Whether `result` of `op` has an axis for each kept loop of `head`.
static bool isAsLargeAsHead(const Nest::Member &head,
                            ArrayRef<int64_t> partners, GenericOp op,
                            OpResult result) {
  AffineMap map =
      op.getIndexingMaps()[op.getTiedOpOperand(result)->getOperandNumber()];
  for (auto [own, partner] : llvm::zip_equal(head.loops, partners))
    if (own >= 0 && (partner < 0 || !map.isFunctionOfDim(partner)))
      return false;
  return true;
}

namespace {
class NestFinder {
public:
  std::optional<Nest> find(GenericOp head) {
    SmallVector<int64_t> loops;
    for (int64_t loop : llvm::seq<int64_t>(head.getStaticExtents().size()))
      loops.push_back(isUnit(head, loop) ||
                              llvm::is_contained(head.getReducedDims(), loop)
                          ? -1
                          : loop);
    if (!add(head, loops))
      return std::nullopt;
    while (!waiting.empty()) {
      auto *earliest =
          llvm::min_element(waiting, [](Operation *a, Operation *b) {
            return a->isBeforeInBlock(b);
          });
      auto op = cast<GenericOp>(*earliest);
      waiting.erase(earliest);
      if (nest.members.size() == kMostMembers || !addReader(op))
        return std::nullopt;
    }
    if (nest.members.size() == 1)
      return std::nullopt;
    return nest;
  }

private:
  /// `partners` has a loop of `op`, kept or not, for the loops of the head.
  bool add(GenericOp op, const SmallVector<int64_t> &partners) {
    if (!op.hasPureTensorSemantics())
      return false;
    Nest::Member &member =
        nest.members.emplace_back(Nest::Member{op, partners});
    for (int64_t &loop : member.loops)
      if (llvm::is_contained(op.getReducedDims(), loop))
        loop = -1;
    partnersOf[op] = partners;
    for (OpResult result : op.getResults())
      if (isAsLargeAsHead(nest.members.front(), partners, op, result)) {
        nest.inner.insert(result);
        if (!llvm::all_of(result.getUses(),
                          [&](OpOperand &use) { return await(use); }))
          return false;
      }
    return true;
  }

  bool await(OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto dim = dyn_cast<tensor::DimOp>(user))
      return dim.getConstantIndex().has_value();
    auto reader = dyn_cast<GenericOp>(user);
    if (!reader || reader->getBlock() != nest.getHead()->getBlock() ||
        use.getOperandNumber() >= getReadOperands(reader).size())
      return false;
    waiting.insert(reader);
    return true;
  }

  /// All that `op` reads of other members must pair its loops alike.
  bool addReader(GenericOp op) {
    SmallVector<int64_t> partners(nest.members.front().loops.size(), -1);
    for (OpOperand &operand : op->getOpOperands()) {
      auto writer = partnersOf.find(operand.get().getDefiningOp());
      if (writer == partnersOf.end())
        continue;
      if (operand.getOperandNumber() >= getReadOperands(op).size() ||
          isGathered(op.getBody()->getArgument(operand.getOperandNumber())))
        return false;
      FailureOr<SmallVector<int64_t>> paired = pairLoops(operand);
      if (failed(paired))
        return false;
      for (auto [loop, ofWriter] : llvm::enumerate(writer->second)) {
        int64_t own = ofWriter < 0 ? -1 : (*paired)[ofWriter];
        if (own >= 0 && partners[loop] >= 0 && own != partners[loop])
          return false;
        partners[loop] = std::max(partners[loop], own);
      }
    }
    return add(op, partners);
  }

  Nest nest;
  DenseMap<Operation *, SmallVector<int64_t>> partnersOf;
  SetVector<Operation *> waiting;
};
} // namespace

std::optional<Nest> Nest::find(GenericOp head) {
  if (head.getForm() != Form::Contraction)
    return std::nullopt;
  return NestFinder().find(head);
}

bool Nest::isKeptByAll(int64_t loop) const {
  return llvm::all_of(
      members, [&](const Member &member) { return member.loops[loop] >= 0; });
}

std::optional<unsigned> red::findOwnAxis(AffineMap map, int64_t loop) {
  auto uses = [&](AffineExpr index) { return index.isFunctionOfDim(loop); };
  if (llvm::count_if(map.getResults(), uses) != 1)
    return std::nullopt;
  return map.getResultPosition(getAffineDimExpr(loop, map.getContext()));
}

/// Whether `op` can do a range of its `loop` by itself, with the same bits.
static bool canBeCut(const Nest &nest, GenericOp op, int64_t loop) {
  // A window's number says where in the input it lies. A label names one of all
  // the groups, and their order of addition depends on the other extents.
  if (countsWindows(op, loop) || op.isGrouped())
    return false;
  // A place in a sorted slice says which element belongs there.
  if (op.getFormInfo().layout.countsResults &&
      loop + 1 == static_cast<int64_t>(op.getStaticExtents().size()))
    return false;
  SmallVector<AffineMap> maps = op.getIndexingMaps();
  for (OpOperand &read : getReadOperands(op))
    if (PositionOp::takes(op.getBody()->getArgument(read.getOperandNumber())) &&
        maps[read.getOperandNumber()].isFunctionOfDim(loop))
      return false;
  for (OpResult result : op.getResults())
    if (!nest.inner.contains(result) &&
        !findOwnAxis(maps[op.getTiedOpOperand(result)->getOperandNumber()],
                     loop))
      return false;
  // The order of addition follows the first input, and only that of an inner
  // result is sure not to depend on the height of a band.
  return !op.getFormInfo().hasVersions ||
         nest.inner.contains(op.getInputs().front());
}

std::optional<int64_t> Nest::chooseBandLoop() const {
  GenericOp head = getHead();
  SmallVector<AffineMap> maps = head.getIndexingMaps();
  // Along a batch, the results grow no faster than the inputs.
  auto reusesInput = [&](int64_t loop) {
    return llvm::any_of(
        ArrayRef(maps).take_front(head.getInputs().size()),
        [&](AffineMap map) { return !map.isFunctionOfDim(loop); });
  };
  // A dynamic extent counts as the longest. Of two, the later is seldom a
  // batch.
  auto getLength = [&](int64_t loop) {
    return static_cast<uint64_t>(head.getStaticExtents()[loop]);
  };
  std::optional<int64_t> best;
  for (int64_t loop : llvm::seq<int64_t>(head.getStaticExtents().size()))
    if (isKeptByAll(loop) && reusesInput(loop) &&
        llvm::all_of(members,
                     [&](const Member &member) {
                       return canBeCut(*this, member.op, member.loops[loop]);
                     }) &&
        (!best || getLength(loop) >= getLength(*best)))
      best = loop;
  return best;
}

std::optional<Bands> Bands::find(GenericOp head) {
  std::optional<Nest> nest = Nest::find(head);
  std::optional<int64_t> loop = nest ? nest->chooseBandLoop() : std::nullopt;
  if (!loop)
    return std::nullopt;
  for (const Nest::Member &member : nest->members)
    for (OpOperand &output : member.op.getOutputsMutable())
      if (nest->inner.contains(member.op.getTiedOpResult(&output)) &&
          !(output.get().getDefiningOp<tensor::EmptyOp>() &&
            findOwnAxis(member.op.getIndexingMaps()[output.getOperandNumber()],
                        member.loops[*loop])))
        return std::nullopt;
  return Bands{*nest, *loop};
}

Index Bands::chooseHeight(ArrayRef<Index> extents, int64_t bytes) const {
  GenericOp head = nest.getHead();
  Index rowBytes = 0;
  for (Value result : head.getResults())
    rowBytes = rowBytes + getElementBytes(result);
  Index length = 1;
  for (auto [number, extent] : llvm::enumerate(extents))
    if (llvm::is_contained(head.getReducedDims(), number))
      length = length * extent;
    else if (static_cast<int64_t>(number) != loop)
      rowBytes = rowBytes * extent;
  Index highest = max(bytes / max(rowBytes, 1),
                      min(max(length, kFewestBandRows), kEnoughBandRows));
  return ceilDiv(extents[loop], count(extents[loop], highest));
}

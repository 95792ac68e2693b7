#include "Nests.h"

#include "Merger.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/AffineExprVisitor.h"

using namespace mlir;
using namespace mlir::red;

/// Each band reads the input of the columns again. To pay for that, it has at
/// least as many rows as a slice has elements, within these bounds. Its results
/// are then still no larger than that input.
static constexpr int64_t kFewestBandRows = 8;
static constexpr int64_t kEnoughBandRows = 256;

/// A band takes all the keys that any of its rows needs. So with a mask, the
/// rows are cut into this many bands, unless those would be lower than this.
static constexpr int64_t kMaskedBands = 16;
static constexpr int64_t kFewestMaskedRows = 64;

/// A band takes one step of a batch if higher ones would compute more than one
/// in so many results twice.
static constexpr int64_t kMostOverlap = 16;

static bool isUnit(GenericOp op, int64_t loop) {
  return op.getStaticExtents()[loop] == 1;
}

FailureOr<IndexTerms> red::listTerms(GenericOp op, AffineExpr index) {
  size_t loops = op.getStaticExtents().size();
  bool hasSymbol = false;
  index.walk(
      [&](AffineExpr part) { hasSymbol |= isa<AffineSymbolExpr>(part); });
  SimpleAffineExprFlattener flattener(loops, 0);
  if (hasSymbol || failed(flattener.walkPostOrder(index)) ||
      flattener.operandExprStack.back().back() != 0)
    return failure();
  IndexTerms terms;
  for (int64_t loop = 0; loop < static_cast<int64_t>(loops); ++loop)
    if (int64_t factor = flattener.operandExprStack.back()[loop];
        factor != 0 && !isUnit(op, loop))
      terms.emplace_back(factor, loop);
  llvm::sort(terms);
  return terms;
}

/// A check may name either extent through a later tensor, and is then found
/// only from the other.
static bool areEqualAt(const Extent &a, const Extent &b, Operation *op) {
  return a.equalsAt(b, op) || b.equalsAt(a, op);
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
          !areEqualAt(Extent(writer.getMixedExtents()[own.second]),
                      Extent(reader.getMixedExtents()[other.second]), reader))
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

static bool canCutAll(const Nest &nest, int64_t loop) {
  return nest.isKeptByAll(loop) &&
         llvm::all_of(nest.members, [&](const Nest::Member &member) {
           return canBeCut(nest, member.op, member.loops[loop]);
         });
}

/// Whether the results along `loop` share an input. Along a batch they do not,
/// so there they grow no faster than the inputs.
static bool reusesInput(GenericOp head, int64_t loop) {
  SmallVector<AffineMap> maps = head.getIndexingMaps();
  return llvm::any_of(
      ArrayRef(maps).take_front(head.getInputs().size()),
      [&](AffineMap map) { return !map.isFunctionOfDim(loop); });
}

std::optional<int64_t> Nest::chooseBandLoop() const {
  GenericOp head = getHead();
  // A dynamic extent counts as the longest. Of two, the later is seldom a
  // batch.
  auto getLength = [&](int64_t loop) {
    return static_cast<uint64_t>(head.getStaticExtents()[loop]);
  };
  std::optional<int64_t> best;
  for (int64_t loop : llvm::seq<int64_t>(head.getStaticExtents().size()))
    if (reusesInput(head, loop) && canCutAll(*this, loop) &&
        (!best || getLength(loop) >= getLength(*best)))
      best = loop;
  return best;
}

/// Whether each inner result has an axis for `loop`, which a band can shorten.
static bool canShortenInner(const Nest &nest, int64_t loop) {
  for (const Nest::Member &member : nest.members)
    for (OpOperand &output : member.op.getOutputsMutable())
      if (nest.inner.contains(member.op.getTiedOpResult(&output)) &&
          !(output.get().getDefiningOp<tensor::EmptyOp>() &&
            findOwnAxis(member.op.getIndexingMaps()[output.getOperandNumber()],
                        member.loops[loop])))
        return false;
  return true;
}

/// Whether an input that all `rows` share differs along `loop`. To cut such a
/// loop reads nothing twice.
static bool movesColumns(GenericOp head, int64_t rows, int64_t loop) {
  SmallVector<AffineMap> maps = head.getIndexingMaps();
  return llvm::any_of(
      ArrayRef(maps).take_front(head.getInputs().size()), [&](AffineMap map) {
        return !map.isFunctionOfDim(rows) && map.isFunctionOfDim(loop);
      });
}

std::optional<Bands> Bands::find(GenericOp head) {
  std::optional<Nest> nest = Nest::find(head);
  std::optional<int64_t> rows = nest ? nest->chooseBandLoop() : std::nullopt;
  if (!rows || !canShortenInner(*nest, *rows))
    return std::nullopt;
  Bands bands{*nest, {}};
  for (int64_t loop : llvm::seq<int64_t>(head.getStaticExtents().size()))
    if (movesColumns(head, *rows, loop) && canCutAll(*nest, loop) &&
        canShortenInner(*nest, loop))
      bands.loops.push_back(loop);
  bands.loops.push_back(*rows);
  return bands;
}

/// A batch is cut before the rows are, since each band of rows reads the input
/// of the columns again.
SmallVector<Index> Bands::chooseHeights(ArrayRef<Index> extents, int64_t bytes,
                                        bool leavesOutKeys) const {
  GenericOp head = nest.getHead();
  Index mostRows = extents[loops.back()];
  if (leavesOutKeys)
    mostRows =
        min(mostRows, min(max(mostRows / kMaskedBands, kFewestMaskedRows),
                          kEnoughBandRows));
  SmallVector<Index> heights;
  for (auto [number, loop] : llvm::enumerate(loops)) {
    Index stepBytes = 0;
    for (Value result : head.getResults())
      stepBytes = stepBytes + getElementBytes(result);
    Index length = 1;
    for (auto [other, extent] : llvm::enumerate(extents))
      if (llvm::is_contained(head.getReducedDims(), other))
        length = length * extent;
      else if (!llvm::is_contained(ArrayRef(loops).take_front(number + 1),
                                   other))
        stepBytes =
            stepBytes *
            (static_cast<int64_t>(other) == loops.back() ? mostRows : extent);
    for (Index height : heights)
      stepBytes = stepBytes * height;
    bool isBatch = loop != loops.back();
    Index highest =
        max(bytes / max(stepBytes, 1),
            isBatch ? 1 : min(max(length, kFewestBandRows), kEnoughBandRows));
    Index bands =
        count(extents[loop], isBatch ? highest : min(highest, mostRows));
    Index height = ceilDiv(extents[loop], bands);
    Index overlap = bands * height - extents[loop];
    heights.push_back(
        select(isBatch && overlap * kMostOverlap > extents[loop], 1, height));
  }
  return heights;
}

#include "Alignment.h"

#include "Merger.h"
#include "red/Transforms/Common/Extents.h"

using namespace mlir;
using namespace mlir::red;

using Loops = SmallVector<unsigned>;

static bool isUnit(GenericOp op, unsigned loop) {
  return op.getStaticExtents()[loop] == 1;
}

static bool isReduced(GenericOp op, unsigned loop) {
  return llvm::is_contained(op.getReducedDims(), loop);
}

/// The loops of `op` that take more than one step and pass `test`.
static Loops listLoops(GenericOp op, function_ref<bool(unsigned)> test) {
  return llvm::filter_to_vector(
      llvm::to_vector(llvm::seq<unsigned>(op.getStaticExtents().size())),
      [&](unsigned loop) { return !isUnit(op, loop) && test(loop); });
}

static Loops listReduced(GenericOp op) {
  return listLoops(op, [&](unsigned loop) { return isReduced(op, loop); });
}

namespace {
/// Loops of two ops that are one and the same.
class Pairing {
public:
  Pairing(GenericOp early, GenericOp late) : early(early), late(late) {}

  /// Pairs the loops that write and read each axis of a result of `early`.
  bool addLink(OpOperand &read) {
    OpOperand *output = early.getTiedOpOperand(cast<OpResult>(read.get()));
    for (auto [extent, written, index] : llvm::zip_equal(
             cast<ShapedType>(read.get().getType()).getShape(),
             early.getIndexingMaps()[output->getOperandNumber()].getResults(),
             late.getIndexingMaps()[read.getOperandNumber()].getResults())) {
      auto writer = dyn_cast<AffineDimExpr>(written);
      auto reader = dyn_cast<AffineDimExpr>(index);
      if (extent != 1 && !(writer && reader &&
                           add(writer.getPosition(), reader.getPosition())))
        return false;
    }
    return true;
  }

  /// Pairs the remaining loops in their order. They run through the slice. A
  /// map of slices has none.
  bool addRest() {
    Loops ofEarly =
        listLoops(early, [&](unsigned loop) { return !toLate.contains(loop); });
    Loops ofLate =
        listLoops(late, [&](unsigned loop) { return !toEarly.contains(loop); });
    if (!llvm::all_of(ofEarly,
                      [&](unsigned loop) { return isReduced(early, loop); }))
      return false;
    if (ofLate.empty() && late.getForm() == Form::Map)
      return true;
    return llvm::equal(ofEarly, ofLate,
                       [&](unsigned a, unsigned b) { return add(a, b); });
  }

  /// Whether both ops reduce the same loops, in the same order.
  bool haveSameSlices() {
    return llvm::equal(listReduced(early), listReduced(late),
                       [&](unsigned a, unsigned b) {
                         return toLate.contains(a) && toLate.at(a) == b;
                       });
  }

  Alignment finish() {
    bool isEarlyModel = early.getFormInfo().reducesSlices;
    Alignment result{
        isEarlyModel ? early : late, isEarlyModel ? late : early, {}};
    const auto &toModel = isEarlyModel ? toEarly : toLate;
    Builder builder(early.getContext());
    for (unsigned loop :
         llvm::seq<unsigned>(result.other.getStaticExtents().size()))
      result.loops.push_back(toModel.contains(loop)
                                 ? builder.getAffineDimExpr(toModel.at(loop))
                                 : builder.getAffineConstantExpr(0));
    return result;
  }

private:
  bool add(unsigned ofEarly, unsigned ofLate) {
    return toLate.try_emplace(ofEarly, ofLate).first->second == ofLate &&
           toEarly.try_emplace(ofLate, ofEarly).first->second == ofEarly &&
           Extent(early.getMixedExtents()[ofEarly])
               .equalsAt(Extent(late.getMixedExtents()[ofLate]), late);
  }

  GenericOp early;
  GenericOp late;
  DenseMap<unsigned, unsigned> toLate;
  DenseMap<unsigned, unsigned> toEarly;
};

/// How the kernel would move through one operand.
struct Walk {
  Walk(GenericOp model, Operation *later, Value tensor, const Indices &indices)
      : tensor(tensor), indices(indices) {
    SmallVector<OpFoldResult> extents = model.getMixedExtents();
    for (auto [axis, index] : llvm::enumerate(indices)) {
      index.walk([&](AffineExpr part) {
        if (auto loop = dyn_cast<AffineDimExpr>(part);
            loop && !isUnit(model, loop.getPosition()))
          loops.push_back(loop.getPosition());
      });
      auto loop = dyn_cast<AffineDimExpr>(index);
      Extent extent(tensor, static_cast<int64_t>(axis));
      isWhole &=
          loop ? extent.equalsAt(Extent(extents[loop.getPosition()]), later)
               : extent == Extent(Builder(model).getIndexAttr(1));
    }
    // Reshapes give other indices, but skip nothing if the counts agree.
    auto type = cast<ShapedType>(tensor.getType());
    ArrayRef<int64_t> space = model.getStaticExtents();
    isWhole |= type.hasStaticShape() && ShapedType::isStaticShape(space) &&
               type.getNumElements() == ShapedType::getNumElements(space);
  }

  /// Its loops from the first to the last that is one of `some`.
  ArrayRef<unsigned> getLoopsAround(const Loops &some) const {
    auto isSought = [&](unsigned loop) {
      return llvm::is_contained(some, loop);
    };
    ArrayRef<unsigned> around = ArrayRef(loops).drop_until(isSought);
    while (!around.empty() && !isSought(around.back()))
      around = around.drop_back();
    return around;
  }

  Value tensor;
  Indices indices;
  /// Those that move it, the slowest in memory first.
  Loops loops;
  /// Whether it skips no element.
  bool isWhole = true;
};
} // namespace

std::optional<Alignment> red::align(GenericOp early, GenericOp late) {
  Pairing pairing(early, late);
  for (OpOperand &read : getReadOperands(late))
    if (read.get().getDefiningOp() == early && !pairing.addLink(read))
      return std::nullopt;
  bool bothReduce =
      early.getFormInfo().reducesSlices && late.getFormInfo().reducesSlices;
  if (!pairing.addRest() || (bothReduce && !pairing.haveSameSlices()))
    return std::nullopt;
  Alignment alignment = pairing.finish();
  if (listReduced(alignment.model).empty())
    return std::nullopt;
  return alignment;
}

bool red::shareWalk(const Alignment &alignment) {
  GenericOp model = alignment.model;
  GenericOp later =
      model->isBeforeInBlock(alignment.other) ? alignment.other : model;
  SmallVector<Walk> walks;
  bool findsPosition = false;
  for (GenericOp op : {model, alignment.other}) {
    for (auto [tensor, map] :
         llvm::zip_equal(op.getShapedOperands(), op.getIndexingMaps()))
      walks.emplace_back(
          model, later, tensor,
          llvm::map_to_vector(map.getResults(), [&](AffineExpr index) {
            return op == model
                       ? index
                       : index.replaceDimsAndSymbols(alignment.loops, {});
          }));
    findsPosition |=
        llvm::any_of(op.getCombiners(), [](CombinerOpInterface each) {
          return each.findsPosition();
        });
  }

  const Walk &first = walks.front();
  size_t rank = listLoops(model, [](unsigned) { return true; }).size();
  Loops reduced = listReduced(model);
  if (first.loops.size() < rank)
    return false;
  // The order of a plain row depends on nothing but its length.
  bool isPlainRow =
      reduced.size() == 1 && first.loops.back() == reduced.front();
  // Positions would keep apart the axes that are not in their logical order.
  if (findsPosition && reduced.size() > 1 && !llvm::is_sorted(first.loops))
    return false;
  // A map at the end adds no term, and can have groups of its own.
  bool endsInMap = later.getForm() == Form::Map;
  return llvm::all_of(walks, [&](const Walk &walk) {
    if (walk.loops.size() < rank) {
      ArrayRef<unsigned> around = walk.getLoopsAround(reduced);
      return endsInMap || reduced.size() == 1 || around.empty() ||
             around == first.getLoopsAround(reduced);
    }
    if (isPlainRow)
      return walk.loops.back() == reduced.front();
    return (walk.tensor == first.tensor && walk.indices == first.indices) ||
           (walk.loops == first.loops && walk.isWhole && first.isWhole);
  });
}

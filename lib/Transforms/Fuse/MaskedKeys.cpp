// No spelling of a softmax is matched here. The bodies are run on a slice of
// one key that is shown and one that is hidden, to see whether that one counts.

#include "MaskedKeys.h"

#include "Merger.h"
#include "red/Support/Evaluator.h"
#include "red/Support/Lanes.h"
#include "red/Transforms/Common/Draft.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::red;

/// With fewer keys, the search and the kernels for any number of keys would
/// cost more than they save.
static constexpr int64_t kFewestKeys = 512;
/// What the guard demands of the magnitude of each input.
static constexpr double kLargestInput = 0x1p16;
/// What must follow from that for each score. A mask *shows* a key if it
/// subtracts no more than this.
static constexpr double kLargestScore = 0x1p80;
/// A mask *hides* a key if it adds this or less, as -inf and the lowest finite
/// float are.
static constexpr double kHiding = -0x1p100;

static std::optional<double> toNumber(Attribute constant) {
  auto number = dyn_cast_if_present<FloatAttr>(constant);
  return number ? std::optional(number.getValueAsDouble()) : std::nullopt;
}

/// The operand of a `red.generic` that `value` is an element of, or null.
static Value findOperand(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto op = argument ? dyn_cast<GenericOp>(argument.getOwner()->getParentOp())
                     : nullptr;
  if (!op)
    return nullptr;
  size_t reads = getReadOperands(op).size();
  size_t number = argument.getArgNumber();
  return number < reads ? op->getOperand(number)
                        : op.getScalars()[number - reads];
}

/// Whether `test` holds for an argument from which `value` is computed.
static bool needs(Value value, function_ref<bool(Value)> test) {
  SetVector<Value> needed;
  needed.insert(value);
  for (size_t next = 0; next < needed.size(); ++next)
    if (Operation *op = needed[next].getDefiningOp())
      needed.insert_range(op->getOperands());
    else if (test(needed[next]))
      return true;
  return false;
}

/// The one reduced loop of `op` that has several steps, or -1.
static int64_t findLongReduction(GenericOp op) {
  auto loops = llvm::filter_to_vector(op.getReducedDims(), [&](int64_t loop) {
    return op.getStaticExtents()[loop] != 1;
  });
  return loops.size() == 1 ? loops.front() : -1;
}

/// How many terms a combiner may take. A dynamic extent counts as 2^31.
static double countMostTerms(Operation *combiner) {
  auto op = cast<GenericOp>(combiner->getParentOp());
  double terms = 1;
  for (int64_t loop : op.getReducedDims()) {
    int64_t extent = op.getStaticExtents()[loop];
    terms *=
        ShapedType::isDynamic(extent) ? 0x1p31 : static_cast<double>(extent);
  }
  return terms;
}

namespace mlir::red {
class MaskFinder {
public:
  explicit MaskFinder(const Nest &nest)
      : nest(nest), head(nest.members[0].op), softmax(nest.members[1].op),
        product(nest.members[2].op) {}

  std::optional<MaskedKeys> find() {
    if (!findKeyLoops())
      return std::nullopt;
    for (const Nest::Member &member : llvm::drop_end(nest.members))
      for (Operation &op : *member.op.getBody())
        if (readMask(member, &op) && boundsScores() && ignoresHidden() &&
            addsNothingForZero())
          return found;
    return std::nullopt;
  }

private:
  bool findKeyLoops() {
    auto columns =
        llvm::filter_to_vector(nest.members[0].loops, [&](int64_t loop) {
          return loop >= 0 && !nest.isKeptByAll(loop);
        });
    if (columns.size() != 1)
      return false;
    found.keyLoops = {columns.front(), findLongReduction(softmax),
                      findLongReduction(product)};
    int64_t keys = head.getStaticExtents()[columns.front()];
    return !llvm::is_contained(found.keyLoops, -1) &&
           nest.members[2].loops[columns.front()] < 0 &&
           (ShapedType::isDynamic(keys) || keys >= kFewestKeys);
  }

  /// Whether `value` depends on the scores, which are the products of queries
  /// and keys that the head sums.
  bool isOfScores(Value value) {
    Block *body = value.getParentBlock();
    return needs(value, [&](Value argument) {
      return body == head.getBody()
                 ? cast<BlockArgument>(argument).getArgNumber() <
                       head.getInputs().size()
                 : findOperand(argument) == head.getResult(0);
    });
  }

  /// The operand of `op` that is a score, if `op` applies the mask to that.
  Value findMaskedScore(Operation *op) {
    if (isa<arith::AddFOp>(op) && op->getOperand(0) != op->getOperand(1) &&
        llvm::is_contained(op->getOperands(), found.mask))
      return op->getOperand(op->getOperand(0) == found.mask);
    auto choice = dyn_cast<arith::SelectOp>(op);
    if (!choice || choice.getCondition() != found.mask)
      return nullptr;
    Value other = op->getOperand(found.showsIf ? 2 : 1);
    return toNumber(getConstant(other)).value_or(0) <= kHiding
               ? op->getOperand(found.showsIf ? 1 : 2)
               : nullptr;
  }

  /// Takes `op` for one that applies a mask, and finds all that apply the same.
  bool readMask(const Nest::Member &member, Operation *op) {
    if (!isa<arith::AddFOp, arith::SelectOp>(op) ||
        !isa<Float32Type, Float64Type>(op->getResult(0).getType()))
      return false;
    found.owner = member;
    found.showsIf = isOfScores(op->getOperand(1));
    found.mask = op->getOperand(isa<arith::AddFOp>(op) && !found.showsIf);
    found.guarded.clear();
    AffineExpr key = getAffineDimExpr(found.keyLoops[member.op == softmax],
                                      op->getContext());
    auto followsKeys = [&](Value argument) {
      unsigned number = cast<BlockArgument>(argument).getArgNumber();
      return number < getReadOperands(member.op).size() &&
             llvm::is_contained(
                 member.op.getIndexingMaps()[number].getResults(), key);
    };
    applications.clear();
    for (Operation &each : *op->getBlock())
      if (findMaskedScore(&each))
        applications.push_back(&each);
    return !applications.empty() && !isOfScores(found.mask) &&
           needs(found.mask, followsKeys) &&
           !needs(found.mask, [](Value argument) {
             return isGathered(cast<BlockArgument>(argument)) ||
                    PositionOp::takes(argument);
           });
  }

  static Attribute getConstant(Value value) {
    return Evaluator(getScalar).evaluate(value);
  }
  /// The constant that the op passes for a scalar `argument`, or null.
  static Attribute getScalar(Value argument) {
    Value operand = findOperand(argument);
    return operand && !isa<ShapedType>(operand.getType())
               ? Evaluator().evaluate(operand)
               : nullptr;
  }

  /// The largest magnitude of `value`, if the guard holds of the inputs that
  /// this adds to it. Infinite unless it is plain arithmetic on those.
  double bound(Value value) {
    if (std::optional<double> number = toNumber(getConstant(value)))
      return std::isnan(*number) ? HUGE_VAL : std::abs(*number);
    Value operand = findOperand(value);
    if (operand == head.getResult(0))
      return bound(head.getBody()->back().getOperand(0));
    if (operand == softmax.getResult(0))
      return kLargestInput;
    if (operand && !isa<ShapedType>(operand.getType()))
      return bound(operand);
    if (operand && value.getType().isFloat() &&
        !isGathered(cast<BlockArgument>(value))) {
      found.guarded.insert(operand);
      return kLargestInput;
    }
    Operation *op = value.getDefiningOp();
    if (!op || !isa<Float32Type, Float64Type>(value.getType()))
      return HUGE_VAL;
    if (isa<arith::ExtFOp, arith::TruncFOp, arith::NegFOp>(op))
      return bound(op->getOperand(0));
    double size = HUGE_VAL;
    if (isa<arith::AddFOp, arith::SubFOp>(op))
      size = bound(op->getOperand(0)) + bound(op->getOperand(1));
    else if (isa<arith::MulFOp>(op))
      size = bound(op->getOperand(0)) * bound(op->getOperand(1));
    else if (isa<arith::DivFOp>(op))
      size = bound(op->getOperand(0)) /
             std::abs(toNumber(getConstant(op->getOperand(1))).value_or(0));
    else if (isKind(op, Kind::Sum))
      size = bound(op->getOperand(0)) * countMostTerms(op);
    return size <= kLargestScore ? size : HUGE_VAL;
  }

  static bool isKind(Operation *op, Kind kind) {
    auto combine = dyn_cast<CombineOp>(op);
    return combine && combine.getCombiner().getKind() == kind;
  }

  bool boundsScores() {
    return llvm::all_of(applications, [&](Operation *op) {
      return bound(findMaskedScore(op)) <= kLargestScore;
    });
  }

  bool ignoresHidden() {
    for (double shown : {-2 * kLargestScore, 0.0, 2 * kLargestScore})
      for (double hidden : {kHiding / 2, -HUGE_VAL})
        if (!ignoresHidden(shown, hidden))
          return false;
    return true;
  }

  /// Whether the softmax of two masked scores gives the `hidden` one a weight
  /// of 0, and reduces to what the `shown` one would give alone.
  bool ignoresHidden(double shown, double hidden) {
    Evaluator *ofShown = nullptr;
    Evaluator *ofHidden = nullptr;
    auto assume = [&](Evaluator *&own, double score) {
      return [&, score](Value value) -> Attribute {
        Operation *op = value.getDefiningOp();
        if (llvm::is_contained(applications, op))
          return FloatAttr::get(value.getType(), score);
        // Each result of the slice is that of the shown key alone.
        if (op && isa<CombineOp>(op) && op->getParentOp() == softmax)
          return ofShown->evaluate(op->getOperand(0));
        if (findOperand(value) == head.getResult(0))
          return own->evaluate(head.getBody()->back().getOperand(0));
        return getScalar(value);
      };
    };
    auto assumeShown = assume(ofShown, shown);
    auto assumeHidden = assume(ofHidden, hidden);
    Evaluator first(assumeShown);
    Evaluator second(assumeHidden);
    ofShown = &first;
    ofHidden = &second;

    auto isNeutral = [&](Operation *combiner) {
      Attribute total = first.evaluate(combiner->getOperand(0));
      Attribute term = second.evaluate(combiner->getOperand(0));
      if (!total || !term)
        return false;
      if (isKind(combiner, Kind::Max))
        return toNumber(term) < toNumber(total);
      if (isKind(combiner, Kind::Sum))
        return matchPattern(term, m_PosZeroFloat());
      return isKind(combiner, Kind::BitAnd) && matchPattern(total, m_Zero());
    };
    return llvm::all_of(softmax.getCombiners(), isNeutral) &&
           toNumber(second.evaluate(softmax.getBody()->back().getOperand(0))) ==
               0.0;
  }

  /// A weight of 0 may give a term of +0, which would change a sum of -0. That
  /// is lost anyway if the sum is added to a start value of +0.
  bool addsNothingForZero() {
    Operation *sum = product.getCombiners().front();
    auto assume = [&](Value value) -> Attribute {
      Value operand = findOperand(value);
      if (!operand || !isa<ShapedType>(operand.getType()) ||
          !value.getType().isFloat())
        return getScalar(value);
      return FloatAttr::get(value.getType(), operand != softmax.getResult(0));
    };
    auto addsZero = [](Operation *user) {
      return isa<arith::AddFOp>(user) &&
             matchPattern(user->getOperand(0), m_PosZeroFloat());
    };
    Operation *term = sum->getOperand(0).getDefiningOp();
    auto isZero = [&](Value factor) {
      return toNumber(Evaluator(assume).evaluate(factor)) == 0.0 &&
             !needs(factor, [&](Value argument) {
               return findOperand(argument) != softmax.getResult(0);
             });
    };
    return product.getCombiners().size() == 1 && isKind(sum, Kind::Sum) &&
           llvm::all_of(sum->getUsers(), addsZero) &&
           isa_and_present<arith::MulFOp>(term) &&
           llvm::any_of(term->getOperands(), isZero) &&
           bound(term->getResult(0)) <= kLargestScore;
  }

  const Nest &nest;
  GenericOp head;
  GenericOp softmax;
  GenericOp product;
  MaskedKeys found;
  /// The ops that apply the mask.
  SmallVector<Operation *> applications;
};
} // namespace mlir::red

std::optional<MaskedKeys> MaskedKeys::find(const Nest &nest) {
  auto hasForm = [](const Nest::Member &member, Form form) {
    return member.op.getForm() == form && member.op.getNumResults() == 1;
  };
  std::array forms{Form::Contraction, Form::Staged, Form::Contraction};
  if (!llvm::equal(nest.members, forms, hasForm) || nest.inner.size() != 2)
    return std::nullopt;
  return MaskFinder(nest).find();
}

/// Reduces all of `tensor`, after `prepare` has made a term of each element.
static Lanes reduceWhole(ImplicitLocOpBuilder &builder, Value tensor, Kind kind,
                         function_ref<Lanes(Lanes)> prepare) {
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(builder, builder.getLoc(), tensor);
  IRRewriter rewriter(builder.getContext());
  // A draft goes before an op.
  Operation *place = Index(0).get(builder).getDefiningOp();
  Draft draft(rewriter, place, Form::Reduction, extents,
              llvm::to_vector(llvm::seq<int64_t>(extents.size())));
  Indices whole(builder.getMultiDimIdentityMap(extents.size()).getResults());
  Lanes term = prepare({draft.getBuilder(), draft.read(tensor, whole, false)});
  draft.write(draft.combine(term, kind, term.getType()).front(),
              tensor::EmptyOp::create(rewriter, builder.getLoc(),
                                      ArrayRef<int64_t>(), term.getType()),
              {});
  return {builder, tensor::ExtractOp::create(
                       builder, draft.build().getResult(0), ValueRange())};
}

void MaskedKeys::emitSearch(Operation *place) {
  ImplicitLocOpBuilder outside(place->getLoc(), place);
  Lanes holds = Lanes::number(outside, outside.getI1Type(), 1, 1);
  for (Value tensor : guarded)
    holds = holds & reduceWhole(outside, tensor, Kind::All, [](Lanes x) {
              if (x.getBits() < 32)
                x = convertFloat(x, x.getBuilder().getF32Type());
              return x.apply<math::AbsFOp>() <= x.like(kLargestInput);
            });
  isSafe = holds;

  // The search takes just one step along a loop that the mask does not follow.
  GenericOp op = owner.op;
  auto keyLoop = keyLoops[op.getForm() == Form::Staged];
  SmallVector<OpFoldResult> extents = op.getMixedExtents();
  SmallVector<AffineMap> maps = op.getIndexingMaps();
  SmallVector<BlockArgument> arguments;
  needs(mask, [&](Value argument) {
    arguments.push_back(cast<BlockArgument>(argument));
    return false;
  });
  size_t reads = getReadOperands(op).size();
  for (size_t loop : llvm::seq(extents.size()))
    if (llvm::none_of(arguments, [&](BlockArgument each) {
          return each.getArgNumber() < reads &&
                 maps[each.getArgNumber()].isFunctionOfDim(loop);
        }))
      extents[loop] = min(Index(&outside, extents[loop]), 1).getFolded(outside);

  IRRewriter rewriter(op.getContext());
  Draft draft(rewriter, place, Form::Reduction, extents, keyLoop);
  ImplicitLocOpBuilder &builder = draft.getBuilder();
  IRMapping known;
  for (BlockArgument each : arguments)
    known.map(each, each.getArgNumber() < reads
                        ? draft.read(findOperand(each),
                                     draft.getIndices(op, each.getArgNumber()),
                                     /*isLate=*/false)
                        : draft.capture(findOperand(each)));
  for (Operation &inner : *op.getBody())
    if (inner.hasTrait<OpTrait::ConstantLike>())
      builder.clone(inner, known);
  Lanes own(builder, draft.import(mask, op.getBody(), known));
  Lanes shows = own.isFloat() ? own.like(-kLargestScore) <= own
                : showsIf     ? own
                              : ~own;
  Lanes hides = own.isFloat() ? own <= own.like(kHiding) : ~shows;
  Lanes position(builder, draft.readPosition(keyLoop));
  Lanes end = select(hides, position.like(0), position + position.like(1));
  // In a row that shows no key, the hidden ones may share the weight.
  Lanes showsAny(builder, draft.combine(shows, Kind::Any, shows.getType())[0]);
  end = select(showsAny,
               {builder, draft.combine(end, Kind::Max, end.getType())[0]},
               end.like(APInt::getSignedMaxValue(63).zext(64)));
  extents[keyLoop] = outside.getIndexAttr(1);
  Indices whole(outside.getMultiDimIdentityMap(extents.size()).getResults());
  whole[keyLoop] = outside.getAffineConstantExpr(0);
  draft.write(end, tensor::EmptyOp::create(outside, extents, end.getType()),
              whole);
  ends = draft.build().getResult(0);
}

Index MaskedKeys::countNeeded(ImplicitLocOpBuilder &builder,
                              const DenseMap<int64_t, Span> &spans) const {
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(builder, builder.getLoc(), ends);
  SmallVector<OpFoldResult> offsets(sizes.size(), builder.getIndexAttr(0));
  for (auto [ofHead, loop] : llvm::enumerate(owner.loops))
    if (auto span = spans.find(static_cast<int64_t>(ofHead));
        span != spans.end()) {
      // Along a loop that the mask does not follow, there is one end for all.
      Index extent(&builder, sizes[loop]);
      offsets[loop] =
          select(extent > 1, span->second.begin, 0).getFolded(builder);
      sizes[loop] = min(extent, span->second.size).getFolded(builder);
    }
  Value band = tensor::ExtractSliceOp::create(
      builder, ends, offsets, sizes,
      SmallVector<OpFoldResult>(sizes.size(), builder.getIndexAttr(1)));
  // The maximum of no rows is negative.
  Lanes last = reduceWhole(builder, band, Kind::Max, [](Lanes x) { return x; });
  Index keys(&builder,
             owner.op.getMixedExtents()[keyLoops[owner.op.isStaged()]]);
  Index needed(&builder, builder.createOrFold<arith::IndexCastOp>(
                             builder.getIndexType(), last));
  return select({builder, isSafe}, min(max(needed, 0), keys), keys);
}

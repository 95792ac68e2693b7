// Verifiers and interfaces of the internal ops.

#include "red/Dialect/RedOps.h"

#include "LayoutSyntax.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "red/Dialect/Stages.h"

using namespace mlir;
using namespace mlir::red;

#include "red/Dialect/RedInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "red/Dialect/RedOps.cpp.inc"

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

Type red::getTypeInBody(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex() ? getCombinerType(type) : type;
}

static SmallVector<Type> getTypesInBody(ValueRange operands) {
  return llvm::map_to_vector(operands.getTypes(), getTypeInBody);
}

bool red::isLaneWise(Operation *op) {
  auto isScalar = [](Type type) { return type.isIntOrFloat(); };
  return (op->hasTrait<OpTrait::ConstantLike>() ||
          OpTrait::hasElementwiseMappableTraits(op)) &&
         isMemoryEffectFree(op) && llvm::all_of(op->getResultTypes(), isScalar);
}

bool red::dividesIntegers(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
             arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op);
}

bool red::takesWholeSlice(Operation *op) {
  return isa<CombinerOpInterface, RankOp, OrderOp>(op);
}

SmallVector<Value> red::getTerms(Block &body) {
  SmallVector<Value> terms;
  for (Operation &inner : body)
    if (takesWholeSlice(&inner))
      llvm::append_range(terms, inner.getOperands());
  return terms;
}

WindowAttr red::findWindow(Form form, Block &body) {
  if (!describe(form).layout.hasWindows)
    return nullptr;
  for (Operation &inner : body)
    if (takesWholeSlice(&inner))
      return inner.getAttrOfType<WindowAttr>(kWindowAttrName);
  return nullptr;
}

/// Checks that no value mixes those of a point with those of a slice.
template <typename Op> static LogicalResult verifyOneStage(Op op) {
  Stages stages(op);
  for (Operation &inner : *op.getBody())
    if (takesWholeSlice(&inner) && stages.getStageOfTerms(&inner) != 0)
      return inner.emitOpError("expected a term made of the inputs, found one "
                               "that needs a result or a late input");
  if (stages.writesAnyPoints())
    return op.getBody()->back().emitOpError(
        "expected values of a whole slice, found an input "
        "that no red.combine has reduced");
  return success();
}

static LogicalResult verifyScanned(CombinerOpInterface combiner) {
  auto combine = dyn_cast<CombineOp>(*combiner);
  if (!combine || (combine.getCombiner().getInfo().canScan() &&
                   !combine.getCombiner().getPartial()))
    return success();
  return combine.emitOpError("expected the result of ")
         << spellKinds(std::mem_fn(&KindInfo::canScan)) << " in a scan, found "
         << combine.getCombiner();
}

static LogicalResult verifyWindowed(CombinerOpInterface combiner,
                                    WindowAttr window) {
  auto isConstantOf = [](Attribute constant, Type term) {
    return isa<IntegerAttr, FloatAttr>(constant) &&
           cast<TypedAttr>(constant).getType() == term;
  };
  if (window.getFill() &&
      !llvm::equal(window.getFill(), combiner->getOperandTypes(), isConstantOf))
    return combiner.emitOpError("expected a `fill` with constants of ")
           << combiner->getOperandTypes() << ", found " << window.getFill();
  auto combine = dyn_cast<CombineOp>(*combiner);
  if (combine &&
      (combine.getCombiner().getPartial() ||
       combine.getCombiner().getInfo().finish == Finish::AppendCount))
    return combine.emitOpError("expected a plain result in a window, found ")
           << combine.getCombiner();
  return success();
}

template <typename Op> static LogicalResult verifyFirstStage(Op op) {
  Stages stages(op);
  if (llvm::any_of(op.getCombiners(), [&](Operation *combiner) {
        return stages.getStageOfTerms(combiner) == 0;
      }))
    return success();
  return op.emitOpError(
      "expected a staged op to start with a reduction of its inputs");
}

template <typename Op> static LogicalResult verifySelection(Op op) {
  Block *body = op.getBody();
  if (llvm::count_if(llvm::make_pointer_range(*body), takesWholeSlice) != 1 ||
      body->getOps<OrderOp>().empty())
    return op.emitOpError(
               "expected one red.order and no combiner in the form `")
           << stringifyForm(op.getForm()) << "`";
  if (WindowAttr window = op.getWindow();
      op.getForm() == Form::WindowSelect && (!window || window.getFill()))
    return op.emitOpError("expected a red.order with the attribute "
                          "`red.window`, which has no `fill`");
  DenseSet<Value> picked;
  auto isPicked = [&](Value value) { return picked.contains(value); };
  for (Operation &inner : *body) {
    bool needsPick = llvm::any_of(inner.getOperands(), isPicked);
    auto pick = dyn_cast<PickOp>(inner);
    if (pick && needsPick)
      return pick.emitOpError("expected a rank that needs no other pick");
    if (pick && !pick.getRank() &&
        (op.getWindow() || !llvm::hasSingleElement(body->getOps<PickOp>())))
      return pick.emitOpError(
          "expected a rank, which only the one pick of a sort may lack");
    if (pick || needsPick)
      picked.insert_range(inner.getResults());
  }
  return verifyOneStage(op);
}

/// Checks that the body is what the op's form says.
template <typename Op> static LogicalResult verifyForm(Op op) {
  size_t combiners = op.getCombiners().size();
  size_t ranks = llvm::range_size(op.getBody()->template getOps<RankOp>());
  auto expect = [&](bool holds, StringRef what) -> LogicalResult {
    if (holds)
      return success();
    return op.emitOpError("expected ")
           << what << " in the form `" << stringifyForm(op.getForm())
           << "`, found " << op.getInputs().size() << " inputs, " << combiners
           << " combiners and " << ranks << " of red.rank";
  };
  if (!op.selects() && !op.getBody()->template getOps<OrderOp>().empty())
    return expect(false, "no red.order");
  auto expectCombiners = [&]() -> LogicalResult {
    for (CombinerOpInterface combiner : op.getCombiners())
      if (!combiner.isCommutative())
        return combiner.emitOpError(
                   "is not commutative: expected the form `in_order`, found `")
               << stringifyForm(op.getForm()) << "`";
    return expect(combiners > 0 && ranks == 0, "a combiner and no red.rank");
  };
  switch (op.getForm()) {
  case Form::Reduction:
    return failure(failed(expectCombiners()) || failed(verifyOneStage(op)));
  case Form::Contraction:
    // Its kernels copy the elements of the inputs into panels.
    if (llvm::any_of(
            op.getBody()->getArguments().take_front(op.getInputs().size()),
            isGathered))
      return op.emitOpError("expected a contraction to gather only from late "
                            "inputs, found a red.gather from an input");
    return failure(failed(expectCombiners()) || failed(verifyOneStage(op)));
  case Form::Staged:
    return failure(failed(expectCombiners()) || failed(verifyFirstStage(op)));
  case Form::InOrder:
    return failure(
        failed(expect(combiners == 1 && ranks == 0 &&
                          isa<CombineWithOp>(*op.getCombiners().front()),
                      "one red.combine_with and no other")) ||
        failed(verifyOneStage(op)));
  case Form::Scan:
    return failure(failed(expect(combiners == 1 && ranks == 0 &&
                                     op.getLateInputs().empty(),
                                 "one combiner and no late input")) ||
                   failed(verifyScanned(op.getCombiners().front())));
  case Form::Window:
    return failure(
        failed(expect(combiners == 1 && ranks == 0 && op.getWindow(),
                      "one combiner with the attribute `red.window`")) ||
        failed(verifyWindowed(op.getCombiners().front(), op.getWindow())) ||
        failed(verifyOneStage(op)));
  case Form::Grouped:
    return failure(failed(expect(combiners == 1 && ranks == 0 &&
                                     isa<CombineOp>(*op.getCombiners().front()),
                                 "one red.combine and no other")) ||
                   failed(verifyOneStage(op)));
  case Form::Select:
  case Form::WindowSelect:
    return verifySelection(op);
  case Form::Map:
    return failure(
        failed(expect(op.getInputs().empty() && combiners + ranks == 0,
                      "only late inputs and elementwise ops")) ||
        failed(verifyOneStage(op)));
  case Form::Sort:
    return failure(failed(expect(ranks == 1 && combiners == 0,
                                 "one red.rank and no combiner")) ||
                   failed(verifyOneStage(op)));
  }
  llvm_unreachable("every form has its checks");
}

template <typename Op> static LogicalResult verifyBody(Op op) {
  Block &body = *op.getBody();
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield)
    return op.emitOpError("expected a body that ends in red.yield, found '")
           << body.back().getName() << "'";
  SmallVector<Type> arguments = getTypesInBody(op.getInputs());
  llvm::append_range(arguments, getTypesInBody(op.getLateInputs()));
  llvm::append_range(arguments, op.getScalars().getTypes());
  Builder builder(op.getContext());
  Type expected =
      builder.getFunctionType(arguments, getTypesInBody(op.getOutputs()));
  Type found =
      builder.getFunctionType(body.getArgumentTypes(), yield.getOperandTypes());
  if (found != expected)
    return op.emitOpError("expected a body of type ")
           << expected << ", found " << found;
  for (Operation &inner : body.without_terminator())
    if (!takesWholeSlice(&inner) && !isa<PositionOp, GatherOp, PickOp>(inner) &&
        !isLaneWise(&inner))
      return inner.emitOpError("cannot be in a reduction: expected an "
                               "elementwise op on scalars");
  return verifyForm(op);
}

template <typename Op>
static LogicalResult verifyOperands(Op op, OperandRange operands) {
  if ((op.getForm() != Form::Map && op.getInputs().empty()) ||
      op.getOutputs().empty())
    return op.emitOpError("expected at least one input and one output");
  SmallVector<Type> types = getTypesInBody(operands);
  llvm::append_range(types, op.getScalars().getTypes());
  for (Type type : types)
    if (!isSupportedElementType(type))
      return op.emitOpError("expected a supported element type, found ")
             << type;
  return success();
}

template <typename Op> static OperandRange getLeadingOperands(Op op) {
  return op->getOperands().take_front(op.getInputs().size() +
                                      op.getLateInputs().size() +
                                      op.getOutputs().size());
}

template <typename Op> static void addEffects(Op op, Effects &effects) {
  unsigned firstOutput = op.getInputs().size() + op.getLateInputs().size();
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (operand.getOperandNumber() < firstOutput)
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

//===----------------------------------------------------------------------===//
// GenericOp
//===----------------------------------------------------------------------===//

OperandRange GenericOp::getShapedOperands() {
  return getLeadingOperands(*this);
}

SmallVector<AffineMap> GenericOp::getIndexingMaps() {
  return llvm::to_vector(getMaps().getAsValueRange<AffineMapAttr>());
}

SmallVector<OpFoldResult> GenericOp::getMixedExtents() {
  return getMixedValues(getStaticExtents(), getDynamicExtents(), getContext());
}

/// The verifier of AffineMap already keeps dimensions from multiplying.
bool red::isLinear(AffineMap map) {
  bool linear = true;
  for (AffineExpr result : map.getResults())
    result.walk([&](AffineExpr part) {
      linear &= !isa<AffineBinaryOpExpr>(part) ||
                part.getKind() == AffineExprKind::Add ||
                part.getKind() == AffineExprKind::Mul;
    });
  return linear;
}

static LogicalResult verifyMap(GenericOp op, unsigned operand, AffineMap map) {
  auto type = cast<ShapedType>(op->getOperand(operand).getType());
  if (map.getNumDims() != op.getStaticExtents().size() ||
      map.getNumSymbols() != op.getSymbols().size() ||
      map.getNumResults() != type.getRank() || !isLinear(map))
    return op.emitOpError("expected a linear map from ")
           << op.getStaticExtents().size() << " dimensions and "
           << op.getSymbols().size() << " symbols to " << type << ", found "
           << AffineMapAttr::get(map);
  size_t firstOutput = op.getInputs().size() + op.getLateInputs().size();
  if (op.getFormInfo().layout.writesPoints && operand >= firstOutput)
    return success();
  for (int64_t dim : op.getReducedDims())
    if (operand >= op.getInputs().size() && map.isFunctionOfDim(dim))
      return op.emitOpError(
                 "expected only inputs to use the reduced dimension ")
             << dim << ", found it in the map of operand " << operand;
  return success();
}

LogicalResult GenericOp::verify() {
  if (failed(verifyOperands(*this, getShapedOperands())) ||
      failed(verifyListOfOperandsOrIntegers(
          *this, "extent", getStaticExtents().size(), getStaticExtents(),
          getDynamicExtents())))
    return failure();
  if (!hasPureTensorSemantics() && !hasPureBufferSemantics())
    return emitOpError("expected all tensors or all memrefs, found both");
  for (int64_t extent : getStaticExtents())
    if (extent < 0 && ShapedType::isStatic(extent))
      return emitOpError("expected no negative extent, found ") << extent;
  int64_t previous = -1;
  for (int64_t dim : getReducedDims()) {
    if (dim <= previous ||
        dim >= static_cast<int64_t>(getStaticExtents().size()))
      return emitOpError("expected ascending reduced dimensions below ")
             << getStaticExtents().size() << ", found " << dim;
    previous = dim;
  }
  if (getMaps().size() != getShapedOperands().size())
    return emitOpError("expected ")
           << getShapedOperands().size() << " maps, found " << getMaps().size();
  for (auto [operand, map] : llvm::enumerate(getIndexingMaps()))
    if (failed(verifyMap(*this, operand, map)))
      return failure();
  return success();
}

/// Whether each reduced loop of `op` follows a loop that can count its windows.
static bool hasLoopsOfWindows(GenericOp op) {
  ArrayRef<int64_t> reduced = op.getReducedDims();
  SmallVector<AffineMap> maps = op.getIndexingMaps();
  maps.truncate(op.getInputs().size());
  return reduced.size() == op.getWindow().getAxes().size() &&
         llvm::all_of(reduced, [&](int64_t dim) {
           return dim > 0 && !llvm::is_contained(reduced, dim - 1) &&
                  llvm::none_of(maps, [&](AffineMap map) {
                    return map.isFunctionOfDim(dim - 1);
                  });
         });
}

LogicalResult GenericOp::verifyRegions() {
  if (failed(verifyBody(*this)))
    return failure();
  ArrayRef<int64_t> reduced = getReducedDims();
  if (getForm() == Form::Map && !reduced.empty())
    return emitOpError("expected no reduced dimension in a map, found ")
           << reduced.size();
  if (isScan() && reduced.size() != 1)
    return emitOpError("expected one reduced dimension in a scan, found ")
           << reduced.size();
  if (getWindow() && !hasLoopsOfWindows(*this))
    return emitOpError("expected a reduced dimension for each axis of the "
                       "window, after a kept one that no input uses");
  auto last = static_cast<int64_t>(getStaticExtents().size()) - 1;
  if (getForm() == Form::Select) {
    if (last < 0 || llvm::is_contained(reduced, last))
      return emitOpError("expected a selection to end in a kept dimension");
  } else if (getFormInfo().layout.countsResults &&
             (reduced.size() != 1 || reduced[0] == last)) {
    return emitOpError("expected ")
           << (isGrouped() ? "a grouped op" : "a sort")
           << " to have one reduced dimension, which is not the last";
  }
  return success();
}

void GenericOp::getEffects(Effects &effects) { addEffects(*this, effects); }

LogicalResult
GenericOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  for (Value output : getOutputs().take_front(getNumResults()))
    reifiedReturnShapes.push_back(
        tensor::getMixedSizes(builder, getLoc(), output));
  return success();
}

//===----------------------------------------------------------------------===//
// StridedOp
//===----------------------------------------------------------------------===//

OperandRange StridedOp::getBuffers() { return getLeadingOperands(*this); }

LogicalResult StridedOp::verify() {
  if (failed(verifyOperands(*this, getBuffers())))
    return failure();
  for (Value buffer : getBuffers()) {
    auto type = cast<MemRefType>(buffer.getType());
    if (!type.isLastDimUnitStride() || type.getMemorySpace())
      return emitOpError("expected a buffer of stride 1 in the default memory "
                         "space, found ")
             << type;
  }
  if (getOffsets().size() != getBuffers().size())
    return emitOpError("expected ")
           << getBuffers().size() << " offsets, found " << getOffsets().size();

  size_t dynamicEntries = llvm::count(getOffsets(), ShapedType::kDynamic);
  auto areGroups = [&](ArrayAttr groups, size_t entries) {
    return !groups.empty() && llvm::all_of(groups, [&](Attribute attr) {
      ArrayRef<int64_t> group = cast<DenseI64ArrayAttr>(attr);
      dynamicEntries += llvm::count(group, ShapedType::kDynamic);
      return group.size() == entries &&
             (group.front() >= 0 || ShapedType::isDynamic(group.front()));
    });
  };
  bool writesPoints = getFormInfo().layout.writesPoints;
  size_t numMoving =
      getInputs().size() + (writesPoints ? getOutputs().size() : 0);
  if (!areGroups(getKept(), 1 + getBuffers().size()) ||
      !areGroups(getReduced(), 2 + numMoving))
    return emitOpError("expected kept groups with ")
           << getBuffers().size() << " strides and reduced groups with "
           << numMoving << ", at least one of each, and no negative extent";
  if (getPoints() &&
      (!isStaged() || !areGroups(*getPoints(), 1 + getBuffers().size())))
    return emitOpError(
        "expected `points` only in a staged op, and with as many "
        "strides as a kept group");
  if (dynamicEntries != getDynamicLayout().size())
    return emitOpError("expected ")
           << dynamicEntries << " dynamic layout operands, found "
           << getDynamicLayout().size();
  return success();
}

/// Whether the weights of `op` name ascending kept groups, one for each axis of
/// its windows.
static bool hasGroupsOfWindows(StridedOp op) {
  int64_t previous = -1;
  return op.getReduced().size() == op.getWindow().getAxes().size() &&
         llvm::all_of(op.getReduced(), [&](Attribute group) {
           int64_t kept = cast<DenseI64ArrayAttr>(group).asArrayRef().back();
           return kept > std::exchange(previous, kept) &&
                  kept < static_cast<int64_t>(op.getKept().size());
         });
}

LogicalResult StridedOp::verifyRegions() {
  if (failed(verifyBody(*this)))
    return failure();
  if (getForm() == Form::Select) {
    if (getKept().size() < 2)
      return emitOpError(
          "expected a selection to have at least two kept groups");
  } else if (getFormInfo().layout.countsResults &&
             (getReduced().size() != 1 || getKept().size() < 2)) {
    return emitOpError("expected ")
           << (isGrouped() ? "a grouped op" : "a sort")
           << " to have one reduced group, and at least two kept ones";
  }
  if (isScan() && getReduced().size() != 1)
    return emitOpError("expected one reduced group in a scan, found ")
           << getReduced().size();
  if (getWindow() && !hasGroupsOfWindows(*this))
    return emitOpError("expected a reduced group for each axis of the window, "
                       "whose weights name ascending kept groups");
  return success();
}

void StridedOp::getEffects(Effects &effects) { addEffects(*this, effects); }

//===----------------------------------------------------------------------===//
// CombineOp
//===----------------------------------------------------------------------===//

ParseResult CombineOp::parse(OpAsmParser &parser, OperationState &result) {
  OpAsmParser::UnresolvedOperand term;
  SmallVector<OpAsmParser::UnresolvedOperand, 2> keys;
  Type keyType;
  CombinerAttr combiner;
  if (parser.parseOperand(term) ||
      (succeeded(parser.parseOptionalKeyword("by")) &&
       (parser.parseOperandList(keys) || parser.parseColonType(keyType))) ||
      parser.parseCustomAttributeWithFallback(combiner, Type(), "combiner",
                                              result.attributes) ||
      parser.parseOptionalAttrDict(result.attributes))
    return failure();
  result.addTypes(combiner.getResultTypes());
  return failure(
      parser.resolveOperand(term, combiner.getInput(), result.operands) ||
      parser.resolveOperands(keys, keyType, result.operands));
}

void CombineOp::print(OpAsmPrinter &p) {
  p << ' ' << getTerm() << ' ';
  if (!getKeys().empty())
    p << "by " << getKeys() << " : " << getKeys().front().getType() << ' ';
  p.printStrippedAttrOrType(getCombiner());
  p.printOptionalAttrDict((*this)->getAttrs(), {"combiner"});
}

LogicalResult CombineOp::verify() {
  auto generic = dyn_cast<GenericOp>((*this)->getParentOp());
  bool isGrouped = generic
                       ? generic.isGrouped()
                       : cast<StridedOp>((*this)->getParentOp()).isGrouped();
  if (isGrouped == getKeys().empty() || getKeys().size() > 2 ||
      !llvm::all_equal(getKeys().getTypes()))
    return emitOpError("expected one or two keys of one type in the form "
                       "`grouped`, and none in any other; found ")
           << getKeys().size();
  if (isGrouped && (getCombiner().getWithElement() ||
                    getCombiner().getInfo().finish == Finish::AppendCount))
    return emitOpError("expected a plain result or a state of a group, found ")
           << getCombiner();
  if (getCombiner() != getCombiner().withCombinerTypes())
    return emitOpError(
               "expected a combiner without 8-bit floats or index, found ")
           << getCombiner();
  SmallVector<Type, 2> expected = getCombiner().getResultTypes();
  if (getTerm().getType() == getCombiner().getInput() &&
      llvm::equal(getResultTypes(), expected))
    return success();
  return emitOpError("expected the combiner's types, ")
         << getCombiner().getInput() << " and " << TypeRange(expected)
         << ", found " << getTerm().getType() << " and " << getResultTypes();
}

StringRef CombineOp::getKindName() {
  return stringifyKind(getCombiner().getKind());
}

bool CombineOp::isExact() { return getCombiner().isExact(); }

bool CombineOp::isCommutative() { return true; }

bool CombineOp::findsPosition() { return getCombiner().findsPosition(); }

SmallVector<Type> CombineOp::getAccumulatorTypes() {
  return {getCombiner().getAcc()};
}

//===----------------------------------------------------------------------===//
// PositionOp
//===----------------------------------------------------------------------===//

bool PositionOp::takes(Value argument) {
  return llvm::any_of(argument.getUsers(), llvm::IsaPred<PositionOp>);
}

LogicalResult PickOp::verify() {
  auto order = getOrder().getDefiningOp<OrderOp>();
  if (!order || order.getNumbers() != getOrder())
    return emitOpError("expected the first result of a red.order");
  if (getType() != order.getTerm().getType())
    return emitOpError("expected the type of the terms, ")
           << order.getTerm().getType() << ", found " << getType();
  if (getRank() && getDescending())
    return emitOpError("expected either a rank or `descending`, found both");
  return success();
}

LogicalResult PositionOp::verify() {
  if (isa<BlockArgument>(getElement()) &&
      llvm::all_of(getElement().getUsers(), llvm::IsaPred<PositionOp>))
    return success();
  return emitOpError("expected an argument of the body that has no other use");
}

//===----------------------------------------------------------------------===//
// GatherOp
//===----------------------------------------------------------------------===//

bool red::isGathered(BlockArgument argument) {
  return llvm::any_of(argument.getUses(), [](OpOperand &use) {
    return isa<GatherOp>(use.getOwner()) && use.getOperandNumber() == 0;
  });
}

ArrayRef<int64_t> red::getGatheredAxes(GenericOp op, unsigned operand) {
  for (GatherOp gather : op.getBody()->getOps<GatherOp>())
    if (gather.getTableNumber() == operand)
      return gather.getAxes();
  return {};
}

bool red::hasNoElements(Type type) {
  return llvm::is_contained(cast<ShapedType>(type).getShape(), 0);
}

LogicalResult GatherOp::verify() {
  Operation *parent = (*this)->getParentOp();
  auto generic = dyn_cast<GenericOp>(parent);
  size_t numRead =
      generic ? generic.getShapedOperands().size() - generic.getOutputs().size()
              : cast<StridedOp>(parent).getBuffers().size() -
                    cast<StridedOp>(parent).getOutputs().size();
  auto isRead = [&](Value value) {
    auto argument = dyn_cast<BlockArgument>(value);
    return argument && argument.getArgNumber() < numRead;
  };
  if (!isRead(getTable()) || !getTable().hasOneUse() || !isRead(getStandIn()))
    return emitOpError("expected the table and the stand-in to be elements of "
                       "inputs, and the table to have no other use");
  if (getAxes().empty() || getAxes().size() != getIndices().size())
    return emitOpError(
               "expected one or more axes and an index for each, found ")
           << getAxes().size() << " and " << getIndices().size();
  int64_t rank =
      cast<ShapedType>(parent->getOperand(getTableNumber()).getType())
          .getRank();
  int64_t previous = -1;
  for (int64_t axis : getAxes()) {
    if (axis <= std::exchange(previous, axis) || axis >= rank)
      return emitOpError("expected ascending axes below ")
             << rank << ", found " << axis;
    if (generic &&
        generic.getIndexingMaps()[getTableNumber()].getResult(axis) != 0)
      return emitOpError("expected the table's map to give 0 for axis ")
             << axis << ", found " << generic.getMaps()[getTableNumber()];
  }
  return success();
}

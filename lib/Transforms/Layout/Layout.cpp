#include "red/Transforms/Layout/Layout.h"

#include "red/Support/Lanes.h"

using namespace mlir;
using namespace mlir::red;

Offsets red::advance(Offsets offsets, ArrayRef<Index> strides, Index steps) {
  for (auto [offset, stride] : llvm::zip(offsets, strides))
    offset = offset + stride * steps;
  return offsets;
}

Index red::countPoints(ArrayRef<Group> groups) {
  Index points = 1;
  for (const Group &group : groups)
    points = points * group.extent;
  return points;
}

Point red::locate(Point start, ArrayRef<Group> groups, Index number) {
  for (; !groups.empty(); groups = groups.drop_back()) {
    const Group &group = groups.back();
    Index steps = number;
    if (groups.size() > 1) {
      steps = number % group.extent;
      number = number / group.extent;
    }
    start.offsets = advance(start.offsets, group.strides, steps);
    start.position = start.position + group.weight * steps;
  }
  return start;
}

/// Adds `scale` times the linear `expr` to `sum`.
static void addScaled(Addressing &sum, AffineExpr expr, Index scale,
                      ArrayRef<Index> symbols) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
    Index &stride = sum.strides[dim.getPosition()];
    stride = stride + scale;
  } else if (auto symbol = dyn_cast<AffineSymbolExpr>(expr)) {
    sum.offset = sum.offset + scale * symbols[symbol.getPosition()];
  } else if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    sum.offset = sum.offset + scale * constant.getValue();
  } else if (auto binary = cast<AffineBinaryOpExpr>(expr);
             expr.getKind() == AffineExprKind::Add) {
    addScaled(sum, binary.getLHS(), scale, symbols);
    addScaled(sum, binary.getRHS(), scale, symbols);
  } else {
    bool isLeft = binary.getLHS().isSymbolicOrConstant();
    Addressing factor;
    addScaled(factor, isLeft ? binary.getLHS() : binary.getRHS(), 1, symbols);
    addScaled(sum, isLeft ? binary.getRHS() : binary.getLHS(),
              scale * factor.offset, symbols);
  }
}

Addressing Addressing::follow(AffineMap map, ArrayRef<Index> symbols) const {
  Addressing walk{offset, SmallVector<Index>(map.getNumDims())};
  for (auto [index, stride] : llvm::zip_equal(map.getResults(), strides))
    addScaled(walk, index, stride, symbols);
  return walk;
}

Reach Addressing::findReach(ArrayRef<Index> extents, bool ascends) const {
  Reach reach{0, 1};
  auto extend = [&](Index stride, Index extent) {
    Index distance = stride * (extent - 1);
    reach.below = reach.below + (ascends ? 0 : max(0 - distance, 0));
    reach.size = reach.size + (ascends ? distance : abs(distance));
  };
  for (auto [stride, extent] : llvm::zip_equal(strides, extents))
    extend(stride, extent);
  for (GatheredAxis axis : gathered)
    extend(axis.stride, max(axis.extent, 1));
  return reach;
}

void red::flattenGathers(
    ImplicitLocOpBuilder &builder, StridedOp op,
    function_ref<GatheredAxis(unsigned operand, size_t number)> getAxis) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(op);
  Type i64 = builder.getI64Type();
  for (GatherOp gather : op.getBody()->getOps<GatherOp>()) {
    ImplicitLocOpBuilder inside(gather.getLoc(), gather);
    auto pass = [&](Index number) {
      if (std::optional<int64_t> constant = number.getConstant())
        return Lanes::constant(inside, inside.getI64IntegerAttr(*constant), 1);
      op.getScalarsMutable().append(
          Value(Lanes::index(builder, i64, 1, number)));
      return Lanes(inside, op.getBody()->addArgument(i64, gather.getLoc()));
    };
    Lanes shift;
    for (auto [number, index] : llvm::enumerate(gather.getIndices())) {
      GatheredAxis axis = getAxis(gather.getTableNumber(), number);
      // Taken as unsigned, a negative index is too large as well.
      Lanes own =
          Lanes(inside, index).apply<arith::MinUIOp>(pass(axis.extent - 1));
      if (!axis.stride.is(1))
        own = own * pass(axis.stride);
      shift = shift ? shift + own : own;
    }
    gather.getIndicesMutable().assign(shift);
    gather.setAxes({0});
  }
}

template <typename Op> static bool isOrderFree(Op op) {
  return !op.isStaged() &&
         llvm::all_of(op.getCombiners(),
                      [](CombinerOpInterface each) { return each.isExact(); });
}

Layout Layout::read(StridedOp op, ValueRange values,
                    ImplicitLocOpBuilder *builder) {
  auto nextValue = values.begin();
  auto readEntries = [&](ArrayRef<int64_t> entries) {
    return llvm::map_to_vector<2>(entries, [&](int64_t entry) {
      return ShapedType::isStatic(entry)
                 ? Index(entry)
                 : Index(builder, builder ? *nextValue++ : Value());
    });
  };
  auto readGroups = [&](ArrayAttr attrs, bool weighted) {
    return llvm::map_to_vector<2>(attrs, [&](Attribute attr) {
      Offsets entries = readEntries(cast<DenseI64ArrayAttr>(attr));
      Index weight = weighted ? entries.pop_back_val() : 0;
      ArrayRef<Index> strides = ArrayRef(entries).drop_front();
      size_t count = weighted ? op.getInputs().size() : strides.size();
      return Group{entries.front(), Offsets(strides.take_front(count)), weight,
                   Offsets(strides.drop_front(count))};
    });
  };
  Layout layout{readEntries(op.getOffsets()), readGroups(op.getKept(), false),
                readGroups(op.getReduced(), true),
                8 * getElementBytes(op->getOperand(0)), isOrderFree(op)};
  if (ArrayAttr points = op.getPointsAttr())
    layout.points = readGroups(points, false);
  return layout;
}

StridedOp Layout::createOp(ImplicitLocOpBuilder &builder, GenericOp model,
                           ValueRange buffers, ValueRange scalars) const {
  return createOp(builder, model.getForm(), model.getInputs().size(),
                  model.getLateInputs().size(), buffers, scalars);
}

StridedOp Layout::createOp(ImplicitLocOpBuilder &builder, Form form,
                           size_t numInputs, size_t numLateInputs,
                           ValueRange buffers, ValueRange scalars) const {
  SmallVector<Value> values;
  auto writeEntries = [&](ArrayRef<Index> entries) {
    return builder.getDenseI64ArrayAttr(
        llvm::map_to_vector(entries, [&](Index entry) {
          int64_t number = entry.getConstant().value_or(ShapedType::kDynamic);
          if (ShapedType::isDynamic(number))
            values.push_back(entry.get(builder));
          return number;
        }));
  };
  auto writeGroups = [&](ArrayRef<Group> groups, bool weighted) {
    return builder.getArrayAttr(
        llvm::map_to_vector(groups, [&](const Group &group) -> Attribute {
          Offsets entries{group.extent};
          llvm::append_range(entries, group.strides);
          llvm::append_range(entries, group.outputStrides);
          if (weighted)
            entries.push_back(group.weight);
          return writeEntries(entries);
        }));
  };
  StridedOp::Properties properties;
  properties.setForm(FormAttr::get(builder.getContext(), form));
  properties.setOffsets(writeEntries(offsets));
  properties.setKept(writeGroups(kept, false));
  properties.setReduced(writeGroups(reduced, true));
  if (!points.empty())
    properties.setPoints(writeGroups(points, false));
  llvm::copy(ArrayRef<size_t>{numInputs, numLateInputs,
                              buffers.size() - numInputs - numLateInputs,
                              values.size(), scalars.size()},
             properties.operandSegmentSizes.begin());
  SmallVector<Value> operands(buffers);
  operands.append(values);
  llvm::append_range(operands, scalars);
  return StridedOp::create(builder, TypeRange(), operands, properties);
}

/// One group for each loop.
static Layout groupLoops(GenericOp op, ArrayRef<Addressing> walks,
                         ArrayRef<Index> extents,
                         ArrayRef<int64_t> reducedDims) {
  bool needsPositions =
      llvm::any_of(op.getCombiners(), [](CombinerOpInterface attr) {
        return attr.findsPosition();
      });
  Layout layout;
  for (const Addressing &walk : walks)
    layout.offsets.push_back(walk.offset);
  layout.elementBits = 8 * getElementBytes(op->getOperand(0));
  layout.isExact = isOrderFree(op);
  // Weights of 0 keep no axes from merging.
  Index weight = needsPositions ? 1 : 0;
  for (size_t dim = extents.size(); dim-- > 0;) {
    bool isReduced = llvm::is_contained(reducedDims, dim);
    Group group{extents[dim], {}, isReduced ? weight : 0};
    for (const Addressing &walk :
         isReduced ? walks.take_front(op.getInputs().size()) : walks)
      group.strides.push_back(walk.strides[dim]);
    if (isReduced && op.getFormInfo().layout.writesPoints)
      for (const Addressing &walk : walks.take_back(op.getOutputs().size()))
        group.outputStrides.push_back(walk.strides[dim]);
    auto &groups = isReduced ? layout.reduced : layout.kept;
    groups.insert(groups.begin(), group);
    if (isReduced)
      weight = weight * extents[dim];
  }
  return layout;
}

//===----------------------------------------------------------------------===//
// Normalization
//===----------------------------------------------------------------------===//

static Group selectGroup(Condition condition, const Group &a, const Group &b) {
  Group result{select(condition, a.extent, b.extent),
               {},
               select(condition, a.weight, b.weight)};
  for (auto [x, y] : llvm::zip_equal(a.strides, b.strides))
    result.strides.push_back(select(condition, x, y));
  for (auto [x, y] : llvm::zip_equal(a.outputStrides, b.outputStrides))
    result.outputStrides.push_back(select(condition, x, y));
  return result;
}

/// Whether a step along `outer` is a whole lap of `inner`.
static Condition continues(const Group &outer, const Group &inner) {
  Condition result = outer.weight == inner.weight * inner.extent;
  for (auto [slow, fast] : llvm::zip_equal(outer.strides, inner.strides))
    result = result && slow == fast * inner.extent;
  for (auto [slow, fast] :
       llvm::zip_equal(outer.outputStrides, inner.outputStrides))
    result = result && slow == fast * inner.extent;
  return result;
}

/// Merges each group into the next where the two act as one. A merge that only
/// the run can decide leaves a unit group behind.
static void mergeNeighbours(SmallVectorImpl<Group> &groups) {
  SmallVector<Group> merged{groups.front()};
  for (const Group &inner : llvm::drop_begin(groups)) {
    Group outer = merged.pop_back_val();
    Condition joins = continues(outer, inner);
    Condition moves = joins.isTrue() ? false : inner.extent == 1;
    Group both = inner;
    both.extent = outer.extent * inner.extent;
    merged.push_back(
        selectGroup(moves, outer, selectGroup(joins, both, inner)));
    outer.extent = select(joins || moves, 1, outer.extent);
    if (!outer.extent.is(1))
      merged.insert(std::prev(merged.end()), outer);
  }
  groups.assign(merged);
}

void red::mergeKnownNeighbours(SmallVectorImpl<Group> &groups) {
  for (size_t outer = groups.size(); outer-- > 1;)
    if (continues(groups[outer - 1], groups[outer]).isTrue()) {
      groups[outer].extent = groups[outer - 1].extent * groups[outer].extent;
      groups.erase(groups.begin() + static_cast<int64_t>(outer) - 1);
    }
}

/// Whether `inner` belongs outside `outer`. Groups that do not move through the
/// first input go outermost, and unit groups outside even those.
static Condition isMisplaced(const Group &outer, const Group &inner) {
  Index slow = abs(outer.strides.front());
  Index fast = abs(inner.strides.front());
  Condition movesFarther = fast.is(1) ? false : fast == 0 || fast > slow;
  return inner.extent == 1 || (outer.extent != 1 && slow != 0 && movesFarther);
}

/// An insertion sort without branches, so that it can run on dynamic strides.
static void sortByStride(MutableArrayRef<Group> groups) {
  for (size_t end = 1; end < groups.size(); ++end)
    for (size_t i = end; i > 0; --i) {
      Condition swaps = isMisplaced(groups[i - 1], groups[i]);
      Group outer = selectGroup(swaps, groups[i], groups[i - 1]);
      groups[i] = selectGroup(swaps, groups[i - 1], groups[i]);
      groups[i - 1] = outer;
    }
}

/// Leaves only `unit` if there are no others.
static void dropUnitGroups(SmallVectorImpl<Group> &groups, const Group &unit) {
  llvm::erase_if(groups, [](const Group &group) { return group.extent.is(1); });
  if (groups.empty())
    groups.push_back(unit);
}

static void normalizeGroups(SmallVectorImpl<Group> &groups, const Group &unit,
                            bool isOrdered) {
  dropUnitGroups(groups, unit);
  mergeNeighbours(groups);
  if (isOrdered)
    return;
  sortByStride(groups);
  mergeNeighbours(groups);
}

/// The inputs of `op` that no term needs. The first does not count, since it
/// decides the order of addition anyway.
static SmallVector<size_t> findUncombinedInputs(GenericOp op) {
  DenseSet<Value> needed;
  for (Operation &inner : llvm::reverse(op.getBody()->without_terminator()))
    if (takesWholeSlice(&inner) ||
        llvm::any_of(inner.getResults(),
                     [&](Value v) { return needed.contains(v); }))
      needed.insert_range(inner.getOperands());
  return llvm::filter_to_vector(
      llvm::to_vector(llvm::seq<size_t>(1, op.getInputs().size())),
      [&](size_t input) {
        return !needed.contains(op.getBody()->getArgument(input));
      });
}

/// Normalizes the reduced groups of a staged op as those of its reductions
/// alone would be. If the last stage cannot share them, it gets `points`.
static void normalizeStages(GenericOp op, Layout &layout, const Group &unit,
                            bool isOrdered) {
  SmallVector<Group, 2> ofTerms = layout.reduced;
  SmallVector<size_t> uncombined = findUncombinedInputs(op);
  normalizeGroups(layout.reduced, unit, isOrdered);
  if (uncombined.empty() || layout.reduced.size() == 1)
    return;
  for (Group &group : ofTerms)
    for (size_t input : uncombined)
      group.strides[input] = 0;
  normalizeGroups(ofTerms, unit, isOrdered);
  if (llvm::equal(ofTerms, layout.reduced, [](const Group &a, const Group &b) {
        return (a.extent == b.extent).isTrue();
      }))
    return;
  for (Group &group : std::exchange(layout.reduced, ofTerms)) {
    group.strides.append(op.getLateInputs().size(), 0);
    group.strides.append(group.outputStrides);
    layout.points.push_back({group.extent, group.strides});
  }
}

/// Merges only the kept groups that lie between two axes of windows, and gives
/// each reduced group the number of the kept one that counts its windows.
static void normalizeWindows(Layout &layout, ArrayRef<int64_t> reducedDims) {
  SmallVector<Group, 2> loops = std::exchange(layout.kept, {});
  auto addPlain = [&](ArrayRef<Group> plain) {
    auto groups = llvm::filter_to_vector(
        plain, [](const Group &group) { return !group.extent.is(1); });
    mergeKnownNeighbours(groups);
    layout.kept.append(groups);
  };
  size_t next = 0;
  for (auto [axis, dim] : llvm::enumerate(reducedDims)) {
    size_t windows = dim - axis - 1;
    addPlain(ArrayRef(loops).slice(next, windows - next));
    layout.reduced[axis].weight = static_cast<int64_t>(layout.kept.size());
    layout.kept.push_back(loops[windows]);
    next = windows + 1;
  }
  addPlain(ArrayRef(loops).drop_front(next));
}

Layout Layout::create(GenericOp op, ArrayRef<Addressing> walks,
                      ArrayRef<Index> extents, ArrayRef<int64_t> reducedDims,
                      bool isOrdered) {
  Layout layout = groupLoops(op, walks, extents, reducedDims);
  LayoutRules rules = op.getFormInfo().layout;
  if (rules.hasWindows) {
    normalizeWindows(layout, reducedDims);
    return layout;
  }
  if (rules.keepsBroadcasts) {
    for (SmallVector<Group, 2> *groups : {&layout.kept, &layout.reduced}) {
      size_t moving =
          groups == &layout.kept ? walks.size() : op.getInputs().size();
      dropUnitGroups(*groups, Group{1, Offsets(moving, 1)});
      mergeKnownNeighbours(*groups);
    }
    return layout;
  }
  std::optional<Group> results;
  if (rules.countsResults)
    results = layout.kept.pop_back_val();
  normalizeGroups(layout.kept, Group{1, Offsets(walks.size(), 1)},
                  isOrdered || !rules.sortsKeptLoops);
  isOrdered |= !rules.sortsReducedLoops;
  Group unit{1, Offsets(op.getInputs().size(), 1), 0,
             Offsets(rules.writesPoints ? op.getOutputs().size() : 0, 1)};
  if (rules.writesPoints)
    normalizeStages(op, layout, unit, isOrdered);
  else
    normalizeGroups(layout.reduced, unit, isOrdered);
  if (results)
    layout.kept.insert(layout.kept.begin(), *results);
  return layout;
}

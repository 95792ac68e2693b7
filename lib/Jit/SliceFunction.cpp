#include "SliceFunction.h"

#include "red/Dialect/ElementTypes.h"
#include "red/Passes.h"
#include "red/Pipelines/Pipelines.h"
#include "red/Runtime/Entry.h"
#include "red/Schedule/Cpu/CpuSchedule.h"

#include "red/Schedule/Cpu/TileCpu.h"
#include "red/Schedule/Gpu/GpuSchedule.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/DebugStringHelper.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::red;

/// A function forgets its patterns when it has this many.
static constexpr size_t kMostPatterns = 256;

llvm::Expected<std::unique_ptr<SliceFunction>>
SliceFunction::create(Session &session, StringRef source,
                      const CompileOptions &options) {
  std::unique_ptr<SliceFunction> function(
      new SliceFunction(session, options.target));
  function->module = session.parse(source, options.sourceName);
  if (!function->module || failed(function->fuse()))
    return session.takeError();
  ScheduleOptions chosen(options);
  function->cpu = chosen.cpu;
  Location loc = function->module->getLoc();
  const std::optional<CpuTarget> &cpu = function->cpuTarget =
      CpuTarget::lookup(chosen.cpu, loc);
  if (cpu)
    function->tuning = Tuning::read(
        chosen.tuning,
        options.target == Target::Cpu ? cpu->name : Tuning::kGpuTarget.str(),
        loc);
  if (!function->tuning)
    return session.takeError();
  return function;
}

LogicalResult SliceFunction::fuse() {
  PassManager passes(session.getContext());
  passes.addPass(createRedStripQuantizedTypes());
  passes.addPass(createRedFuse());
  passes.addPass(createCSEPass());
  if (failed(passes.run(*module)))
    return failure();
  auto refuse = [&](StringRef expected) {
    return emitError(module->getLoc(), "expected ") << expected;
  };
  auto functions = llvm::to_vector(module->getOps<func::FuncOp>());
  if (functions.size() != 1 || !functions[0].getBody().hasOneBlock())
    return refuse("one function, with one block");
  Block &body = functions[0].front();
  ValueRange returned = body.getTerminator()->getOperands();
  numArguments = body.getNumArguments();

  SmallVector<Value> values(body.getArguments());
  llvm::append_range(values, returned);
  for (auto [i, value] : llvm::enumerate(values)) {
    auto tensor = dyn_cast<RankedTensorType>(value.getType());
    std::optional<RedType> type =
        toRedType(tensor ? tensor.getElementType() : value.getType());
    bool fits = i < numArguments ? !tensor || tensor.getShape() ==
                                                  ArrayRef(ShapedType::kDynamic)
                                 : tensor && tensor.getRank() == 0;
    if (!type || !fits)
      return refuse("tensor<?xT> or scalars as arguments, and tensor<T> as "
                    "results; found ")
             << value.getType();
    operands.push_back({*type, !tensor});
  }

  auto find = [&](ValueRange sought, SmallVectorImpl<size_t> &numbers) {
    for (Value value : sought)
      numbers.push_back(llvm::find(values, value) - values.begin());
    return !llvm::is_contained(numbers, values.size());
  };
  auto addScalar = [&](Value value) {
    APFloat number(0.0);
    if (matchPattern(value, m_ConstantFloat(&number)))
      scalars.push_back(
          {std::nullopt,
           static_cast<int64_t>(number.bitcastToAPInt().getZExtValue())});
    else if (const Value *found = llvm::find(values, value);
             found != values.end())
      scalars.push_back({found - values.begin(), 0});
    else
      return false;
    return true;
  };
  op = returned.empty() ? nullptr : returned.front().getDefiningOp<GenericOp>();
  if (!op || op.getRole() != Role::Reduce ||
      op.getNumResults() != returned.size() || !op.getLateInputs().empty() ||
      op.getStaticExtents().size() != 1 || op.getDynamicExtents().empty() ||
      !op.getDynamicExtents()[0].getDefiningOp<tensor::DimOp>() ||
      !llvm::all_of(
          ArrayRef(op.getIndexingMaps()).take_front(op.getInputs().size()),
          [](AffineMap map) { return map.isIdentity(); }) ||
      !find(op.getInputs(), buffers) || !find(op.getResults(), buffers) ||
      !llvm::all_of(op.getScalars(), addScalar))
    return refuse("a function that fuses into one reduction of its arguments, "
                  "found\n")
           << debugString(*functions[0].getOperation());
  return success();
}

Layout SliceFunction::normalize(Offsets offsets,
                                ArrayRef<SmallVector<Index>> strides,
                                ArrayRef<Index> extents,
                                ArrayRef<int64_t> reducedDims) {
  Layout layout =
      Layout::groupAxes(op, std::move(offsets), strides, extents, reducedDims);
  layout.normalize(op.getInputs().size(), /*isOrdered=*/false);
  return layout;
}

static bool isSmall(Index stride) { return (abs(stride) <= 1).isTrue(); }

static bool isRow(const Layout &layout) {
  return isInFamily(layout, Family::Row, /*isNarrow=*/false).isTrue();
}

/// Visits each entry, and says whether knowing it gives better code.
static void forEachEntry(Layout &layout, bool isAlongRows,
                         function_ref<void(Index &, bool)> visit) {
  for (Index &offset : layout.offsets)
    visit(offset, offset.is(0));
  for (Group &group : llvm::concat<Group>(layout.kept, layout.reduced)) {
    visit(group.extent, false);
    visit(group.weight,
          group.weight.is(0) ||
              (&group == &layout.reduced.back() && group.weight.is(1)));
    for (auto [operand, stride] : llvm::enumerate(group.strides)) {
      bool isInput = operand < layout.getNumInputs();
      const Group &vectors =
          (isAlongRows && isInput ? layout.reduced : layout.kept).back();
      bool isSameInEachRow =
          isInput && &group == &layout.kept.back() && stride.is(0);
      visit(stride, isSameInEachRow || (&group == &vectors && isSmall(stride)));
    }
  }
}

LogicalResult SliceFunction::createPattern(const Layout &layout,
                                           ArrayRef<int64_t> entries,
                                           Pattern &pattern) {
  ImplicitLocOpBuilder builder(UnknownLoc::get(session.getContext()),
                               session.getContext());
  pattern.module = ModuleOp::create(builder);
  builder.setInsertionPointToStart(pattern.module->getBody());
  auto function =
      func::FuncOp::create(builder, "reduce", builder.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  builder.setInsertionPointToStart(body);
  auto addArgument = [&](Type type) -> Value {
    return body->addArgument(type, builder.getLoc());
  };

  auto flat = llvm::map_to_vector(op.getShapedOperands(), [&](Value tensor) {
    return addArgument(
        MemRefType::get(ShapedType::kDynamic, getElementTypeOrSelf(tensor)));
  });
  Layout general = layout;
  const int64_t *next = entries.begin();
  forEachEntry(general, /*isAlongRows=*/false, [&](Index &entry, bool) {
    if (ShapedType::isDynamic(*next++))
      entry = Index(&builder, addArgument(builder.getIndexType()));
  });
  pattern.op = general.createOp(
      builder, op, flat,
      llvm::map_to_vector(op.getScalars().getTypes(), addArgument));
  IRMapping mapping;
  op.getRegion().cloneInto(&pattern.op.getRegion(), mapping);
  pattern.op->setAttr(kAssumeFitAttrName, builder.getUnitAttr());
  func::ReturnOp::create(builder);
  function.setFunctionType(
      builder.getFunctionType(body->getArgumentTypes(), {}));

  if (target != Target::Cpu && failed(tileForGpu(*pattern.module, {})))
    return failure();
  pattern.gpuSchedule = pattern.op.getScheduleAttr();
  return success();
}

llvm::Expected<SliceFunction::Kernel>
SliceFunction::getKernel(const Layout &layout) {
  Kernel kernel;
  SmallVector<int64_t> key;
  Layout copy = layout;
  forEachEntry(copy, isRow(layout), [&](Index &entry, bool isStatic) {
    key.push_back(isStatic ? *entry.getConstant() : ShapedType::kDynamic);
    if (!isStatic)
      kernel.entries.push_back(*entry.getConstant());
  });
  key.push_back(static_cast<int64_t>(layout.kept.size()));

  if (patterns.size() == kMostPatterns)
    patterns.clear();
  Pattern &pattern = patterns[key];
  if (!pattern.module && failed(createPattern(layout, key, pattern)))
    return session.takeError();
  Attribute schedule;
  if (target == Target::Cpu) {
    schedule =
        chooseOneCpuVersion(*tuning, pattern.op, layout, *cpuTarget, cpu);
  } else {
    GpuScheduleAttr tuned = findTunedGpuSchedule(*tuning, pattern.op, layout);
    schedule = keepFittingVersions(
        tuned ? tuned : cast<GpuScheduleAttr>(pattern.gpuSchedule), layout);
  }
  session.showWarnings();
  std::string &source = pattern.sources[schedule.getAsOpaquePointer()];
  if (source.empty()) {
    pattern.op.setScheduleAttr(schedule);
    source = debugString(*pattern.module->getOperation());
  }
  kernel.source = source;
  return kernel;
}

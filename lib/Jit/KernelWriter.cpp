// A kernel takes the size of each temporary. Then, for each item, it takes the
// other buffers, the dynamic entries of the layout, and the scalars. In a nest,
// the head first takes the rows and their number in a band, and each item takes
// its strides along the rows before the scalars.

#include "KernelWriter.h"

#include "Conversion/Common/CallingConvention.h"
#include "Conversion/Common/Operands.h"
#include "Transforms/Fuse/Nests.h"
#include "red/Schedule/Common/GroupShape.h"
#include "red/Schedule/Common/WindowGrid.h"
#include "red/Schedule/Cpu/CpuThresholds.h"
#include "red/Schedule/Cpu/ScanGrid.h"
#include "red/Schedule/Cpu/SelectMethod.h"
#include "red/Schedule/Cpu/TileCpu.h"
#include "red/Schedule/Gpu/GpuSchedule.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/DebugStringHelper.h"

using namespace mlir;
using namespace mlir::red;

/// A function forgets its patterns when it has this many.
static constexpr size_t kMostPatterns = 256;
/// With fewer elements, a call of groups is over before unrolling could pay.
static constexpr int64_t kFewestUnrolledElements = 1 << 20;

LogicalResult KernelWriter::configure(const CompileOptions &options,
                                      Location loc) {
  const Pipeline &pipeline = options.pipeline;
  isGpu = describe(pipeline.target).isGpu;
  cpu = pipeline.cpu.value_or("native");
  cpuTarget = CpuTarget::lookup(cpu, loc);
  model = ModuleOp::create(loc);
  if (!cpuTarget ||
      (pipeline.openCl && failed(markForOpenCl(*model, *pipeline.openCl))))
    return failure();
  tuning = Tuning::read(
      pipeline.tuning,
      isGpu ? GpuTarget::of(*model).name.str() : cpuTarget->name, loc);
  return success(tuning.has_value());
}

/// Whether `op` is a sort that is sure to have a place for each element.
static bool sortsWholeSlices(GenericOp op) {
  if (op.getForm() != Form::Sort)
    return false;
  SmallVector<OpFoldResult> extents = op.getMixedExtents();
  return extents.back() == extents[op.getReducedDims().front()];
}

/// A contraction's kernel follows from the groups along which each operand
/// stands still or is dense, whichever groups those are.
static void visitContraction(Layout &layout,
                             function_ref<void(Index &, bool)> visit) {
  for (Group &group : llvm::concat<Group>(layout.kept, layout.reduced)) {
    // The steps through a few coordinates are unrolled.
    visit(group.extent, &group == &layout.reduced.back() &&
                            (group.extent <= kLongestShuffledStride).isTrue());
    visit(group.weight, group.weight.is(0));
    for (Index &stride : group.strides)
      visit(stride, (stride >= 0 && stride <= kLongestShuffledStride).isTrue());
  }
}

/// A scan's kernel follows from the strides along its vectors, and from the
/// width of narrow columns. Many short slices are worth a kernel for their very
/// length.
static void visitScan(Layout &layout, function_ref<void(Index &, bool)> visit) {
  Group *across = &layout.kept.back();
  bool isRow = scansRows(layout).isTrue();
  bool isNarrow = !isRow && (across->extent < kScannedColumns).isTrue();
  Group *vectors = isRow || isNarrow ? &layout.reduced.back() : across;
  bool areMany = (countPoints(layout.kept) >= kFewestPackedSlices).isTrue();
  Index longest = isNarrow ? across->extent : 1;
  for (Group &group : llvm::concat<Group>(layout.kept, layout.reduced)) {
    visit(group.extent,
          &group == across
              ? isNarrow
              : &group == vectors && areMany &&
                    (group.extent <= kLongestOneStepScan).isTrue());
    visit(group.weight, true);
    for (Index &stride :
         llvm::concat<Index>(group.strides, group.outputStrides))
      visit(stride, &group == vectors && (abs(stride) <= longest).isTrue());
  }
}

/// The vectors of windows run along the last kept group. If that counts
/// windows, the inputs move by the strides of the last reduced group instead.
static void visitWindows(Layout &layout,
                         function_ref<void(Index &, bool)> visit) {
  bool slides = layout.reduced.back().weight.is(
      static_cast<int64_t>(layout.kept.size()) - 1);
  for (Group &group : llvm::concat<Group>(layout.kept, layout.reduced)) {
    bool hasVectors = &group == &layout.kept.back() ||
                      (slides && &group == &layout.reduced.back());
    visit(group.extent, &group == &layout.kept.back() && !slides &&
                            (group.extent < kMostWindowLanes).isTrue());
    visit(group.weight, true);
    for (Index &stride : group.strides)
      visit(stride,
            hasVectors &&
                (stride >= -1 && stride <= kLongestShuffledStride).isTrue());
  }
}

/// The vectors of groups run across the columns of a wide input, and otherwise
/// along the axis. Keys stand still in most loops, which spares their loads.
/// Many short rows are worth a kernel for their very length.
static void visitGroups(Layout &layout,
                        function_ref<void(Index &, bool)> visit) {
  Index width = layout.kept.back().extent;
  bool hasManyShortRows =
      (hasWideRows(layout) && width <= kLongestUnrolledRow &&
       width * layout.reduced.back().extent >= kFewestUnrolledElements)
          .isTrue();
  Group *vectors =
      &(hasWideRows(layout).isTrue() ? layout.kept : layout.reduced).back();
  for (Group &group : llvm::concat<Group>(layout.kept, layout.reduced)) {
    visit(group.extent, &group == &layout.kept.back() &&
                            (group.extent.is(1) || hasManyShortRows));
    visit(group.weight, true);
    for (Index &stride : group.strides)
      visit(stride,
            stride.is(0) || (&group == &layout.kept.front() && stride.is(1)) ||
                (&group == vectors &&
                 (stride >= 1 && stride <= kLongestShuffledStride).isTrue()));
  }
}

/// The vectors of a selection run along its slices or across them, and those of
/// a sort also along its results. Nothing here depends on how many ranks there
/// are.
static void visitSelection(Layout &layout, bool isSort,
                           function_ref<void(Index &, bool)> visit) {
  for (Group &group : llvm::concat<Group>(layout.kept, layout.reduced)) {
    bool isOfResults = &group == &layout.kept.front();
    bool hasVectors = &group == &layout.kept.back() ||
                      &group == &layout.reduced.back() ||
                      (isOfResults && isSort);
    visit(group.extent, false);
    visit(group.weight, true);
    for (auto [operand, stride] : llvm::enumerate(group.strides)) {
      bool mayMove = isOfResults && operand >= layout.getNumInputs();
      visit(stride, (stride.is(0) && !mayMove) || (hasVectors && stride.is(1)));
    }
  }
}

/// Visits the entries of the layout of `item`, and says of each whether knowing
/// it gives better code. Gives the layout as `visit` has left it.
static Layout visitEntries(const Work::Item &item,
                           function_ref<void(Index &, bool)> visit) {
  Layout layout = item.layout;
  for (Index &offset : layout.offsets)
    visit(offset, offset.is(0));
  if (item.op.getForm() == Form::Contraction) {
    visitContraction(layout, visit);
    return layout;
  }
  if (item.op.isScan()) {
    visitScan(layout, visit);
    return layout;
  }
  if (item.op.getWindow()) {
    visitWindows(layout, visit);
    return layout;
  }
  if (item.op.selects()) {
    visitSelection(layout, SelectShape(item.op, item.layout).isSort, visit);
    return layout;
  }
  if (item.op.isGrouped()) {
    visitGroups(layout, visit);
    return layout;
  }
  bool isMap = item.op.getForm() == Form::Map;
  bool isAlongRows = !isMap && isColumn(layout).isFalse();
  Group *places = item.op.getFormInfo().layout.countsResults
                      ? &layout.kept.front()
                      : nullptr;
  Group *inputVectors = &(isAlongRows ? layout.reduced : layout.kept).back();
  Group *otherVectors = isAlongRows && places ? places : &layout.kept.back();
  bool isWhole = sortsWholeSlices(item.op);

  for (Group &group : llvm::concat<Group>(layout.kept, layout.reduced)) {
    // A map reduces exactly one element.
    if (&group != places || !isWhole)
      visit(group.extent, isMap && &group == &layout.reduced.back());
    visit(group.weight,
          group.weight.is(0) ||
              (&group == &layout.reduced.back() && group.weight.is(1)));
    for (auto [operand, stride] : llvm::enumerate(group.strides)) {
      bool isInput = operand < layout.getNumInputs();
      bool isRepeated = isInput && stride.is(0) &&
                        (&group == &layout.kept.back() || &group == places);
      bool needsNoGather =
          &group == (isInput ? inputVectors : otherVectors) &&
          (stride >= -1 && stride <= (isInput ? kLongestShuffledStride : 1))
              .isTrue();
      visit(stride, isRepeated || needsNoGather);
    }
    for (Index &stride : group.outputStrides)
      visit(stride, &group == inputVectors && stride.is(1));
  }
  for (Group &group : layout.points) {
    visit(group.extent, false);
    for (Index &stride : group.strides)
      visit(stride, isAlongRows && &group == &layout.points.back() &&
                        (abs(stride) <= 1).isTrue());
  }
  if (isWhole)
    places->extent = layout.reduced.back().extent;
  return layout;
}

/// Whether a GPU can run `work` with indices of 32 bits.
static bool isSmall(const Work &work) {
  int64_t largest = 0;
  for (const Work::Temporary &temporary : work.temporaries)
    largest = std::max(largest, temporary.size);
  return llvm::all_of(work.items, [&](const Work::Item &item) {
    return llvm::all_of(item.buffers, [&](const Work::Buffer &buffer) {
      return fitsNarrowIndices(item.op.getForm(), item.layout,
                               std::max(largest, buffer.size));
    });
  });
}

/// Moves `builder` into a new loop over bands, and gives the first row of each.
static Index enterBands(ImplicitLocOpBuilder &builder, Index rows,
                        Index height) {
  Value count = Bands::count(rows, height).get(builder);
  Value zero = Index(0).get(builder);
  auto loop = scf::ForOp::create(builder, zero, count, Index(1).get(builder));
  builder.setInsertionPointToStart(loop.getBody());
  return Bands::findFirstRow({&builder, loop.getInductionVar()}, rows, height);
}

void KernelWriter::createPattern(const Work &work, Pattern &pattern) {
  MLIRContext *context = session.getContext();
  context->loadDialect<memref::MemRefDialect, scf::SCFDialect>();
  ImplicitLocOpBuilder builder(UnknownLoc::get(context), context);
  pattern.module = ModuleOp::create(builder);
  copyGpuTarget(*model, *pattern.module);
  builder.setInsertionPointToStart(pattern.module->getBody());
  auto function =
      func::FuncOp::create(builder, "kernel", builder.getFunctionType({}, {}));
  // On a GPU, a caller may bring the workspace.
  if (!isGpu)
    function->setAttr(kNoPlanAttrName, builder.getUnitAttr());
  Block *body = function.addEntryBlock();
  builder.setInsertionPointToStart(body);
  auto addArgument = [&](Type type) -> Value {
    return body->addArgument(type, builder.getLoc());
  };
  auto getFlatType = [](Type element) {
    return MemRefType::get(ShapedType::kDynamic, element);
  };

  // Temporaries are aligned, so that no vector lies in two cache lines.
  SmallVector<Value> temporaries;
  for (const Work::Temporary &temporary : work.temporaries)
    temporaries.push_back(
        memref::AllocOp::create(builder, getFlatType(temporary.element),
                                addArgument(builder.getIndexType()),
                                builder.getI64IntegerAttr(kCacheLineBytes)));
  Index firstRow;
  for (const Work::Item &item : work.items) {
    if (!item.repeat || item.repeat->isHead)
      builder.setInsertionPointToEnd(body);
    if (item.repeat && item.repeat->isHead) {
      Index rows(&builder, addArgument(builder.getIndexType()));
      firstRow = enterBands(builder, rows,
                            {&builder, addArgument(builder.getIndexType())});
    }
    SmallVector<Value> buffers;
    for (auto [buffer, tensor] :
         llvm::zip_equal(item.buffers, item.op.getShapedOperands())) {
      Type element = getElementTypeOrSelf(tensor);
      Value flat = work.isTemporary(buffer.array)
                       ? temporaries[buffer.array - work.numOperands]
                       : addArgument(getFlatType(element));
      // The stand-in of a gather is known by its type.
      if (hasNoElements(tensor.getType()))
        flat =
            memref::CastOp::create(builder, MemRefType::get(0, element), flat);
      buffers.push_back(flat);
    }
    Layout general = visitEntries(item, [&](Index &entry, bool isStatic) {
      if (!isStatic)
        entry = Index(&builder, addArgument(builder.getIndexType()));
    });
    if (item.repeat)
      for (Index &offset : general.offsets)
        offset = offset + firstRow * Index(&builder,
                                           addArgument(builder.getIndexType()));
    StridedOp op = general.createOp(
        builder, item.op, buffers,
        llvm::map_to_vector(item.op.getScalars().getTypes(), addArgument));
    IRMapping mapping;
    item.op.getRegion().cloneInto(&op.getRegion(), mapping);
    flattenGathers(builder, op, [&](unsigned, size_t) {
      Index extent(&builder, addArgument(builder.getIndexType()));
      return GatheredAxis{extent,
                          {&builder, addArgument(builder.getIndexType())}};
    });
    for (const Work::Check &check : item.checks) {
      Value holds = memref::LoadOp::create(
          builder, temporaries[check.array - work.numOperands],
          Index(0).get(builder));
      builder.clone(*check.assertion)->setOperand(0, holds);
    }
    op->setAttr(kAssumeFitAttrName, builder.getUnitAttr());
    if (op.isGrouped())
      op->setAttr(kAssumeGroupsAttrName,
                  builder.getDenseBoolArrayAttr(
                      GroupShape(item.op, item.layout).listAssumptions()));
    if (op.selects() && !isGpu)
      op->setAttr(kAssumeMethodAttrName,
                  builder.getI64IntegerAttr(
                      *chooseSelectMethod(item.op, item.layout).getConstant()));
    if (isGpu && isSmall(work))
      op->setAttr(kAssumeSmallAttrName, builder.getUnitAttr());
    pattern.ops.push_back(op);
  }
  builder.setInsertionPointToEnd(body);
  for (Value temporary : temporaries)
    memref::DeallocOp::create(builder, temporary);
  func::ReturnOp::create(builder);
  function.setFunctionType(
      builder.getFunctionType(body->getArgumentTypes(), {}));

  if (isGpu)
    for (StridedOp op : pattern.ops)
      pattern.gpuSchedules.push_back(createJitGpuSchedule(op));
}

Attribute KernelWriter::chooseSchedule(const Pattern &pattern, size_t item,
                                       const Layout &layout) {
  StridedOp op = pattern.ops[item];
  if (!isGpu)
    return chooseOneCpuVersion(*tuning, op, layout, *cpuTarget, cpu);
  // On a GPU, maps and sorts have none.
  if (!pattern.gpuSchedules[item])
    return nullptr;
  GpuScheduleAttr tuned = findTunedGpuSchedule(*tuning, op, layout);
  return keepFittingVersions(
      tuned ? tuned : cast<GpuScheduleAttr>(pattern.gpuSchedules[item]),
      layout);
}

/// Fills `arguments`, and gives all that is static, which tells patterns apart.
static SmallVector<int64_t> splitEntries(const Work &work,
                                         KernelArguments &arguments) {
  SmallVector<int64_t> key;
  SmallVectorImpl<int64_t> &words = arguments.words;
  for (const Work::Temporary &temporary : work.temporaries)
    words.push_back(temporary.size);
  for (const Work::Item &item : work.items) {
    key.push_back(item.repeat ? 1 + item.repeat->isHead : 0);
    if (item.repeat && item.repeat->isHead)
      words.append({item.repeat->rows, item.repeat->height});
    for (auto [buffer, tensor] :
         llvm::zip_equal(item.buffers, item.op.getShapedOperands())) {
      if (work.isTemporary(buffer.array))
        continue;
      arguments.addresses.push_back({words.size(), buffer.array});
      words.append(
          {buffer.lowest * getElementBytes(tensor), buffer.size, /*stride=*/1});
    }
    key.push_back(static_cast<int64_t>(item.layout.kept.size()));
    key.push_back(static_cast<int64_t>(item.layout.reduced.size()));
    key.push_back(static_cast<int64_t>(item.layout.points.size()));
    if (item.op.isGrouped())
      llvm::append_range(key,
                         GroupShape(item.op, item.layout).listAssumptions());
    if (item.op.selects())
      key.push_back(*chooseSelectMethod(item.op, item.layout).getConstant());
    visitEntries(item, [&](Index &entry, bool isStatic) {
      key.push_back(isStatic ? *entry.getConstant() : ShapedType::kDynamic);
      if (!isStatic)
        words.push_back(*entry.getConstant());
    });
    if (item.repeat)
      llvm::append_range(words, item.repeat->strides);
    for (const Work::Scalar &scalar : item.scalars) {
      if (scalar.argument)
        arguments.scalars.push_back({words.size(), *scalar.argument});
      words.push_back(scalar.bits);
    }
  }
  return key;
}

std::string KernelWriter::write(const Work &work, KernelArguments &arguments) {
  if (patterns.size() == kMostPatterns)
    patterns.clear();
  SmallVector<int64_t> key = splitEntries(work, arguments);
  key.push_back(isGpu && isSmall(work) ? 1 : 0);
  Pattern &pattern = patterns[key];
  if (!pattern.module)
    createPattern(work, pattern);
  SmallVector<const void *, 1> schedules;
  for (auto [number, item] : llvm::enumerate(work.items))
    schedules.push_back(
        chooseSchedule(pattern, number, item.layout).getAsOpaquePointer());
  session.showWarnings();

  std::string &source = pattern.sources[schedules];
  if (source.empty()) {
    for (auto [op, schedule] : llvm::zip_equal(pattern.ops, schedules))
      op.setScheduleAttr(Attribute::getFromOpaquePointer(schedule));
    source = debugString(*pattern.module->getOperation());
  }
  return source;
}

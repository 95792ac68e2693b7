// Tells how each op will run, and why.

#include "Conversion/Common/PlainSelection.h"
#include "Conversion/Common/WindowPlaces.h"
#include "DescribeWork.h"
#include "PassDetail.h"
#include "ScalarOps.h"
#include "red/Combiner/LaneWise.h"
#include "red/Dialect/Stages.h"
#include "red/Pipelines/Pipelines.h"
#include "red/Schedule/Common/GroupShape.h"
#include "red/Schedule/Common/Tuning.h"
#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Cpu/CpuTarget.h"
#include "red/Schedule/Cpu/SelectMethod.h"
#include "red/Schedule/Cpu/SortMethod.h"
#include "red/Schedule/Cpu/TileCpu.h"
#include "red/Schedule/Gpu/GpuSchedule.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Pass/PassManager.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDEXPLAIN
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

static StringRef explain(Family family) {
  if (family == Family::Row)
    return "a row reduction, since a reduced axis is the fastest in memory";
  if (family == Family::Column)
    return "a column reduction, since a kept axis is the fastest in memory";
  return "a narrow column reduction, since the fastest axis is kept, but is "
         "short beside the reduced one";
}

static void explain(raw_ostream &out, CpuVersionAttr version) {
  out << stringifyCpuStrategy(version.getStrategy()) << ", because ";
  describe(version).explain(out, version);
  if (version.getStrided())
    out << "; it gathers, and so takes any stride";
  if (version.getAcrossSegments())
    out << "; each result comes from many such rows, whose states merge in "
           "vectors";
}

static void explain(raw_ostream &out, GpuVersionAttr version) {
  out << stringifyGpuStrategy(version.getStrategy()) << ", because ";
  if (version.getStrategy() == GpuStrategy::NarrowColumns)
    out << "a block reads many short rows as one wide row";
  else if (version.getBlocksPerRow() == 0)
    out << "a slice gets as many warps and blocks as its leaves need";
  else if (version.getBlocksPerRow() != 1)
    out << "a slice is too long for one block, so several take a part each, "
           "and their states are merged";
  else if (version.getWarpsPerRow() > 1)
    out << "a slice needs " << version.getWarpsPerRow()
        << " warps, which meet in shared memory";
  else if (version.getLanesPerRow() > 1)
    out << "a slice fits in the registers of " << version.getLanesPerRow()
        << " lanes, which shuffle";
  else
    out << "a slice fits in the registers of one thread";
  if (version.getLoadWidth() == 1)
    out << "; single loads take any alignment";
  else
    out << "; loads of " << version.getLoadWidth() << " need aligned operands";
}

template <typename Schedule>
static void explainVersions(raw_ostream &out, Schedule schedule) {
  if (schedule.getVersions().size() > 1)
    out << "\n  the first of these that fits is chosen at run time";
  std::optional<Family> previous;
  for (auto version : schedule.getVersions()) {
    Family family = getFamily(version.getStrategy());
    if (std::exchange(previous, family) != family)
      out << "\n  as " << explain(family) << ":";
    out << "\n    strategy: ";
    explain(out, version);
  }
}

static void explainSort(raw_ostream &out, StridedOp op, const Layout &layout) {
  if (!op.getCpuSchedule()) {
    out << "\n    strategy: merge sort, because each element then finds its "
           "place by itself";
    return;
  }
  SortMethod method(op, layout, Index(nullptr, Value()));
  if (!method.usesLanes.isFalse())
    out << "\n    strategy: a slice in each lane, because k is tiny, where "
           "slices are short or columns";
  if (!method.usesLanes.isTrue() && !method.isWhole.isFalse())
    out << "\n    strategy: a sort by digits, or of few elements by ranks, "
           "because k is not small beside the slice";
  if (!method.usesLanes.isTrue() && !method.isWhole.isTrue())
    out << "\n    strategy: a buffer of candidates, because k is small beside "
           "the slice";
}

static void explainSelection(raw_ostream &out, StridedOp op,
                             const Layout &layout) {
  Index method = op.getCpuSchedule()
                     ? chooseSelectMethod(op, layout)
                     : static_cast<int64_t>(SelectMethod::Plain);
  auto list = [&](SelectMethod own, StringRef text) {
    if (!(method == own).isFalse())
      out << "\n    strategy: " << text;
  };
  if (op.getWindow() || !op.getCpuSchedule())
    list(SelectMethod::Plain,
         usesSlidingLists(SelectShape(op, layout))
             ? "two sorted lists, because neighbouring windows share all but "
               "one element"
             : "a sort of each slice, because its time does not depend on the "
               "ranks");
  list(SelectMethod::Network,
       "a sorting network with a slice in each lane, where slices are short");
  if (op.getWindow())
    list(SelectMethod::Sliding,
         "a window in order in each lane, because each step changes one key");
  list(SelectMethod::Rows,
       "quickselect on a copy of each slice, where slices fit in a cache");
  list(SelectMethod::Columns, "quickselect on a copy of a strip of slices, "
                              "where those are columns that fit in a cache");
  list(SelectMethod::Shared,
       "all threads on each slice, where slices are long; for a few ranks, in "
       "one pass after a sample");
}

static void explainGroups(raw_ostream &out, StridedOp op,
                          const Layout &layout) {
  GroupShape shape(op, layout);
  if (!op.getCpuSchedule()) {
    out << "\n    strategy: "
        << (shape.hasLabels ? "a sort of the labels, and then " : "")
        << "a thread for each leaf of each column, because groups differ in "
           "size";
    return;
  }
  auto list = [&](Condition mayRun, StringRef method, StringRef reason) {
    if (!mayRun.isFalse())
      out << "\n    strategy: " << method << ", where " << reason;
  };
  StringRef wide = "many columns lie side by side";
  StringRef narrow = "few columns lie side by side";
  if (!shape.hasLabels) {
    list(shape.isWide, "vectors across the columns", wide);
    return list(!shape.isWide, "vectors along each segment", narrow);
  }
  list(!shape.isWide, "a table of states for each block of labels", narrow);
  list(shape.hasWideBlocks(), "a table of rows for each block of labels",
       "many columns lie side by side, and the groups are large");
  list(shape.isWide && !shape.hasWideBlocks(),
       "a sort of the labels, and then vectors across the columns",
       "many columns lie side by side, and the groups are small");
}

static void explainStages(raw_ostream &out, StridedOp op) {
  Stages stages(op);
  out << "\n  fused in stages:";
  for (unsigned stage = 0; stage < stages.countReductions(); ++stage) {
    out << (stage == 0 ? "" : "; then");
    llvm::ListSeparator separator(" and");
    for (CombinerOpInterface combiner : op.getCombiners())
      if (stages.getStageOfTerms(combiner) == stage)
        out << separator << ' ' << combiner.getKindName();
  }
  if (stages.writesAnyPoints())
    out << "; then a result for each element";
}

static void explainLibraryCalls(raw_ostream &out, StridedOp op) {
  SetVector<StringRef> names;
  for (Operation *inner : collectOps<Operation *>(op))
    if (isa<arith::RemFOp, math::AcoshOp, math::AcosOp, math::AsinhOp,
            math::AsinOp, math::Atan2Op, math::AtanhOp, math::AtanOp,
            math::CbrtOp, math::CoshOp, math::CosOp, math::ErfcOp, math::Exp2Op,
            math::Log10Op, math::Log2Op, math::PowFOp, math::SincosOp,
            math::SinhOp, math::SinOp, math::TanOp>(inner) &&
        !isInlineFunction(inner))
      names.insert(inner->getName().getStringRef());
  for (StringRef name : names)
    out << "\n  '" << name
        << "' stays scalar, because it calls libm for each element";
}

static void explainStrategy(raw_ostream &out, StridedOp op,
                            const Layout &layout) {
  CpuScheduleAttr cpu = op.getCpuSchedule();
  switch (op.getForm()) {
  case Form::Reduction:
  case Form::Staged:
    return cpu ? explainVersions(out, cpu)
               : explainVersions(out, op.getGpuSchedule());
  case Form::InOrder:
    out << "\n    strategy: the logical order, because the merge is not "
           "`commutative`";
    return;
  case Form::Contraction:
    out << "\n    strategy: tiles of results in registers, because it is a "
           "contraction, whose inputs serve many results";
    return;
  case Form::Scan:
    if (!scansRows(layout).isFalse())
      out << "\n    strategy: a scan of rows, where a slice's results adjoin";
    if (!scansRows(layout).isTrue())
      out << "\n    strategy: a scan down columns, where a slice's results do "
             "not adjoin";
    return;
  case Form::Window:
    out << "\n    strategy: windows of ";
    llvm::interleave(op.getWindow().getSize().asArrayRef(), out, " x ");
    out << (hasSmallWindows(op)
                ? " straight from the inputs, because they are small"
                : " from runs that double in length, because neighbouring "
                  "windows share them");
    return;
  case Form::Grouped:
    return explainGroups(out, op, layout);
  case Form::Map:
    out << "\n    strategy: "
        << (cpu ? "vectors along the last group" : "a thread for each 16 bytes")
        << ", because nothing is reduced";
    return;
  case Form::Sort:
    return explainSort(out, op, layout);
  case Form::Select:
  case Form::WindowSelect:
    return explainSelection(out, op, layout);
  }
}

static void explain(StridedOp op, const Tuning &tuning) {
  Layout layout = Layout::read(op, {}, nullptr);
  std::string text;
  llvm::raw_string_ostream out(text);
  describeWork(out, op);
  if (op.isStaged())
    explainStages(out, op);
  out << "\n  normal form: " << describeLayout(layout);
  explainStrategy(out, op, layout);

  CpuScheduleAttr cpu = op.getCpuSchedule();
  if (cpu)
    explainLibraryCalls(out, op);
  if (std::optional<int64_t> bytes =
          cpu ? countBytes(op, layout).getConstant() : std::nullopt)
    out << "\n  threads: up to "
        << std::max<int64_t>(*bytes / cpu.getGrain(), 1) << ", one for each "
        << cpu.getGrain() << " of its " << *bytes << " bytes";
  if (op.getScheduleAttr())
    out << "\n  schedule"
        << (tuning.entries.count(getTuningKey(op, layout))
                ? ", unless stale from the tuning file: "
                : ": ")
        << op.getScheduleAttr();
  emitRemark(op.getLoc(), text);
}

namespace {
struct Explain final : red::impl::RedExplainBase<Explain> {
  using RedExplainBase::RedExplainBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    RedExplainBase::getDependentDialects(registry);
    OpPassManager passes(ModuleOp::getOperationName());
    addNormalization(passes, Raising::All, /*fuse=*/true, Staging::On);
    passes.getDependentDialects(registry);
  }

  void runOnOperation() override {
    // A pass may run a pipeline only on what lies inside its own op.
    ModuleOp copy = getOperation().clone();
    copy.removeSymNameAttr();
    getOperation().push_back(copy);
    if (failed(explainAll(copy)))
      signalPassFailure();
    copy.erase();
  }

  LogicalResult explainAll(ModuleOp module) {
    if (target != "cpu" && target != "gpu")
      return emitError(module.getLoc(),
                       "expected cpu or gpu for `target`, found '")
             << target << "'";
    SmallVector<StridedOp> given = collectOps<StridedOp>(module);
    bool isForGpu = target == "gpu" || llvm::any_of(given, [](StridedOp op) {
                      return op.getGpuSchedule();
                    });
    OpPassManager fusion(ModuleOp::getOperationName());
    addFusion(fusion, Raising::All, /*fuse=*/true, Staging::Explained);
    if (failed(runPipeline(fusion, module)))
      return failure();
    explainScalarOps(module);

    OpPassManager passes(ModuleOp::getOperationName());
    addLayout(passes, /*fuse=*/true, isForGpu);
    RedTileCpuOptions cpuOptions;
    RedTileGpuOptions gpuOptions;
    cpuOptions.cpu = cpu;
    cpuOptions.tuning = gpuOptions.tuning = tuning;
    passes.addPass(isForGpu ? createRedTileGpu(gpuOptions)
                            : createRedTileCpu(cpuOptions));
    if (failed(runPipeline(passes, module)))
      return failure();
    std::optional<Tuning> file =
        Tuning::read(tuning,
                     isForGpu ? GpuTarget::of(module).name.str()
                              : CpuTarget::lookup(cpu, module.getLoc())->name,
                     module.getLoc());
    for (StridedOp op : collectOps<StridedOp>(module))
      explain(op, file.value_or(Tuning("")));
    return success();
  }
};
} // namespace

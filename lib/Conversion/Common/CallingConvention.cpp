#include "CallingConvention.h"

#include "Contraction.h"
#include "Groups.h"
#include "InOrder.h"
#include "MergeSort.h"
#include "Operands.h"
#include "PlainSelection.h"
#include "Scan.h"
#include "WindowTile.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"
#include "red/Combiner/CombinerSet.h"
#include "red/Support/Limits.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kWorkspaceAlignment = 64;
/// The tiles of the reference for windows, which needs no particular size.
static constexpr TileLimits kPlainTile{4096, 4096, 1, 1};

void red::emitStatusCheck(Emitter &emitter, Index status) {
  emitter.when(status != RedSuccess, [&] {
    Value code = Lanes::index(emitter, emitter.getI32Type(), 1, status);
    emitter.callExternal(kFailFunctionName, {}, code);
  });
}

Index red::emitGpuStatus(Emitter &emitter) {
  return emitter.toIndex(emitter.callExternal(kGpuStatusFunctionName,
                                              emitter.getI32Type(), {})[0]);
}

Value red::findMarkedArgument(func::FuncOp function, StringRef attrName) {
  for (BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), attrName))
      return argument;
  return nullptr;
}

/// Windows over an empty input still have their padding to work on. Without
/// elements or without groups, offsets or labels must still be checked.
static Condition hasWork(StridedOp op, const Layout &layout) {
  if (op.isGrouped())
    return GroupShape(op, layout).columns != 0;
  return countPoints(layout.kept) != 0 && (op.getFormInfo().layout.hasWindows ||
                                           countPoints(layout.reduced) != 0);
}

Index red::checkPositions(Type position, Index elements, bool needsElement,
                          Index otherwise) {
  int64_t largest = llvm::maxIntN(position.getIntOrFloatBitWidth());
  Index status = select(elements - 1 > largest, RedPositionOverflow, otherwise);
  return needsElement ? select(elements == 0, RedEmptySlice, status) : status;
}

Index red::checkSlices(Block &body, Index elements) {
  Index status = RedSuccess;
  for (RankOp rank : body.getOps<RankOp>())
    status = checkPositions(rank.getPosition().getType(), elements,
                            /*needsElement=*/false, status);
  for (CombineOp combine : body.getOps<CombineOp>())
    if (CombinerAttr combiner = combine.getCombiner();
        combiner.findsPosition() && !combiner.getWithElement() &&
        !combiner.getPartial())
      status =
          checkPositions(combiner.getResult(), elements,
                         /*needsElement=*/combine.getKeys().empty(), status);
  return status;
}

Index red::checkLayout(Form form, Block &body, const Layout &layout) {
  WindowAttr window = findWindow(form, body);
  Index status = checkSlices(body, window ? window.countPlaces()
                                          : countPoints(layout.reduced));
  if (form != Form::Sort &&
      llvm::all_of(body.getOps<PickOp>(),
                   [](PickOp pick) { return pick.getRank() != nullptr; }))
    return status;
  return select(layout.kept.front().extent > countPoints(layout.reduced),
                RedTooFewElements, status);
}

static void emitEmptySlices(Emitter &emitter, const Core &core,
                            Backend &backend) {
  if (core.op.selects())
    return emitEmptySelection(emitter, core, backend);
  CombinerSet combiners(core.op, {});
  Operands operands(emitter, core.op, core.operands);
  backend.emitForEach(
      emitter, core, "empty", countPoints(core.layout.kept), [&](Index slice) {
        Point point = locate({core.layout.offsets}, core.layout.kept, slice);
        operands.write({point.offsets},
                       combiners.finish(combiners.identity(emitter, 1), 0));
      });
}

void Backend::emitInOrder(Emitter &emitter, const Core &core) {
  auto forEach = [&](StringRef role, Index count,
                     function_ref<void(Index)> body) {
    emitForEach(emitter, core, role, count, body);
  };
  InOrderReducer reducer(emitter, core, getInstructions());
  reducer.reduceParts(forEach, [&](const Point &first, Span elements) {
    return reducer.reduceScalars(first, elements);
  });
  reducer.mergeParts(forEach);
}

void Backend::emitContraction(Emitter &emitter, const Core &core) {
  const Layout &layout = core.layout;
  emitForEach(
      emitter, core, "slices", countPoints(layout.kept), [&](Index slice) {
        contractSlice(emitter, core, getInstructions(),
                      locate({layout.offsets}, layout.kept, slice).offsets);
      });
}

void Backend::emitScan(Emitter &emitter, const Core &core) {
  Scanner scanner(emitter, core, getInstructions());
  emitForEach(emitter, core, "slices", countPoints(core.layout.kept),
              [&](Index slice) { scanSlice(scanner, slice); });
}

Index Backend::emitWindowWorkspaceBytes(StridedOp op, const Layout &layout,
                                        Index) {
  return countPlainWindowBytes(op, layout, getInstructions(), kPlainTile);
}

void Backend::emitWindows(Emitter &emitter, const Core &core) {
  emitPlainWindows(
      emitter, core, getInstructions(), kPlainTile,
      [&](StringRef role, Index count, function_ref<void(Index)> body) {
        emitForEach(emitter, core, role, count, body);
      });
}

Index Backend::emitGroupWorkspaceBytes(StridedOp op, const Layout &layout,
                                       Index) {
  return countPlainGroupBytes(op, layout, getInstructions());
}

Index Backend::emitGroups(Emitter &emitter, const Core &core) {
  struct OneThread final : Workers {
    explicit OneThread(Emitter &emitter) : emitter(emitter) {}
    void forEach(StringRef, Index count, Index,
                 function_ref<void(Index)> body) override {
      emitter.loop(count, body);
    }
    Emitter &emitter;
  } workers(emitter);
  GroupWork work(emitter, core, getInstructions(), workers);
  return emitPlainGroups(work);
}

void Backend::emitMap(Emitter &emitter, const Core &core) {
  Operands operands(emitter, core.op, core.operands, getInstructions());
  emitForEach(
      emitter, core, "map", countPoints(core.layout.kept), [&](Index number) {
        operands.write(
            {locate({core.layout.offsets}, core.layout.kept, number).offsets},
            {});
      });
}

Index Backend::emitSortWorkspaceBytes(StridedOp op, const Layout &layout,
                                      Index) {
  return countMergeBytes(SortShape(op, layout), 1);
}

void Backend::emitSort(Emitter &emitter, const Core &core) {
  emitMergeSort(emitter, core, *this);
}

Index Backend::emitSelectionWorkspaceBytes(StridedOp op, const Layout &layout,
                                           Index threads) {
  return countPlainSelectionBytes(op, layout, threads, *this, kDeviceBatch);
}

void Backend::emitSelection(Emitter &emitter, const Core &core) {
  emitPlainSelection(
      emitter, core, *this, kDeviceBatch,
      [&](StringRef role, Index count, function_ref<void(Index)> body) {
        emitForEach(emitter, core, role, count, body);
      });
}

/// For a layout that is not empty. Gives a RedStatus.
static Index emitForm(Emitter &emitter, const Core &core, Backend &backend) {
  switch (core.op.getForm()) {
  case Form::Reduction:
  case Form::Staged:
    backend.emitReduction(emitter, core);
    break;
  case Form::InOrder:
    backend.emitInOrder(emitter, core);
    break;
  case Form::Contraction:
    backend.emitContraction(emitter, core);
    break;
  case Form::Scan:
    backend.emitScan(emitter, core);
    break;
  case Form::Window:
    backend.emitWindows(emitter, core);
    break;
  case Form::Grouped:
    return backend.emitGroups(emitter, core);
  case Form::Map:
    backend.emitMap(emitter, core);
    break;
  case Form::Sort:
    backend.emitSort(emitter, core);
    break;
  case Form::Select:
  case Form::WindowSelect:
    backend.emitSelection(emitter, core);
    break;
  }
  return RedSuccess;
}

/// For a layout that is not empty.
static Index countWorkspaceBytes(StridedOp op, const Layout &layout,
                                 Index threads, Backend &backend) {
  switch (op.getForm()) {
  case Form::Reduction:
  case Form::Staged:
    return backend.emitWorkspaceBytes(op, layout, threads);
  case Form::InOrder:
    return countInOrderBytes(op, layout);
  case Form::Contraction:
    return backend.emitContractionWorkspaceBytes(op, layout, threads);
  case Form::Scan:
    return backend.emitScanWorkspaceBytes(op, layout, threads);
  case Form::Window:
    return backend.emitWindowWorkspaceBytes(op, layout, threads);
  case Form::Grouped:
    return backend.emitGroupWorkspaceBytes(op, layout, threads);
  case Form::Map:
    return 0;
  case Form::Sort:
    return backend.emitSortWorkspaceBytes(op, layout, threads);
  case Form::Select:
  case Form::WindowSelect:
    return backend.emitSelectionWorkspaceBytes(op, layout, threads);
  }
  llvm_unreachable("every form has a workspace");
}

/// Does the work if it `isDue`. Gives `status`, or what the work has found.
static Index emitWork(Emitter &emitter, const Core &core, Backend &backend,
                      Condition isDue, Index status) {
  auto work = [&] { return emitForm(emitter, core, backend); };
  if (core.op.isGrouped())
    return emitter.chooseIndex(isDue && hasWork(core.op, core.layout), work,
                               [&] { return status; });
  emitter.when(isDue, [&] {
    emitter.when(hasWork(core.op, core.layout), work, [&] {
      if (core.op.getFormInfo().reducesSlices && !core.op.getWindow())
        emitEmptySlices(emitter, core, backend);
    });
  });
  return status;
}

/// The word in the names of the op's functions, as in `red_sum_0`.
static StringRef getName(StridedOp op) {
  return op.getForm() == Form::Reduction
             ? op.getCombiners().front().getKindName()
             : stringifyForm(op.getForm());
}

MemRefType red::getBytesType(Builder &builder) {
  return MemRefType::get(ShapedType::kDynamic, builder.getI8Type());
}

Value Backend::emitNoWorkspace(Emitter &emitter) {
  Value none = emitter.allocateOnStack(emitter.getI8Type(), 0);
  return memref::CastOp::create(emitter, getBytesType(emitter), none);
}

void Backend::withWorkspace(Emitter &emitter, Index bytes,
                            function_ref<void(Value)> use) {
  Value workspace = memref::AllocOp::create(
      emitter, getBytesType(emitter), bytes.get(emitter),
      emitter.getI64IntegerAttr(kWorkspaceAlignment));
  use(workspace);
  // Otherwise upstream's deallocation, in a host's pipeline, refuses the free.
  for (Operation *op :
       {memref::DeallocOp::create(emitter, workspace).getOperation(),
        workspace.getDefiningOp()})
    op->setAttr(bufferization::BufferizationDialect::kManualDeallocation,
                emitter.getUnitAttr());
}

namespace {
/// The functions of one reduction.
struct CoreFunctions {
  StridedOp op;
  func::FuncOp core;
  /// Null if the core needs no workspace.
  func::FuncOp workspace;
};

class Converter {
public:
  Converter(ModuleOp module, Backend &backend)
      : symbols(module), backend(backend) {}

  void convert(StridedOp op) {
    Emitter emitter(op, symbols);
    Index threads = backend.emitThreadCount(
        emitter, op, Layout::read(op, op.getDynamicLayout(), &emitter));
    const CoreFunctions *functions =
        llvm::find_if(defined, [&](const CoreFunctions &other) {
          return isSame(op, other.op);
        });
    if (functions == defined.end())
      functions = &defined.emplace_back(define(emitter, op, threads.is(1)));
    emitCall(emitter, op, *functions, threads);
  }

private:
  static bool isSame(StridedOp a, StridedOp b) {
    auto constants = [](StridedOp op) {
      return llvm::map_to_vector(op.getDynamicLayout(), [](Value value) {
        return getConstantIntValue(value);
      });
    };
    return a.getProperties() == b.getProperties() &&
           a->getDiscardableAttrDictionary() ==
               b->getDiscardableAttrDictionary() &&
           llvm::equal(a->getOperandTypes(), b->getOperandTypes()) &&
           constants(a) == constants(b) &&
           OperationEquivalence::isRegionEquivalentTo(
               &a.getRegion(), &b.getRegion(),
               OperationEquivalence::IgnoreLocations);
  }

  /// Returns null where the answer is always 0.
  func::FuncOp defineWorkspace(Emitter &emitter, StridedOp op, StringRef name,
                               bool isSerial) {
    Type index = emitter.getIndexType();
    func::FuncOp function = emitter.createFunction(
        (name + "_workspace").str(),
        SmallVector<Type>(op.getDynamicLayout().size() + 1, index), index);
    bool isNeeded = false;
    emitter.define(function, [&](ValueRange arguments) {
      Layout layout = Layout::read(op, arguments, &emitter);
      Index threads = isSerial ? 1 : emitter.index(arguments.back());
      Index bytes = emitter.chooseIndex(
          hasWork(op, layout),
          [&] { return countWorkspaceBytes(op, layout, threads, backend); },
          [] { return Index(0); });
      isNeeded = !bytes.is(0);
      func::ReturnOp::create(emitter, bytes.get(emitter));
    });
    if (isNeeded)
      return function;
    symbols.erase(function);
    return nullptr;
  }

  CoreFunctions define(Emitter &emitter, StridedOp op, bool isSerial) {
    SmallVector<Type> types(op->getOperandTypes());
    types.append({getBytesType(emitter),
                  LLVM::LLVMPointerType::get(op.getContext()),
                  emitter.getIndexType()});

    func::FuncOp function = emitter.createFunction(
        ("red_" + getName(op) + "_" + Twine(defined.size())).str(), types,
        emitter.getI32Type());
    function.setArgAttr(types.size() - 2, kContextAttrName,
                        emitter.getUnitAttr());
    function.setArgAttr(types.size() - 1, kThreadsAttrName,
                        emitter.getUnitAttr());
    CoreFunctions functions{
        op, function,
        defineWorkspace(emitter, op, function.getName(), isSerial)};

    emitter.define(function, [&](ValueRange arguments) {
      ValueRange dynamicLayout =
          arguments.slice(op.getBuffers().size(), op.getDynamicLayout().size());
      Core core{op,
                function.getName(),
                arguments.take_front(op->getNumOperands()),
                Layout::read(op, dynamicLayout, &emitter),
                arguments[op->getNumOperands()],
                isSerial ? 1 : max(emitter.index(arguments.back()), 1)};
      Index status = checkLayout(op.getForm(), *op.getBody(), core.layout);
      if (functions.workspace) {
        Index needed =
            callWorkspace(emitter, functions, dynamicLayout, core.threads);
        Index given = emitter.index(
            memref::getMixedSize(emitter, op.getLoc(), core.workspace, 0));
        status = select(given < needed, RedWorkspaceTooSmall, status);
      }
      Condition isWanted = emitter.index(arguments.back()) != kOnlyCheck;
      status = emitWork(emitter, core, backend,
                        status == RedSuccess && isWanted, status);
      Index ofWork = backend.emitWorkStatus(emitter);
      status = ofWork.is(RedSuccess)
                   ? status
                   : select(status == RedSuccess, ofWork, status);
      func::ReturnOp::create(
          emitter,
          Value(Lanes::index(emitter, emitter.getI32Type(), 1, status)));
    });
    return functions;
  }

  static Index callWorkspace(Emitter &emitter, const CoreFunctions &functions,
                             ValueRange dynamicLayout, Index threads) {
    SmallVector<Value> arguments(dynamicLayout);
    arguments.push_back(threads.get(emitter));
    return emitter.index(
        func::CallOp::create(emitter, functions.workspace, arguments)
            .getResult(0));
  }

  void emitCall(Emitter &emitter, StridedOp op, const CoreFunctions &functions,
                Index threads) {
    auto callCore = [&](Value workspace) {
      SmallVector<Value> arguments(op->getOperands());
      Type pointer = LLVM::LLVMPointerType::get(op.getContext());
      arguments.append({workspace, LLVM::ZeroOp::create(emitter, pointer),
                        threads.get(emitter)});
      Value status =
          func::CallOp::create(emitter, functions.core, arguments).getResult(0);
      emitStatusCheck(emitter, emitter.toIndex(status));
    };
    Index bytes =
        functions.workspace
            ? callWorkspace(emitter, functions, op.getDynamicLayout(), threads)
            : 0;
    emitter.when(
        bytes == 0, [&] { callCore(backend.emitNoWorkspace(emitter)); },
        [&] { backend.withWorkspace(emitter, bytes, callCore); });
  }

  SymbolTable symbols;
  Backend &backend;
  SmallVector<CoreFunctions> defined;
};
} // namespace

static void eraseDeadOps(FunctionOpInterface function) {
  function.getFunctionBody().walk<WalkOrder::PostOrder, ReverseIterator>(
      [](Operation *op) {
        if (isOpTriviallyDead(op))
          op->erase();
      });
}

LogicalResult red::verifyPlacement(ModuleOp module) {
  for (StridedOp op : collectOps<StridedOp>(module))
    if (!isInHostFunction(op, module))
      return reportLimit(op.getLoc(),
                         "a reduction in a function of the top module, outside "
                         "GPU code and ops that are not registered",
                         "one elsewhere");
  return success();
}

void red::convertToCalls(ModuleOp module, Backend &backend) {
  SmallVector<StridedOp> ops = collectOps<StridedOp>(module);
  Converter converter(module, backend);
  for (StridedOp op : ops)
    converter.convert(op);
  for (StridedOp op : ops)
    op.erase();

  // Emitters leave repeated and unused arithmetic behind, for brevity's sake.
  IRRewriter rewriter(module.getContext());
  DominanceInfo dominance;
  for (auto function : collectOps<FunctionOpInterface>(module))
    if (function->hasAttr(Emitter::kGeneratedAttrName)) {
      eraseDeadOps(function);
      eliminateCommonSubExpressions(rewriter, dominance, function);
    }
}

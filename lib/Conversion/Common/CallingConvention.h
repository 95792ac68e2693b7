// Turns reductions into calls of core functions.
//
//   core(buffers..., layout..., scalars..., workspace, context, threads)
//       -> RedStatus
//   core_workspace(layout..., threads) -> bytes
//
// `layout` is the op's dynamic extents, strides and offsets. A core allocates
// nothing, and makes all its checks before it writes a result. Only the call
// site allocates, and it alone ends the process on a failure.

#ifndef RED_LIB_CONVERSION_COMMON_CALLINGCONVENTION_H
#define RED_LIB_CONVERSION_COMMON_CALLINGCONVENTION_H

#include "mlir/IR/BuiltinOps.h"
#include "red/Combiner/Numerics.h"
#include "red/Runtime/Runtime.h"
#include "red/Support/Emitter.h"
#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// These mark the two arguments of a core that its parallel loops need.
inline constexpr StringLiteral kContextAttrName = "red.context";
inline constexpr StringLiteral kThreadsAttrName = "red.threads";

/// The module attribute that says where `convert-red-to-gpu` has put the
/// buffers: "host" or "device".
inline constexpr StringLiteral kMemoryAttrName = "red.memory";

/// Marks a function whose callers never ask what it would allocate, so that
/// `red-export` need not find out.
inline constexpr StringLiteral kNoPlanAttrName = "red.no_plan";

/// Passed as the number of threads, this makes a core run its checks and no
/// work.
inline constexpr int64_t kOnlyCheck = 0;

/// The functions of the runtime that call sites declare; see Runtime.h.
inline constexpr StringLiteral kFailFunctionName = "redFail";
inline constexpr StringLiteral kGpuStatusFunctionName = "redGpuTakeStatus";

/// The arguments of a core function.
struct Core {
  mutable StridedOp op;
  StringRef name;
  /// One for each operand of `op`.
  ValueRange operands;
  Layout layout;
  Value workspace;
  Index threads;
};

/// How one device does the work of a core. `convertToCalls` emits all the rest.
class Backend {
public:
  virtual ~Backend() = default;

  /// The most threads for a call, emitted at its site.
  virtual Index emitThreadCount(Emitter &, StridedOp, const Layout &) {
    return 1;
  }
  /// The bytes of workspace and the work of a reduction, staged or not. Like
  /// the methods of the other forms, they are called only if the layout is not
  /// empty.
  virtual Index emitWorkspaceBytes(StridedOp, const Layout &,
                                   Index /*threads*/) {
    return 0;
  }
  virtual void emitReduction(Emitter &emitter, const Core &core) = 0;
  /// By default, the other forms need nothing but `emitForEach`.
  virtual void emitInOrder(Emitter &emitter, const Core &core);
  virtual Index emitContractionWorkspaceBytes(StridedOp, const Layout &,
                                              Index /*threads*/) {
    return 0;
  }
  virtual void emitContraction(Emitter &emitter, const Core &core);
  virtual Index emitScanWorkspaceBytes(StridedOp, const Layout &,
                                       Index /*threads*/) {
    return 0;
  }
  virtual void emitScan(Emitter &emitter, const Core &core);
  virtual Index emitWindowWorkspaceBytes(StridedOp op, const Layout &layout,
                                         Index threads);
  virtual void emitWindows(Emitter &emitter, const Core &core);
  virtual Index emitGroupWorkspaceBytes(StridedOp op, const Layout &layout,
                                        Index threads);
  /// Gives a RedStatus, since labels and offsets can be wrong.
  virtual Index emitGroups(Emitter &emitter, const Core &core);
  virtual void emitMap(Emitter &emitter, const Core &core);
  virtual Index emitSortWorkspaceBytes(StridedOp op, const Layout &layout,
                                       Index threads);
  virtual void emitSort(Emitter &emitter, const Core &core);
  virtual Index emitSelectionWorkspaceBytes(StridedOp op, const Layout &layout,
                                            Index threads);
  virtual void emitSelection(Emitter &emitter, const Core &core);

  /// Runs `body` on each number below `count`, in any order.
  virtual void emitForEach(Emitter &emitter, const Core &, StringRef /*role*/,
                           Index count, function_ref<void(Index)> body) {
    emitter.loop(count, body);
  }
  virtual Instructions getInstructions() const { return {}; }
  /// The status of the work that a core has started.
  virtual Index emitWorkStatus(Emitter &) { return RedSuccess; }

  /// Gives `use` a `memref<?xi8>` that lasts until its work is done.
  virtual void withWorkspace(Emitter &emitter, Index bytes,
                             function_ref<void(Value)> use);
  /// The workspace to pass to a core that needs none.
  virtual Value emitNoWorkspace(Emitter &emitter);
};

/// The RedStatus of an op that gives positions of the type `position`, in
/// slices of so many `elements`. If it `needsElement`, an empty slice is an
/// error too. If nothing is wrong, the result is `otherwise`.
Index checkPositions(Type position, Index elements, bool needsElement,
                     Index otherwise = RedSuccess);

/// The RedStatus that slices of so many `elements` cause in the internal op
/// that has this `body`.
Index checkSlices(Block &body, Index elements);

/// The same for the slices of `layout`. A sort also needs an element for each
/// of its places.
Index checkLayout(Form form, Block &body, const Layout &layout);

/// Checks that each `red.strided` is where a call can stand.
LogicalResult verifyPlacement(ModuleOp module);

/// Replaces each `red.strided` in `module`. Equal ops share their functions.
void convertToCalls(ModuleOp module, Backend &backend);

/// The argument of a core that has the mark `attrName`. Null elsewhere.
Value findMarkedArgument(func::FuncOp function, StringRef attrName);

/// Takes the status of this thread's GPU calls since it was last taken.
Index emitGpuStatus(Emitter &emitter);

/// The type of a workspace.
MemRefType getBytesType(Builder &builder);

/// Emits a call that ends the process unless `status` is RedSuccess.
void emitStatusCheck(Emitter &emitter, Index status);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_CALLINGCONVENTION_H

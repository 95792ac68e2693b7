#include "ListKernels.h"

#include "Pipelines/DescribeWork.h"
#include "red/Dialect/ElementTypes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::red;

/// An op that is no kernel is a view of its operands, or computes a scalar.
static bool isKernel(Operation *op) {
  return isa<DestinationStyleOpInterface, tensor::PadOp, tensor::ConcatOp>(op);
}

namespace {
class KernelLister {
public:
  KernelLister(const FusedFunction &fused, const std::optional<Work> &work,
               ArrayRef<const char *> given)
      : work(work) {
    for (BlockArgument argument : fused.function.getArguments())
      names[argument] = given[argument.getArgNumber()];
    Operation *end = fused.function.front().getTerminator();
    for (auto [number, result] : llvm::enumerate(end->getOperands())) {
      Value whole = result;
      while (isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                             tensor::ExpandShapeOp>(whole.getDefiningOp()))
        whole = whole.getDefiningOp()->getOperand(0);
      names.try_emplace(whole, given[fused.numArguments + number]);
    }
  }

  std::string list(func::FuncOp function) {
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isKernel(op))
        return WalkResult::advance();
      listKernel(op);
      return WalkResult::skip();
    });
    out << numKernels << (numKernels == 1 ? " kernel, " : " kernels, ");
    if (numStored == 0)
      out << "and nothing is stored but the results";
    else if (work)
      out << "with " << storedBytes << " bytes stored between them";
    else
      out << "with stored arrays whose sizes are known only in the call";
    return text;
  }

private:
  const Work::Item *findItem(Operation *op) const {
    if (!work)
      return nullptr;
    const auto *found = llvm::find_if(
        work->items, [&](const Work::Item &item) { return item.op == op; });
    return found == work->items.end() ? nullptr : found;
  }

  /// Adds the names of the arrays that `value` is, or is a view of.
  void findSources(Value value, SetVector<StringRef> &sources) {
    if (!isa<ShapedType>(value.getType()))
      return;
    if (auto found = names.find(value); found != names.end())
      sources.insert(found->second);
    else if (Operation *view = value.getDefiningOp())
      for (Value operand : view->getOperands())
        findSources(operand, sources);
  }

  void listKernel(Operation *op) {
    out << "kernel " << ++numKernels << ": ";
    if (auto generic = dyn_cast<GenericOp>(op))
      describeWork(out, generic);
    else
      out << op->getName();
    const Work::Item *item = findItem(op);
    if (item && item->repeat)
      out << ", for " << item->repeat->height << " of " << item->repeat->rows
          << " rows at a time";

    SetVector<StringRef> sources;
    for (Value operand : op->getOperands())
      findSources(operand, sources);
    if (!sources.empty()) {
      out << "\n  reads ";
      llvm::interleaveComma(sources, out);
    }
    // The results of a function may share a name, as its checks do.
    llvm::StringSet<> written;
    for (OpResult result : op->getResults())
      if (!names.contains(result))
        listStored(result, item);
      else if (written.insert(names[result]).second)
        out << "\n  writes " << names[result];
    out << '\n';
  }

  void listStored(OpResult result, const Work::Item *item) {
    names[result] = "t" + std::to_string(++numStored);
    out << "\n  stores " << names[result] << ": ";
    if (!item) {
      out << result.getType();
      return;
    }
    size_t array =
        ArrayRef(item->buffers)
            .take_back(item->op.getNumResults())[result.getResultNumber()]
            .array;
    int64_t size = work->temporaries[array - work->numOperands].size;
    out << size << " x " << getElementTypeOrSelf(result);
    storedBytes += size * getElementBytes(result);
  }

  const std::optional<Work> &work;
  DenseMap<Value, std::string> names;
  int64_t numKernels = 0;
  int64_t numStored = 0;
  int64_t storedBytes = 0;
  std::string text;
  llvm::raw_string_ostream out{text};
};
} // namespace

std::string mlir::red::listKernels(const FusedFunction &fused,
                                   const std::optional<Work> &work,
                                   ArrayRef<const char *> names) {
  return KernelLister(fused, work, names).list(fused.function);
}

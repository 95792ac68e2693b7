#include "Streaming.h"

#include "Conversion/Common/Buffers.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

void red::streamInPieces(Operands &operands, size_t output, Index offset,
                         Lanes value) {
  int64_t lanes = std::min(value.size(),
                           kStreamedPieceBytes * 8 / operands.getBits(output));
  for (int64_t lane = 0; lane < value.size(); lane += lanes) {
    Access piece{Offsets(output + 1, offset + lane), {}, lanes};
    piece.isStreamed = true;
    operands.store(output, piece, value.slice(lane, lanes));
  }
}

OutputStream::OutputStream(Emitter &emitter, Operands &operands, size_t operand,
                           int64_t vectorBits)
    : emitter(emitter), operands(operands), operand(operand),
      lanes(vectorBits / operands.getBits(operand)) {}

int64_t OutputStream::getPerLine() const {
  return countPerLine(operands.getBits(operand));
}

Index OutputStream::getPhase(Index offset) const {
  Index address = getAddress(emitter, operands.getBuffer(operand)) /
                  (operands.getBits(operand) / 8);
  return (address + offset) % getPerLine();
}

std::pair<Index, Index> OutputStream::findWholeLines(Index offset,
                                                     Index count) const {
  int64_t perLine = getPerLine();
  Index begin = (perLine - getPhase(offset)) % perLine;
  return {begin, count - (count - begin) % perLine};
}

Value OutputStream::allocateSpool(int64_t elements) const {
  return emitter.allocateOnStack(
      getElementTypeOrSelf(operands.getBuffer(operand)), elements);
}

void OutputStream::copySteps(Value spool, Index base, Index begin, Index end,
                             int64_t step) const {
  emitter.loop(begin, end, step, [&](Index i) {
    Access access{Offsets(operand + 1, base + i), {}, step};
    access.isStreamed = step > 1;
    operands.store(operand, access, emitter.load(spool, i, step));
  });
}

void OutputStream::copy(Value spool, Index base, Index begin, Index end) const {
  copySteps(spool, base, begin, end, 1);
}

void OutputStream::copyLines(Value spool, Index base, Index begin,
                             Index end) const {
  copySteps(spool, base, begin, end, lanes);
}

void OutputStream::redirect(Condition isStreamed, Value spool,
                            function_ref<void()> write) const {
  Value output = operands.getBuffer(operand);
  auto either = MemRefType::get(
      ShapedType::kDynamic, getElementTypeOrSelf(output),
      StridedLayoutAttr::get(emitter.getContext(), ShapedType::kDynamic, {1}));
  Value ifStreamed = memref::CastOp::create(emitter, either, spool);
  Value otherwise = memref::CastOp::create(emitter, either, output);
  Value chosen = arith::SelectOp::create(emitter, isStreamed.get(emitter),
                                         ifStreamed, otherwise);
  operands.setBuffer(operand, chosen);
  write();
  operands.setBuffer(operand, output);
}

void OutputStream::spoolRun(Condition isStreamed, Index offset, Index count,
                            function_ref<void(Index)> write) const {
  int64_t perLine = getPerLine();
  int64_t capacity = kSpoolBytes / kCacheLineBytes * perLine;
  isStreamed = isStreamed && count >= kFewestStreamedLines * perLine &&
               count <= capacity;
  if (isStreamed.isFalse())
    return write(offset);

  Value spool = allocateSpool(capacity);
  redirect(isStreamed, spool, [&] { write(select(isStreamed, 0, offset)); });
  emitter.when(isStreamed, [&] {
    auto [begin, end] = findWholeLines(offset, count);
    copy(spool, offset, 0, begin);
    copyLines(spool, offset, begin, end);
    copy(spool, offset, end, count);
  });
}

void OutputStream::spoolRows(Condition isStreamed, Index offset, Index rows,
                             Index width,
                             function_ref<void(Span, Index)> write) const {
  if (isStreamed.isFalse())
    return write({0, rows}, 0);
  int64_t perLine = getPerLine();
  Value spool = allocateSpool(
      (kSpooledLines + kMostRowsTogether * kFewestStreamedLines + 2) * perLine);
  Index atOnce = select(
      isStreamed,
      roundUp(ceilDiv(kSpooledLines * perLine, width), kMostRowsTogether),
      max(rows, 1));
  // The spool starts at a line of the output, `base`. What is left of a line
  // after some rows moves to its start, and waits for the next rows.
  auto spoolSome = [&](Index row, Index base) {
    Span own{row, min(rows - row, atOnce)};
    redirect(isStreamed, spool,
             [&] { write(own, select(isStreamed, base, 0)); });
    Index filled = offset + (row + own.size) * width - base;
    Index whole = filled - filled % perLine;
    emitter.when(isStreamed, [&] {
      // The first line may be shared with earlier results.
      Index shared = select(base < offset, perLine, 0);
      copy(spool, base, max(offset - base, 0), shared);
      copyLines(spool, base, shared, whole);
      emitter.store(emitter.load(spool, whole, perLine), spool, 0);
    });
    return base + whole;
  };
  Index base =
      emitter.loopIndex(0, rows, atOnce, offset - getPhase(offset), spoolSome);
  emitter.when(isStreamed,
               [&] { copy(spool, base, 0, offset + rows * width - base); });
}

void red::finishStreaming(Emitter &emitter, Condition hasStreamed) {
  // Streamed stores are not ordered with the end of the task.
  auto fence = [&] {
    LLVM::FenceOp::create(emitter, LLVM::AtomicOrdering::seq_cst, StringRef());
  };
  // Upstream cannot free buffers around a fence, so none may be inlined into a
  // function that still has tensors.
  emitter.when(hasStreamed,
               [&] { emitter.outline("red_fence", fence).setNoInline(true); });
}

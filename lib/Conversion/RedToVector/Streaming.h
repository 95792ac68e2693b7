// Large results bypass the caches. A plain store would first read each line
// that it writes, which doubles the traffic of a result.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_STREAMING_H
#define RED_LIB_CONVERSION_REDTOVECTOR_STREAMING_H

#include "Conversion/Common/Operands.h"

namespace mlir::red {

/// Scans and windows do not choose where their vectors start. So they stream
/// them in pieces of at most this size, which need only that alignment. Pieces
/// of half the size are a tenth slower.
inline constexpr int64_t kStreamedPieceBytes = 32;

/// Streams `value` to an `output`, from an `offset` that has that alignment.
void streamInPieces(Operands &operands, size_t output, Index offset,
                    Lanes value);

/// Streams to one output of an op, whose elements must adjoin. Results that do
/// not come in whole lines first gather in a *spool* on the stack.
class OutputStream {
public:
  OutputStream(Emitter &emitter, Operands &operands, size_t operand,
               int64_t vectorBits);

  int64_t getPerLine() const;
  /// Of `count` results from `offset` on, those that fill whole cache lines:
  /// the number of the first, and the end. `count` is at least a line.
  std::pair<Index, Index> findWholeLines(Index offset, Index count) const;

  /// Runs `write`, which stores `count` results from the offset that it is
  /// given. They belong at `offset`, and if `isStreamed`, stream there.
  void spoolRun(Condition isStreamed, Index offset, Index count,
                function_ref<void(Index)> write) const;

  /// The same for so many adjoining `rows` that are too short to stream by
  /// themselves. `write` gets a few rows at a time, and what to subtract from
  /// their offsets in the output.
  void spoolRows(Condition isStreamed, Index offset, Index rows, Index width,
                 function_ref<void(Span, Index)> write) const;

private:
  /// How far into its cache line the element at `offset` is.
  Index getPhase(Index offset) const;
  Value allocateSpool(int64_t elements) const;
  /// Runs `write` with `spool` in place of the output, if `isStreamed`. The
  /// choice is made at run time, so that `write` is compiled only once.
  void redirect(Condition isStreamed, Value spool,
                function_ref<void()> write) const;
  /// Copies the elements of `spool` from `begin` to `end`, one by one. Its
  /// first element belongs at `base`.
  void copy(Value spool, Index base, Index begin, Index end) const;
  /// The same for whole lines of the output, past the caches.
  void copyLines(Value spool, Index base, Index begin, Index end) const;
  void copySteps(Value spool, Index base, Index begin, Index end,
                 int64_t step) const;

  Emitter &emitter;
  Operands &operands;
  size_t operand;
  int64_t lanes;
};

/// A task that has streamed must end with this.
void finishStreaming(Emitter &emitter, Condition hasStreamed);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_STREAMING_H

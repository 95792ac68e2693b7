// Reads and writes the buffers of a `red.strided` op, through its body.

#ifndef RED_LIB_CONVERSION_COMMON_OPERANDS_H
#define RED_LIB_CONVERSION_COMMON_OPERANDS_H

#include "red/Combiner/Numerics.h"
#include "red/Support/Emitter.h"
#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// Elements that one vector takes from each operand.
struct Access {
  Offsets offsets;
  /// From one lane to the next.
  ArrayRef<Index> strides = {};
  int64_t lanes = 1;
  /// If set, only this many lanes count. The first exists even if none does.
  std::optional<Index> valid = std::nullopt;
  /// Whether contiguous lanes start at a multiple of their size.
  bool isAligned = false;
  /// Whether a store may also write the lanes beyond `valid`, because a later
  /// store overwrites those elements.
  Condition maySpill = false;
  /// Whether stores bypass the caches. They must be whole and aligned.
  bool isStreamed = false;
  /// Whether to test at run time for strides that need no gathering.
  bool testsStrides = false;
  /// If set, it is given the table and the access of each gather whose lanes
  /// all have one index.
  function_ref<void(size_t, const Access &)> onGatheredRow = nullptr;
};

/// The terms of all combiners for one step, and the lanes that hold an element.
struct Terms {
  Fields values;
  Lanes mask;
};

/// No access touches a byte outside its buffer.
class Operands {
public:
  /// `values` stand for the operands of `op`. Elements of `maskedLoadBits` or
  /// more have masked loads.
  Operands(Emitter &emitter, StridedOp op, ValueRange values,
           const Instructions &instructions = {},
           unsigned maskedLoadBits = std::numeric_limits<unsigned>::max());

  /// Loads the inputs and runs the prologue.
  Terms read(const Access &access);
  /// Runs the epilogue on the combiners' `results` and stores the outputs. In a
  /// selection, the results of the picks follow those of the `red.order`.
  void write(const Access &access, const Fields &results);
  /// `write` for several accesses of a map, computed as one wide vector.
  void writeTogether(ArrayRef<Access> accesses);
  /// The two halves of `write`.
  Fields runEpilogue(const Access &access, const Fields &results);
  void store(size_t operand, const Access &access, Lanes value);
  /// Computes `roots` of the epilogue, which need no more than these `results`.
  Fields evaluateInEpilogue(ValueRange roots, const Access &access,
                            const Fields &results);
  /// `value` in the type that the operand's buffer holds.
  Lanes toStored(size_t operand, Lanes value);

  /// The two halves of `read`, for a caller that moves lanes between them.
  /// Loads give narrow floats and booleans as integers, which every CPU can
  /// shuffle.
  Lanes load(size_t operand, const Access &access);
  Fields runPrologue(const Fields &loaded, const Access *access = nullptr);
  /// The outputs of one point of a map, from what `load` gives for each input.
  Fields runMap(const Fields &loaded);
  /// Computes `roots` of the body on so many `lanes`. `values` stand for
  /// `leaves`, which are the body's arguments or values made of them. If they
  /// are just as `access` loads them, passing it lets gathers load whole rows.
  Fields evaluate(ValueRange roots, ValueRange leaves, const Fields &values,
                  int64_t lanes, const Access *access = nullptr);

  const Instructions &getInstructions() const { return instructions; }
  size_t getNumInputs() { return op.getInputs().size(); }
  size_t getFirstOutput() { return op.getFirstOutput(); }
  /// Whether `load` gives the offsets of the elements of `operand` in place of
  /// their values. It does for `red.position`, and for the table of a gather.
  bool holdsPositions(size_t operand);
  /// Whether `load` reads the buffer of `operand` at all.
  bool isLoaded(size_t operand);
  /// The size of an element that `load` gives or `store` takes.
  int64_t getBits(size_t operand);
  /// The type that `load` gives.
  Type getLoadedType(size_t operand);
  /// The memref of rank 1 in which the offsets of `operand` count.
  Value getBuffer(size_t operand) { return buffers[operand]; }
  void setBuffer(size_t operand, Value buffer) { buffers[operand] = buffer; }
  /// The offset before which loads must end.
  Index getEnd(size_t operand);

private:
  Lanes loadElements(size_t operand, const Access &access);
  Lanes loadGathered(GatherOp gather, Lanes offsets, Lanes shifts,
                     const Access *access);
  Lanes loadEach(Value buffer, Lanes offsets);
  Lanes loadContiguous(Value buffer, Index offset, const Access &access);
  Lanes loadEvery(Value buffer, Index offset, int64_t stride, int64_t lanes);
  Lanes gather(Value buffer, Index offset, Index stride, const Access &access);
  void scatter(Value buffer, Index offset, Index stride, Index count,
               Lanes value);
  Lanes getMask(const Access &access, unsigned bits);

  Emitter &emitter;
  StridedOp op;
  SmallVector<Value> buffers;
  SmallVector<Value> scalars;
  Instructions instructions;
  unsigned maskedLoadBits;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_OPERANDS_H

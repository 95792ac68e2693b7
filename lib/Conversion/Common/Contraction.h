// The arithmetic of a contraction, in the order that every device follows (see
// Order.h). A back end only decides how the inputs reach it.

#ifndef RED_LIB_CONVERSION_COMMON_CONTRACTION_H
#define RED_LIB_CONVERSION_COMMON_CONTRACTION_H

#include "CallingConvention.h"
#include "Operands.h"
#include "red/Combiner/CombinerSet.h"
#include "red/Order/Order.h"

namespace mlir::red {

/// The combiners of `op`. A tile has no registers to spare, so they look for no
/// peak on the way; a rescue finds that by itself.
CombinerSet createContractionCombiners(StridedOp op, Instructions instructions);

/// Whether a doubtful slice of `op` is rescued (Rescue.h). A sum of products is
/// not: as in a BLAS, a NaN in a matmul must not make it slow.
bool rescuesSlices(StridedOp op);

/// The *factors* of these `inputs`: the last values of the prologue that need
/// some of them and no other input. A kernel can compute those once, and use
/// them for many results. In a matmul of `f16`, that is an element as an `f32`.
SmallVector<Value> findFactors(StridedOp op, ArrayRef<size_t> inputs);

/// The type in which a kernel stores a factor of `type`, and the bits to store.
/// Narrow floats and booleans are integers there, as in `Operands`.
Type getStoredFactorType(Type type);
Lanes toStoredFactor(Lanes factor);
/// The bytes that one stored value of each of `factors` takes, in all.
int64_t countFactorBytes(ArrayRef<Value> factors);

/// Reduces a *tile* of several results at once, each on scalars or on vectors.
class Contraction {
public:
  Contraction(Emitter &emitter, const Core &core, Operands &operands);

  /// What a step needs of one element of one result. `known` are arguments of
  /// the body, or factors, and `values` stand for them.
  Fields prepareStep(ValueRange known, const Fields &values,
                     int64_t lanes = 1) const;

  /// Takes element `number` of a run into a tile's accumulators. `prepare`
  /// gives the `prepareStep` of each result just before that is needed, since
  /// all of them at once would not fit in the registers.
  using TakeStep = function_ref<State(
      const State &accumulators, function_ref<Fields(size_t result)> prepare,
      Index number)>;
  /// Takes each element of a run in turn, and gives the last accumulators.
  using WalkRun = function_ref<State(const State &start, TakeStep)>;
  /// The states of `run`, a span of the slice, for each of so many `results`.
  /// A kind such as `logsumexp` walks the run twice.
  SmallVector<State> reduceRun(size_t results, int64_t lanes, Span run,
                               WalkRun walk) const;

  /// Writes the results of whole slices. If those may be rescued, `access` must
  /// also lead to their inputs.
  void write(const Access &access, const State &state) const;

  const CombinerSet combiners;

private:
  Emitter &emitter;
  const Core &core;
  Operands &operands;
  /// The terms, or for a plain sum of products the two numbers to multiply.
  SmallVector<Value> roots;
  bool addsProducts;
};

/// The plainest kernel: reads and reduces the slice that starts at `first`, one
/// element at a time, and writes its results.
void contractSlice(Emitter &emitter, const Core &core,
                   const Instructions &instructions, const Offsets &first);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_CONTRACTION_H

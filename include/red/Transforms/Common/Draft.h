// A `red.generic` under construction, as raising and fusion put one together.

#ifndef RED_TRANSFORMS_COMMON_DRAFT_H
#define RED_TRANSFORMS_COMMON_DRAFT_H

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "red/Dialect/RedOps.h"

namespace mlir::red {

/// A tensor's indices, in terms of the dimensions and symbols of an op.
using Indices = SmallVector<AffineExpr>;

/// The first op that keeps `Draft::import` from taking `value`, which is in the
/// block `payload` of a linalg op or outside it. Null if there is none.
Operation *findObstacle(Value value, Block *payload);

/// A pass reads operands, emits the body and writes outputs in any order, and
/// then calls `build`. An operand that is read twice in the same way is added
/// once, and whatever no output needs is left out.
class Draft {
public:
  /// The op, and whatever it needs around it, goes before `place`.
  Draft(RewriterBase &rewriter, Operation *place, Form form,
        ArrayRef<OpFoldResult> extents, ArrayRef<int64_t> reducedDims);
  /// With the form and the iteration space of `model`.
  Draft(RewriterBase &rewriter, Operation *place, GenericOp model);

  /// A builder that appends to the body.
  ImplicitLocOpBuilder &getBuilder() { return builder; }

  /// Makes `tensor` an input, or a late one, and gives its element in the body.
  Value read(Value tensor, const Indices &indices, bool isLate);
  /// Makes a scalar from outside available in the body. A constant is copied,
  /// and any other value becomes an operand.
  Value capture(Value scalar);
  /// Makes `scalar` an operand even if it is a constant.
  Value pass(Value scalar) { return add(scalar, {}, Role::Scalar); }
  /// Adds a `red.combine` with the default accumulator.
  ValueRange combine(Value term, Kind kind, Type result,
                     NanPolicy nan = NanPolicy::Propagate,
                     bool isUnsigned = false, FloatAttr correction = {});
  /// Copies the ops of `payload` that compute `value`, and gives the copy of
  /// it. It stops at the values that `known` already maps.
  Value import(Value value, Block *payload, IRMapping &known);
  void write(Value element, Value output, const Indices &indices);

  /// The position along dimension `dim` of the space, as an `i64`.
  Value readPosition(unsigned dim);

  /// Says which index of this draft each loop of `op` stands for. An op that
  /// was not aligned is taken to have the same loops as the draft.
  void align(GenericOp op, const Indices &loops) { aligned[op] = loops; }
  /// The indices of an operand of `op`.
  Indices getIndices(GenericOp op, unsigned operand);
  /// Copies the body of `op`, and returns what it yields. `known` may have
  /// replacements for its arguments, and `recombine` gives those for the
  /// results of a `red.combine` of some term.
  SmallVector<Value>
  append(GenericOp op, IRMapping known = {},
         function_ref<SmallVector<Value>(CombinerAttr, Value)> recombine =
             nullptr);
  /// Writes `elements` to the outputs of `op`.
  void writeOutputs(GenericOp op, ValueRange elements);

  /// Whether any output needs an input that is not late. Every form but a map
  /// must read one.
  bool readsInput();
  GenericOp build();

private:
  enum class Role : uint8_t { Input, LateInput, Scalar, Output };
  struct Operand {
    Value value;
    Indices indices;
    Value element;
    Role role;
  };

  Value add(Value value, const Indices &indices, Role role);
  Value hoist(Value value, Block *payload);
  void eraseUnusedOps();
  void separateTables();

  RewriterBase &rewriter;
  Operation *place;
  Form form;
  SmallVector<OpFoldResult> extents;
  SmallVector<int64_t> reducedDims;
  SetVector<Value> symbols;
  DenseMap<Operation *, Indices> aligned;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  ImplicitLocOpBuilder builder;
  SmallVector<Operand> operands;
  SmallVector<Operand> outputs;
};

} // namespace mlir::red

#endif // RED_TRANSFORMS_COMMON_DRAFT_H

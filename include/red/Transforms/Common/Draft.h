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

/// Equal operands are added once, and what no output needs is left out.
class Draft {
public:
  /// The op, and whatever it needs around it, goes before `place`.
  Draft(RewriterBase &rewriter, Operation *place, Form form,
        ArrayRef<OpFoldResult> extents, ArrayRef<int64_t> reducedDims);
  /// With the form and the iteration space of `model`.
  Draft(RewriterBase &rewriter, Operation *place, GenericOp model);

  /// Appends to the body.
  ImplicitLocOpBuilder &getBuilder() { return builder; }

  /// The element of an input, or of a late one, in the body.
  Value read(Value tensor, const Indices &indices, bool isLate);
  /// A scalar from outside, in the body.
  Value capture(Value scalar);
  /// The same as an operand, even if it is a constant.
  Value pass(Value scalar) { return add(scalar, {}, Role::Scalar); }
  /// Adds a `red.combine` with the default accumulator.
  ValueRange combine(Value term, Kind kind, Type result,
                     NanPolicy nan = NanPolicy::Propagate,
                     bool isUnsigned = false, FloatAttr correction = {});
  /// Copies the ops of `payload` that compute `value`, as far as `known` lacks
  /// them.
  Value import(Value value, Block *payload, IRMapping &known);
  void write(Value element, Value output, const Indices &indices);

  /// The position along dimension `dim` of the space, as an `i64`.
  Value readPosition(unsigned dim);

  /// Says what each loop of `op` is in this iteration space. Without that, an
  /// op is taken to have this very space.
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

  /// Whether any output needs an input. Without one, only a map is valid.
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

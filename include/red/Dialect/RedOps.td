// The public ops, then the internal ones that they lower through.

#ifndef RED_DIALECT_REDOPS_TD
#define RED_DIALECT_REDOPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "red/Dialect/RedAttrs.td"
include "red/Dialect/RedInterfaces.td"

class Red_Op<string mnemonic, list<Trait> traits = []>
    : Op<Red_Dialect, mnemonic, traits>;

defvar Red_ReifiesShapes = DeclareOpInterfaceMethods<
    ReifyRankedShapedTypeOpInterface, ["reifyResultShapes"]>;

//===----------------------------------------------------------------------===//
// Public ops
//===----------------------------------------------------------------------===//

// `axes` is the operand form of `axis`.
class Red_PublicOp<string mnemonic, dag own, list<Trait> traits>
    : Red_Op<mnemonic, !listconcat(traits, [Red_ReifiesShapes])> {
  let arguments = !con(own, (ins Optional<AnyRankedTensor>:$axes));
  let results = (outs AnyRankedTensor:$result);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasCanonicalizer = 1;

  string sharedDeclarations = [{
    /// One bit per axis of the input, set where the axis is reduced or sorted.
    /// For an op whose axes are no operand.
    ::llvm::SmallBitVector getReducedAxes();
    /// Checks the constraints that depend on the axes, were they these.
    ::llvm::LogicalResult verifyAxes(ErrorFn error, Axes axes);
  }];
  string reductionDeclarations = sharedDeclarations # [{
    /// The kind, clauses and element types, with defaults filled in. For an op
    /// that is not quantized.
    CombinerAttr getCombiner();
  }];
  let extraClassDeclaration = sharedDeclarations;
}

// An op stores the default of a clause that is left out, so that CSE finds it
// equal to one that spells the default.
defvar Red_SliceClauses = (ins
  Red_KindAttr:$kind,
  OptionalAttr<DenseI64ArrayAttr>:$axis,
  UnitAttr:$keepdim,
  UnitAttr:$is_unsigned,
  DefaultValuedAttr<Red_NanPolicyAttr, "NanPolicy::Propagate">:$nan
);
defvar Red_ValueClauses = (ins
  OptionalAttr<TypeAttr>:$acc,
  OptionalAttr<F64Attr>:$correction
);

// Builds an op whose axes are no operand.
class Red_Builder<dag clauses, string names> : OpBuilder<
    !con((ins "TypeRange":$type, "Value":$input), clauses),
    "build($_builder, $_state, type, input, " # names # ", Value());">;

class Red_Reduction<string mnemonic, dag clauses, list<Trait> traits>
    : Red_PublicOp<mnemonic,
                   !con((ins AnyRankedTensor:$input), Red_SliceClauses, clauses),
                   !listconcat(traits, [InferShapedTypeOpAdaptor])> {
  let hasFolder = 1;
  let extraClassDeclaration = reductionDeclarations;
}

def Red_ReduceOp : Red_Reduction<"reduce", Red_ValueClauses, [Pure]> {
  let summary = "Reduces each slice of a tensor to one value";
  let description = [{
    [Semantics](semantics.md) lists the kinds, such as `sum`, `max` and `var`, and
    defines the clauses `axis`, `keepdim`, `unsigned`, `acc`, `nan` and
    `correction`. Those are optional and parse in any order.

    ```mlir
    func.func @examples(%x: tensor<?x4xf32>, %bytes: tensor<8x4xi8>) {
      %a = red.reduce max %x axis = -1 keepdim : tensor<?x4xf32> -> tensor<?x1xf32>
      %b = red.reduce var %x axis = 0 nan = ignore correction = 1 : tensor<?x4xf32> -> tensor<4xf32>
      %c = red.reduce sum %bytes unsigned : tensor<8x4xi8> -> tensor<i32>
      return
    }
    ```

    Constraints:

    - (C1) The rank is at most 64, no tensor has an encoding, and the number of
      elements fits in 63 bits.
    - (C2) Each axis is in range and is named once.
    - (C3) The result has the input's shape without the reduced axes, or with
      extent 1 there under `keepdim`. It may leave a known extent dynamic.
    - (C4) Element types are `f8E4M3FN`, `f8E5M2`, `f16`, `bf16`, `f32`, `f64`,
      `i1`, `i8`, `i16`, `i32` or `i64`.
    - (C5) `i1` is the result of `any` and `all`, may be that of `min` and `max`
      of `i1`, and is that of nothing else.
    - (C6) Otherwise the result is a float if it adds or multiplies floats, and
      for `l2`, `log_sum`, `logsumexp`, `var` and `std`.
    - (C7) The result of `min` and `max` holds every value of the input's type.
    - (C8) `acc` is the default accumulator or a wider type of the same class.
    - (C9) `unsigned` needs an integer input. `correction` is finite and needs
      `var` or `std`.
    - (C12) Axes that are an operand are integers, in a tensor of rank 0 or 1.
    - (C13) A quantized input is `!quant.uniform` per tensor, stored in 8 or 16
      bits. Its kind is `min`, `max`, `sum` or `mean`, and its result a float or
      such a type of up to 32 bits. It takes no `unsigned`, and no `acc` but `i64`.
  }];
  defvar names = "kind, axis, keepdim, isUnsigned, nan, acc, correction";
  let builders = [
    Red_Builder<(ins "Kind":$kind, "DenseI64ArrayAttr":$axis, "bool":$keepdim,
      "bool":$isUnsigned, "NanPolicy":$nan, "TypeAttr":$acc,
      "FloatAttr":$correction), names>,
    Red_Builder<(ins "KindAttr":$kind, "DenseI64ArrayAttr":$axis,
      "UnitAttr":$keepdim, "UnitAttr":$isUnsigned, "NanPolicyAttr":$nan,
      "TypeAttr":$acc, "FloatAttr":$correction), names>
  ];
  let extraClassDeclaration = reductionDeclarations # [{
    bool isQuantized();
  }];
}

def Red_ArgReduceOp : Red_Reduction<"argreduce", (ins
    DefaultValuedAttr<Red_TieAttr, "Tie::First">:$tie),
    // Not speculatable: an empty slice is an error at run time.
    [NoMemoryEffect]> {
  let summary = "Finds the position of each slice's extreme value";
  let description = [{
    The kind is `min` or `max`. With several axes, the position is row-major
    within those axes, whatever the layout in memory. The clauses `axis`,
    `keepdim`, `unsigned`, `nan` and `tie` are optional and parse in any order.

    ```mlir
    func.func @example(%x: tensor<8x4xf32>) {
      %i = red.argreduce max %x axis = 1 keepdim tie = last : tensor<8x4xf32> -> tensor<8x1xi64>
      return
    }
    ```

    Constraints: (C1) to (C4), (C9) and (C12) of `red.reduce`, and

    - (C10) The result is `i8`, `i16`, `i32`, `i64` or `index`, and holds the
      last position as a signed number.
    - (C11) No reduced extent is 0.

    With dynamic extents, (C10) and (C11) are checked at run time.
  }];
  defvar names = "kind, axis, keepdim, isUnsigned, nan, tie";
  let builders = [
    Red_Builder<(ins "Kind":$kind, "DenseI64ArrayAttr":$axis,
      CArg<"bool", "false">:$keepdim, CArg<"bool", "false">:$isUnsigned,
      CArg<"NanPolicy", "NanPolicy::Propagate">:$nan,
      CArg<"Tie", "Tie::First">:$tie), names>,
    Red_Builder<(ins "KindAttr":$kind, "DenseI64ArrayAttr":$axis,
      CArg<"UnitAttr", "{}">:$keepdim, CArg<"UnitAttr", "{}">:$isUnsigned,
      CArg<"NanPolicyAttr", "{}">:$nan, CArg<"TieAttr", "{}">:$tie), names>
  ];
}

def Red_ReduceGradOp : Red_PublicOp<"reduce_grad",
    !con((ins AnyRankedTensor:$input, AnyRankedTensor:$result_gradient),
         Red_SliceClauses, Red_ValueClauses), [NoMemoryEffect]> {
  let summary = "Gives the gradient of a `red.reduce` with respect to its input";
  let description = [{
    The second operand is the gradient of the result of the `red.reduce` with the
    same kind and clauses. [Semantics](semantics.md#gradients) has the formulas.

    ```mlir
    func.func @example(%x: tensor<8x4xf32>, %dy: tensor<8xf32>) -> tensor<8x4xf32> {
      %g = red.reduce_grad mean %x, %dy axis = 1 : tensor<8x4xf32>, tensor<8xf32> -> tensor<8x4xf32>
      return %g : tensor<8x4xf32>
    }
    ```

    Constraints: (C1), (C2), (C8), (C9) and (C12) of `red.reduce`, and
    - (C14) All three element types are floats, and the kind has a
      gradient.
    - (C15) The second operand has the shape of the reduction's result. With
      dynamic extents, that is checked at run time.
    - (C16) A result has the input's shape. It may leave a known extent dynamic.
  }];
  let extraClassDeclaration = reductionDeclarations;
}

defvar Red_SortClauses = (ins
  OptionalAttr<DenseI64ArrayAttr>:$axis,
  UnitAttr:$is_unsigned
);

def Red_ArgSortOp : Red_PublicOp<"argsort",
    !con((ins AnyRankedTensor:$input), Red_SortClauses,
         (ins UnitAttr:$descending)), [NoMemoryEffect]> {
  let summary = "Gives the positions that would sort each slice";
  let description = [{
    The sort is stable in both directions. -0 equals +0, and all NaNs rank above
    +inf. The clauses `axis`, `descending` and `unsigned` are optional.

    ```mlir
    func.func @example(%x: tensor<8x?xf32>) -> tensor<8x?xi64> {
      %p = red.argsort %x axis = 1 descending : tensor<8x?xf32> -> tensor<8x?xi64>
      return %p : tensor<8x?xi64>
    }
    ```

    Constraints: (C1), (C2), (C4), (C9), (C10), (C12) and (C16) above, and
    - (C17) There is one axis, by default the last.
  }];
}

def Red_TopKOp : Red_PublicOp<"topk",
    !con((ins AnyRankedTensor:$input, Red_KindAttr:$kind, I64Attr:$k),
         Red_SortClauses), [NoMemoryEffect]> {
  let summary = "Gives the largest or smallest elements of each slice, and their positions";
  let description = [{
    `max` takes the first `k` of the descending order of `red.argsort`, and `min`
    of the ascending one. The clauses `axis` and `unsigned` are optional.

    ```mlir
    func.func @example(%x: tensor<8x4xf32>) -> tensor<8x2xi64> {
      %v, %j = red.topk max %x axis = 1 k = 2 : tensor<8x4xf32> -> tensor<8x2xf32>, tensor<8x2xi64>
      return %j : tensor<8x2xi64>
    }
    ```

    Constraints: those of `red.argsort`, with `k` for the results' extent along
    the axis, and
    - (C18) `k` runs from 0 to the extent. If that is dynamic, it is checked at
      run time.
    - (C19) The values have the input's element type.
  }];
  let results = (outs AnyRankedTensor:$values, AnyRankedTensor:$positions);
}

def Red_DynamicTopKOp : Red_Op<"dynamic_topk", [NoMemoryEffect, Red_ReifiesShapes]> {
  let summary = "A `red.topk` whose `k` is known only at run time";
  let description = [{
    ```mlir
    func.func @example(%x: tensor<8x40xf32>, %k: index) -> tensor<8x?xi64> {
      %v, %j = red.dynamic_topk max %x, %k axis = 1 : tensor<8x40xf32>, index -> tensor<8x?xf32>, tensor<8x?xi64>
      return %j : tensor<8x?xi64>
    }
    ```

    Constraints: those of `red.topk`. The results' extent along the axis is dynamic.
  }];
  let arguments = !con((ins AnyRankedTensor:$input, Index:$k, Red_KindAttr:$kind),
                       Red_SortClauses);
  let results = (outs AnyRankedTensor:$values, AnyRankedTensor:$positions);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// One bit per axis of the input, set for the axis that is sorted.
    ::llvm::SmallBitVector getReducedAxes() {
      return getLayerAxes(*this, getAxis());
    }
  }];
}

//===----------------------------------------------------------------------===//
// Softmax, norms and losses
//===----------------------------------------------------------------------===//

class Red_LayerOp<string mnemonic, dag operands, dag clauses>
    : Red_Op<mnemonic, [NoMemoryEffect, Red_ReifiesShapes]> {
  let arguments = !con(operands, (ins OptionalAttr<DenseI64ArrayAttr>:$axis),
                       clauses);
  let results = (outs AnyRankedTensor:$result);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// One bit per axis of the input, set where the slices run along it.
    ::llvm::SmallBitVector getReducedAxes() {
      return getLayerAxes(*this, getAxis());
    }
  }];
}

defvar Red_Input = (ins AnyRankedTensor:$input);
defvar Red_InputAndGradient = (ins
  AnyRankedTensor:$input, AnyRankedTensor:$result_gradient);

def Red_SoftmaxOp : Red_LayerOp<"softmax", Red_Input, (ins UnitAttr:$log,
    DefaultValuedAttr<Red_MaskedAttr, "Masked::Nan">:$masked)> {
  let summary = "Turns each slice into probabilities, or their logarithms";
  let description = [{
    [Semantics](semantics.md#softmax-norms-and-losses) has the formula. The clauses
    `axis`, by default the last, `log` and `masked` are optional.

    ```mlir
    func.func @examples(%x: tensor<8x4xf32>, %y: tensor<8x4x2xbf16>) {
      %p = red.softmax %x axis = 1 : tensor<8x4xf32> -> tensor<8x4xf32>
      %l = red.softmax %y axis = [1, 2] log masked = zero : tensor<8x4x2xbf16> -> tensor<8x4x2xf32>
      return
    }
    ```

    Constraints: (C1), (C2) and (C16) above, and
    - (C20) The input, the result and any gradient are floats.
  }];
}

def Red_SoftmaxGradOp : Red_LayerOp<"softmax_grad", Red_InputAndGradient,
    (ins UnitAttr:$log)> {
  let summary = "Gives the gradient of a `red.softmax` with respect to its input";
  let description = [{
    The operands are the *result* of the `red.softmax` with the same `axis` and
    `log`, and the gradient of that result.

    ```mlir
    func.func @example(%p: tensor<8x4xf32>, %dp: tensor<8x4xf32>) -> tensor<8x4xf32> {
      %dx = red.softmax_grad %p, %dp axis = 1 : tensor<8x4xf32>, tensor<8x4xf32> -> tensor<8x4xf32>
      return %dx : tensor<8x4xf32>
    }
    ```

    Constraints: those of `red.softmax`, and
    - (C21) Both operands have one shape. With dynamic extents, that is checked at
      run time.
  }];
}

defvar Red_NormClauses = (ins
  Red_NormAttr:$norm, DefaultValuedAttr<F64Attr, "1.0e-5">:$eps);

def Red_NormalizeOp : Red_LayerOp<"normalize", Red_Input, Red_NormClauses> {
  let summary = "Scales each slice to a variance or a mean square of 1";
  let description = [{
    `standard` is a layer, group, instance or batch norm, by its axes, and `rms`
    an RMS norm. A weight and a bias are ordinary elementwise ops, which fuse with
    it. The clauses `axis`, by default the last, and `eps`, by default 10⁻⁵, are
    optional.

    ```mlir
    func.func @examples(%x: tensor<?x768xf16>) {
      %n = red.normalize standard %x : tensor<?x768xf16> -> tensor<?x768xf32>
      %r = red.normalize rms %x axis = -1 eps = 1.0e-6 : tensor<?x768xf16> -> tensor<?x768xf16>
      return
    }
    ```

    Constraints: those of `red.softmax`, and
    - (C22) `eps` is finite and not negative.
  }];
}

def Red_NormalizeGradOp
    : Red_LayerOp<"normalize_grad", Red_InputAndGradient, Red_NormClauses> {
  let summary = "Gives the gradient of a `red.normalize` with respect to its input";
  let description = [{
    The operands are the input of the `red.normalize` with the same clauses, and
    the gradient of its result.

    ```mlir
    func.func @example(%x: tensor<8x4xf32>, %dy: tensor<8x4xf32>) -> tensor<8x4xf32> {
      %dx = red.normalize_grad rms %x, %dy : tensor<8x4xf32>, tensor<8x4xf32> -> tensor<8x4xf32>
      return %dx : tensor<8x4xf32>
    }
    ```

    Constraints: those of `red.normalize`, and (C21).
  }];
}

defvar Red_Logits = (ins AnyRankedTensor:$input, AnyRankedTensor:$labels);
defvar Red_LossClauses = (ins OptionalAttr<I64Attr>:$ignore);

def Red_CrossEntropyOp
    : Red_LayerOp<"cross_entropy", Red_Logits, Red_LossClauses> {
  let summary = "Gives the loss of each slice of logits against its label";
  let description = [{
    The clauses `axis`, by default the last, and `ignore`, a label whose loss is
    0, are optional.

    ```mlir
    func.func @example(%x: tensor<8x4xf32>, %labels: tensor<8xi64>) -> tensor<8xf32> {
      %c = red.cross_entropy %x, %labels axis = 1 ignore = -100 : tensor<8x4xf32>, tensor<8xi64> -> tensor<8xf32>
      return %c : tensor<8xf32>
    }
    ```

    Constraints: (C1) to (C3), (C17) and (C20) above, and
    - (C23) The labels are signed integers of 8 to 64 bits, and have the shape of
      the result.
    - (C24) A slice has fewer than 2³¹ elements.

    With dynamic extents, those two are checked at run time.
  }];
}

def Red_CrossEntropyGradOp : Red_LayerOp<"cross_entropy_grad",
    !con(Red_Logits, (ins AnyRankedTensor:$result_gradient)), Red_LossClauses> {
  let summary = "Gives the gradient of a `red.cross_entropy` with respect to its logits";
  let description = [{
    The last operand is the gradient of the losses.

    ```mlir
    func.func @example(%x: tensor<8x4xf32>, %labels: tensor<8xi64>, %dy: tensor<8xf32>) -> tensor<8x4xf32> {
      %dx = red.cross_entropy_grad %x, %labels, %dy : tensor<8x4xf32>, tensor<8xi64>, tensor<8xf32> -> tensor<8x4xf32>
      return %dx : tensor<8x4xf32>
    }
    ```

    Constraints: those of `red.cross_entropy`, with (C15) and (C16) for (C3).
  }];
}

//===----------------------------------------------------------------------===//
// Partial states
//===----------------------------------------------------------------------===//

class Red_StateOp<string mnemonic, dag operands, dag clauses = (ins)>
    : Red_Op<mnemonic, [NoMemoryEffect, Red_ReifiesShapes]> {
  let arguments = !con(operands, (ins
    Red_KindAttr:$kind,
    OptionalAttr<DenseI64ArrayAttr>:$axis,
    UnitAttr:$is_unsigned,
    DefaultValuedAttr<Red_NanPolicyAttr, "NanPolicy::Propagate">:$nan,
    DefaultValuedAttr<Red_TieAttr, "Tie::First">:$tie,
    OptionalAttr<I64Attr>:$k), clauses);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  string sharedDeclarations = [{
    /// The kind, clauses and element types. With `k` the kind is `argmin` or
    /// `argmax`, since the state has the same fields, with an axis of places.
    CombinerAttr getCombiner();
  }];
}

def Red_PartialOp
    : Red_StateOp<"partial", Red_Input, (ins UnitAttr:$keepdim)> {
  let summary = "Reduces each slice of a chunk to a state that can be merged";
  let description = [{
    The results are the fields of the state, as [Partial states](states.md#the-layout)
    lists them. The kind is one of `red.reduce`, or `argmin` or `argmax`. With `k`,
    `min` and `max` give the state of a `red.topk`. The clauses `axis`, `keepdim`,
    `unsigned`, `nan` and `tie` are those of these ops, and `acc` is the type that
    you write for the fields. A slice may be empty, or shorter than `k`.

    ```mlir
    func.func @examples(%x: tensor<?x4xf16>) {
      %n, %total, %exponent = red.partial mean %x axis = 0 : tensor<?x4xf16> -> tensor<4xi64>, tensor<4xf32>, tensor<4xi64>
      %best:3 = red.partial argmax %x axis = 0 : tensor<?x4xf16> -> tensor<4xi64>, tensor<4xf16>, tensor<4xi64>
      %top:3 = red.partial max %x axis = 0 k = 2 : tensor<?x4xf16> -> tensor<4xi64>, tensor<4x?xf16>, tensor<4x?xi64>
      return
    }
    ```

    Constraints: (C1), (C2), (C4), (C8) and (C9) of `red.reduce`, and
    - (C25) A state has the fields of its kind, or is [short](states.md#the-layout).
      They have the shape of the reduction's result; with `k`, all but the count
      have one more axis.
    - (C26) `k` is not negative. It needs `min` or `max`, one axis, by default the
      last, and `nan = propagate`.
  }];
  let extraClassDeclaration = sharedDeclarations # [{
    ::llvm::SmallBitVector getReducedAxes();
  }];
}

defvar Red_Fields = (ins Variadic<AnyRankedTensor>:$fields);

def Red_MergeOp : Red_StateOp<"merge", Red_Fields> {
  let summary = "Merges the states of chunks that follow one another";
  let description = [{
    With `axis`, the operands are the fields of one state, and the states that lie
    along that axis merge. Without it, they are the fields of one state after
    another. Either way they merge [pairwise](states.md#bits), in order. The kind,
    `unsigned`, `nan`, `tie` and `k` must be those of the `red.partial`.

    ```mlir
    func.func @examples(%counts: tensor<?x4xi64>, %tops: tensor<?x4xf32>, %n: tensor<4xi64>, %top: tensor<4xf32>) {
      %a:2 = red.merge max %counts, %tops axis = 0 : tensor<?x4xi64>, tensor<?x4xf32> -> tensor<4xi64>, tensor<4xf32>
      %b:2 = red.merge max %a#0, %a#1, %n, %top
          : tensor<4xi64>, tensor<4xf32>, tensor<4xi64>, tensor<4xf32> -> tensor<4xi64>, tensor<4xf32>
      return
    }
    ```

    Constraints: (C25), (C26) and
    - (C27) The states have the same types and counts of the same shape. With
      dynamic extents, that is checked at run time. `axis` is one axis of the count.
  }];
  let extraClassDeclaration = sharedDeclarations # [{
    /// The operands, state by state.
    SmallVector<ValueRange> getStates();
    /// `axis`, counted from the start.
    std::optional<int64_t> getStackedAxis();
  }];
}

def Red_FinishOp : Red_StateOp<"finish", Red_Fields, (ins
    OptionalAttr<F64Attr>:$correction, OptionalAttr<TypeAttr>:$quantized)> {
  let summary = "Turns a state into the result of its reduction";
  let description = [{
    It takes the clauses of `red.merge`, and `correction` for `var` and `std`. With
    `k` it gives values and positions, whose `k` places lie along `axis`, by
    default the last. `quantized` says that the state is one of the stored integers
    of that type, whose total is an `i64`.

    ```mlir
    func.func @examples(%n: tensor<4xi64>, %total: tensor<4xf32>, %exponent: tensor<4xi64>, %stored: tensor<4xi64>) {
      %a = red.finish mean %n, %total, %exponent : tensor<4xi64>, tensor<4xf32>, tensor<4xi64> -> tensor<4xf16>
      %b = red.finish mean %n, %stored quantized = !quant.uniform<u8:f32, 0.5:128> : tensor<4xi64>, tensor<4xi64> -> tensor<4xf32>
      return
    }
    ```

    Constraints: (C13), (C25), (C26) and
    - (C28) The result's type is one that the reduction could have, with the state's
      type as its `acc`. A position keeps its low bits, and is -1 for an empty slice.
    - (C29) With `k`, the state has `k` places. If that is dynamic, it is checked at
      run time. `axis` needs `k`.
  }];
  let extraClassDeclaration = sharedDeclarations # [{
    /// With `k`: the axis of the results along which the places lie.
    int64_t getPlacesAxis();
  }];
}

//===----------------------------------------------------------------------===//
// A user's own combiner
//===----------------------------------------------------------------------===//

def Red_ReduceWithOp : Red_Op<"reduce_with", [
    IsolatedFromAbove, NoMemoryEffect, Red_ReifiesShapes, SingleBlock]> {
  let summary = "Reduces each slice with a merge that you write";
  let description = [{
    The inputs have one shape. Their elements at one index are the *fields* of a
    state. The region takes the fields of an earlier state and then those of a
    later one, and yields the state of both. It must be associative. The results
    are the fields of the state of each whole slice.

    `identity` has the results of an empty slice, and the merge never sees it.
    With `commutative`, the elements may meet in any order, which is much faster.
    Without it, they meet in their logical order.
    [Semantics](semantics.md#your-own-merge) has the details. The clauses `axis`,
    `keepdim` and `commutative` are optional, and all parse in any order.

    This finds the two largest elements of each row. The second input is a splat,
    which takes no memory.

    ```mlir
    func.func @two_largest(%x: tensor<8x100xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
      %none = arith.constant dense<0xFF800000> : tensor<8x100xf32>
      %top:2 = red.reduce_with %x, %none axis = 1 commutative identity = [0xFF800000 : f32, 0xFF800000 : f32]
          : tensor<8x100xf32>, tensor<8x100xf32> -> tensor<8xf32>, tensor<8xf32> {
      ^bb0(%a1: f32, %a2: f32, %b1: f32, %b2: f32):
        %first = arith.maximumf %a1, %b1 : f32
        %loser = arith.minimumf %a1, %b1 : f32
        %rest = arith.maximumf %a2, %b2 : f32
        %second = arith.maximumf %loser, %rest : f32
        red.yield %first, %second : f32, f32
      }
      return %top#0, %top#1 : tensor<8xf32>, tensor<8xf32>
    }
    ```

    Constraints: (C1) to (C4) of `red.reduce`, and
    - (C30) There are 1 to 32 inputs, of one shape. With dynamic extents, that is
      checked at run time.
    - (C31) Each input has a result, a constant in `identity`, two arguments of the
      region and a yielded value, all of its element type.
    - (C32) The region has only constants and elementwise ops on scalars. None has
      an effect, and none can trap: the divisor of an integer division is a constant
      other than 0 and, if it is signed, -1.
  }];
  let arguments = (ins
    Variadic<AnyRankedTensor>:$inputs,
    OptionalAttr<DenseI64ArrayAttr>:$axis,
    UnitAttr:$keepdim,
    UnitAttr:$commutative,
    ArrayAttr:$identity
  );
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$merge);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// One bit per axis of the inputs, set where the axis is reduced.
    ::llvm::SmallBitVector getReducedAxes();
  }];
}

def Red_MatmulOp : Red_Op<"matmul", [NoMemoryEffect, Red_ReifiesShapes]> {
  let summary = "Multiplies matrices, or stacks of them";
  let description = [{
    The shapes follow NumPy's `matmul`. The last axis of `lhs` is summed against
    the last but one of `rhs`. An operand of rank 1 is a single row on the left,
    or a single column on the right, and the result lacks that axis. The other axes
    are a batch. There, an axis that an operand lacks, or has with the static
    extent 1, is broadcast.

    Floats are multiplied and added in `f32`, or in `f64` if the operands or the
    result have that type. Integers are extended to the result's type, with zeros
    under `unsigned`, and wrap in it. Of `i1`, the result says whether any pair is
    true on both sides. [Contractions](contractions.md) has the order of addition.

    ```mlir
    func.func @examples(%x: tensor<?x8x64xf16>, %w: tensor<64x32xf16>, %q: tensor<8x64xi8>, %v: tensor<64xi8>) {
      %a = red.matmul %x, %w : tensor<?x8x64xf16>, tensor<64x32xf16> -> tensor<?x8x32xf16>
      %b = red.matmul %q, %v unsigned : tensor<8x64xi8>, tensor<64xi8> -> tensor<8xi32>
      return
    }
    ```

    Constraints: (C1) and (C4) of `red.reduce`, and
    - (C33) The operands have a rank from 1 to 63, and one element type. The result's
      is a float for floats, `i1` for `i1`, and otherwise an integer at least as wide.
      `unsigned` needs integers.
    - (C34) The summed axes have one extent, and so have the axes of a batch that
      are not broadcast. With dynamic extents, that is checked at run time.
    - (C35) The result has the batch's axes, then the rows of `lhs`, and then the
      columns of `rhs`. It may leave a known extent dynamic.
  }];
  let arguments = (ins AnyRankedTensor:$lhs, AnyRankedTensor:$rhs,
                       UnitAttr:$is_unsigned);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs (`unsigned` $is_unsigned^)? attr-dict
    `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// An axis of one of the two operands.
    struct Axis {
      TypedValue<RankedTensorType> tensor;
      int64_t number;
      int64_t getExtent() const { return tensor.getType().getDimSize(number); }
    };
    /// The op has a loop for each axis of the result, and last the summed one.
    /// These give the indices of each operand in terms of those loops.
    std::array<AffineMap, 2> getOperandMaps();
    /// For each loop, the one or two axes that it walks. A static one is first.
    SmallVector<SmallVector<Axis, 2>> getLoopAxes();
  }];
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

defvar Red_ScanClauses = (ins UnitAttr:$reverse, UnitAttr:$exclusive);

def Red_ScanOp : Red_LayerOp<"scan", Red_Input, !con(Red_ScanClauses, (ins
    Red_KindAttr:$kind,
    UnitAttr:$is_unsigned,
    DefaultValuedAttr<Red_NanPolicyAttr, "NanPolicy::Propagate">:$nan,
    OptionalAttr<TypeAttr>:$acc))> {
  let summary = "Reduces, for each element, its slice up to that element";
  let description = [{
    The kind is `sum`, `prod`, `min`, `max` or `logsumexp`. With `reverse`, each
    result covers the elements from its own to the end of the slice. With
    `exclusive` it leaves its own element out, so the scan starts with the result
    of an empty slice. `axis` is by default the last. `unsigned`, `acc` and `nan`
    are the clauses of `red.reduce`. [Scans](scans.md) has the promises and the
    order.

    ```mlir
    func.func @examples(%x: tensor<?x4xf32>, %lengths: tensor<8xi32>) {
      %a = red.scan max %x axis = 0 reverse nan = ignore : tensor<?x4xf32> -> tensor<?x4xf32>
      %offsets = red.scan sum %lengths exclusive : tensor<8xi32> -> tensor<8xi64>
      return
    }
    ```

    Constraints: (C1), (C2), (C4) to (C9), (C16) and (C17) above.
  }];
  let extraClassDeclaration = [{
    /// One bit per axis of the input, set for the axis of the scan.
    ::llvm::SmallBitVector getReducedAxes() {
      return getLayerAxes(*this, getAxis());
    }
    /// The kind, clauses and element types, with defaults filled in.
    CombinerAttr getCombiner();
  }];
}

def Red_ScanWithOp : Red_Op<"scan_with", [
    IsolatedFromAbove, NoMemoryEffect, Red_ReifiesShapes, SingleBlock]> {
  let summary = "Scans each slice with a merge that you write";
  let description = [{
    The inputs and the region are those of `red.reduce_with`, and `axis`, `reverse`
    and `exclusive` those of `red.scan`. The results have the shape of the inputs.
    The merge need not be commutative. Its first state is that of the elements
    which the scan has met first, so with `reverse` that of the higher indices.

    This is the recurrence h[t] = a[t] h[t - 1] + b[t], from h = 0. A state stands
    for the function that takes h to a h + b.

    ```mlir
    !x = tensor<8x100xf32>
    func.func @recur(%a: !x, %b: !x) -> !x {
      %decay, %h = red.scan_with %a, %b axis = 1 : !x, !x -> !x, !x {
      ^bb0(%a1: f32, %b1: f32, %a2: f32, %b2: f32):
        %both = arith.mulf %a1, %a2 : f32
        %left = arith.mulf %b1, %a2 : f32
        %sum = arith.addf %left, %b2 : f32
        red.yield %both, %sum : f32, f32
      }
      return %h : !x
    }
    ```

    Constraints: (C1), (C2), (C4), (C16), (C17) and (C30) to (C32) above, and
    - (C36) It has an `identity` if it is `exclusive`, and otherwise none.
  }];
  let arguments = !con((ins
    Variadic<AnyRankedTensor>:$inputs,
    OptionalAttr<DenseI64ArrayAttr>:$axis,
    OptionalAttr<ArrayAttr>:$identity), Red_ScanClauses);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$merge);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// One bit per axis of the inputs, set for the axis of the scan.
    ::llvm::SmallBitVector getReducedAxes() {
      return getLayerAxes(*this, getAxis());
    }
  }];
}

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

class Red_WindowedOp<string mnemonic, dag own, list<Trait> traits = []>
    : Red_Op<mnemonic, !listconcat(traits, [NoMemoryEffect, Red_ReifiesShapes])> {
  let arguments = !con(own, (ins
    OptionalAttr<DenseI64ArrayAttr>:$axis,
    DenseI64ArrayAttr:$size,
    OptionalAttr<DenseI64ArrayAttr>:$stride,
    OptionalAttr<DenseI64ArrayAttr>:$dilation,
    OptionalAttr<DenseI64ArrayAttr>:$before,
    OptionalAttr<DenseI64ArrayAttr>:$after,
    UnitAttr:$ceil,
    OptionalAttr<I64Attr>:$min_count));
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  string sharedDeclarations = [{
    /// One bit per axis of the input, set where the windows run along it.
    ::llvm::SmallBitVector getReducedAxes() {
      return getLayerAxes(*this, getAxis());
    }
    /// The clauses, with defaults filled in and the axes in ascending order.
    WindowAttr getWindow();
  }];
  let extraClassDeclaration = sharedDeclarations;
}

def Red_WindowOp : Red_WindowedOp<"window", !con(Red_Input, Red_ValueClauses, (ins
    Red_KindAttr:$kind,
    UnitAttr:$count_padding,
    UnitAttr:$is_unsigned,
    DefaultValuedAttr<Red_NanPolicyAttr, "NanPolicy::Propagate">:$nan,
    DefaultValuedAttr<Red_TieAttr, "Tie::First">:$tie))> {
  let summary = "Reduces each window that slides over a tensor";
  let description = [{
    The kind is one of `red.reduce`, or `argmin` or `argmax`, and `unsigned`, `acc`,
    `nan`, `correction` and `tie` are the clauses of those ops. Along each `axis`, by
    default the last, window j has its places at `j * stride - before + k * dilation`,
    for each k below `size`. A place outside the input is *padding*, and holds no
    element. Each result is the reduction of the elements of its window.
    [Windows](windows.md) has the promises and the order.

    | Clause | Default | Meaning |
    |---|---|---|
    | `size` | | the places of a window along each axis |
    | `stride`, `dilation` | 1 | the distance between windows, and between the places of one |
    | `before`, `after` | 0 | the padding at the two ends of each axis |
    | `ceil` | | adds a last window that reaches past the padding, if it starts before the end of the input |
    | `min_count` | 0 | a float result is NaN where fewer elements count. Under `nan = ignore`, a NaN does not count |
    | `count_padding` | | a mean's divisor also counts the padding, but no place past it |

    A position is -1 where no element counts.

    ```mlir
    func.func @examples(%x: tensor<?xf32>, %image: tensor<1x64x112x112xf32>) {
      %moving = red.window std %x size = 20 before = 19 min_count = 20 correction = 1 : tensor<?xf32> -> tensor<?xf32>
      %pooled = red.window max %image axis = [2, 3] size = [3, 3] stride = [2, 2] before = [1, 1] after = [1, 1]
          : tensor<1x64x112x112xf32> -> tensor<1x64x56x56xf32>
      return
    }
    ```

    Constraints: (C1), (C2) and (C4) to (C10) above, and
    - (C37) There is at least one axis, and each list has a number for each. Those are at
      most 2²⁹, as is the product of the window's spans, `(size - 1) * dilation + 1`. Only
      padding may be 0.
    - (C38) Along an axis of extent n, the result has `(n + before + after - span) / stride + 1`
      windows, rounded down, or 0 if that is negative. It may leave a known extent dynamic.
    - (C39) `min_count` runs from 0 to the places of a window. Above 1 it needs float results.
    - (C40) `count_padding` needs `mean`.
  }];
  let results = (outs AnyRankedTensor:$result);
  let extraClassDeclaration = sharedDeclarations # [{
    /// The kind, clauses and element types, with defaults filled in.
    CombinerAttr getCombiner();
  }];
}

def Red_WindowWithOp : Red_WindowedOp<"window_with",
    (ins Variadic<AnyRankedTensor>:$inputs, ArrayAttr:$identity),
    [IsolatedFromAbove, SingleBlock]> {
  let summary = "Reduces each window with a merge that you write";
  let description = [{
    The inputs, `identity` and the region are those of `red.reduce_with`, and the other
    clauses those of `red.window`. The elements of a window meet in their row-major
    order, so the merge need not be commutative.

    ```mlir
    !x = tensor<100xi32>
    func.func @recent_flags(%flags: !x) -> !x {
      %seen = red.window_with %flags size = 8 before = 7 identity = [0 : i32] : !x -> !x {
      ^bb0(%earlier: i32, %later: i32):
        %both = arith.ori %earlier, %later : i32
        red.yield %both : i32
      }
      return %seen : !x
    }
    ```

    Constraints: (C1), (C2), (C4), (C30) to (C32) and (C37) to (C39) above.
  }];
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$merge);
  let hasRegionVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Groups
//===----------------------------------------------------------------------===//

class Red_GroupingOp<string mnemonic, dag operands>
    : Red_Op<mnemonic, [NoMemoryEffect, Red_ReifiesShapes]> {
  let arguments = !con(Red_Input, operands, Red_ValueClauses, (ins
    Red_KindAttr:$kind,
    OptionalAttr<DenseI64ArrayAttr>:$axis,
    UnitAttr:$partial,
    UnitAttr:$is_unsigned,
    DefaultValuedAttr<Red_NanPolicyAttr, "NanPolicy::Propagate">:$nan,
    DefaultValuedAttr<Red_TieAttr, "Tie::First">:$tie));
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// One bit per axis of the input, set for the axis that is grouped.
    ::llvm::SmallBitVector getReducedAxes() {
      return getLayerAxes(*this, getAxis().value_or(int64_t{0}));
    }
    /// The kind, clauses and element types, with defaults filled in.
    CombinerAttr getCombiner();
    /// The number of groups. Ops that compute it go to `builder`.
    OpFoldResult countGroups(ImplicitLocOpBuilder &builder);
  }];
}

def Red_GroupedOp : Red_GroupingOp<"grouped",
    (ins AnyRankedTensor:$labels, Optional<Index>:$size)> {
  let summary = "Reduces the elements that have the same label";
  let description = [{
    `labels` has an integer for each place along `axis`, by default the first. In the
    result that axis runs over the groups, and group g holds the elements whose label
    is g. A negative label is skipped. The number of groups is the result's static
    extent, or else the operand `size`. [Groups](groups.md) has the promises and the order.

    The kind is one of `red.reduce`, or `argmin` or `argmax`, and `unsigned`, `acc`,
    `nan`, `correction` and `tie` are the clauses of those ops. An empty group gives
    what an empty slice gives. A position counts along `axis`, and is -1 where no
    element counts. With `partial`, the results are the fields of a state, for
    `red.merge` and `red.finish`.

    A label that is not below the number of groups fails the call with `RedBadLabel`.
    With `memory=device` it is skipped, since the host does not wait for the device.

    ```mlir
    func.func @examples(%x: tensor<?x96xf32>, %labels: tensor<?xi32>, %n: index) {
      %centres = red.grouped mean %x, %labels : tensor<?x96xf32>, tensor<?xi32> -> tensor<256x96xf32>
      %first = red.grouped argmax %x, %labels, %n : tensor<?x96xf32>, tensor<?xi32>, index -> tensor<?x96xi64>
      %state:2 = red.grouped max %x, %labels partial
          : tensor<?x96xf32>, tensor<?xi32> -> tensor<8x96xi64>, tensor<8x96xf32>
      return
    }
    ```

    Constraints: (C1), (C2) and (C4) to (C10) above, and
    - (C41) The labels or offsets are `i8`, `i16`, `i32` or `i64`, in a tensor of rank 1.
      There is a label for each place along the one axis.
    - (C42) The results have the input's shape, with the number of groups along the
      axis. That number is below 2³¹. `size` is given just if they leave it dynamic.
    - (C43) There is one result. With `partial` there are all the fields of the kind's
      [state](states.md#the-layout), and neither `acc` nor `correction` is given.
  }];
}

def Red_SegmentedOp : Red_GroupingOp<"segmented", (ins AnyRankedTensor:$offsets)> {
  let summary = "Reduces the elements between each two offsets";
  let description = [{
    This is `red.grouped` for groups that lie one after another. Group g holds the
    places from `offsets[g]` up to `offsets[g + 1]`, so there is one group less than
    there are offsets.

    Offsets that descend, or lie outside the axis, fail the call with `RedBadOffsets`.
    With `memory=device` the results are then unspecified, but no kernel leaves its buffers.

    ```mlir
    func.func @bags(%rows: tensor<?x64xf32>, %offsets: tensor<101xi64>) -> tensor<100x64xf32> {
      %sums = red.segmented sum %rows, %offsets : tensor<?x64xf32>, tensor<101xi64> -> tensor<100x64xf32>
      return %sums : tensor<100x64xf32>
    }
    ```

    Constraints: those of `red.grouped`, and
    - (C44) There is at least one offset. The results may leave a known number of groups dynamic.
  }];
}

//===----------------------------------------------------------------------===//
// Order statistics
//===----------------------------------------------------------------------===//

def Red_SortOp : Red_LayerOp<"sort", Red_Input,
    (ins UnitAttr:$descending, UnitAttr:$is_unsigned)> {
  let summary = "Sorts each slice";
  let description = [{
    -0 comes before +0, and NaNs come after +inf. A NaN loses its sign and its payload.
    The clauses `axis`, `descending` and `unsigned` are optional.

    ```mlir
    func.func @example(%x: tensor<8x?xf32>) -> tensor<8x?xf32> {
      %sorted = red.sort %x axis = 1 descending : tensor<8x?xf32> -> tensor<8x?xf32>
      return %sorted : tensor<8x?xf32>
    }
    ```

    Constraints: (C1), (C2), (C4), (C9), (C16), (C17) and (C19) above.
  }];
}

defvar Red_OrderClauses = (ins
  UnitAttr:$is_unsigned,
  DefaultValuedAttr<Red_NanPolicyAttr, "NanPolicy::Propagate">:$nan,
  UnitAttr:$clamp
);
defvar Red_MethodClause = (ins
  DefaultValuedAttr<Red_QuantileMethodAttr, "QuantileMethod::Linear">:$method);

class Red_SelectingOp<string mnemonic, dag own>
    : Red_Op<mnemonic, [NoMemoryEffect, Red_ReifiesShapes]> {
  let arguments = !con(Red_Input, own, Red_OrderClauses, (ins
    OptionalAttr<DenseI64ArrayAttr>:$axis, UnitAttr:$keepdim));
  let results = (outs AnyRankedTensor:$result);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// One bit per axis of the input, set where the slices run along it.
    ::llvm::SmallBitVector getReducedAxes();
  }];
}

def Red_SelectOp : Red_SelectingOp<"select", (ins AnyRankedTensor:$ranks)> {
  let summary = "Gives the elements that have given ranks in each slice";
  let description = [{
    The element of rank r is the one that `red.sort` puts at place r. A negative rank
    counts from the end. The slices run along `axis`, by default along all axes, as for
    `red.reduce`. [Order statistics](quantiles.md) has the promises.

    | `ranks` | The result |
    |---|---|
    | a tensor with no axis | has the shape of a reduction's |
    | a list of k ranks | has a further first axis, of extent k |
    | a tensor of the result's shape | the same, but each slice has its own ranks |

    A slice with a NaN gives NaN. With `nan = ignore`, only its numbers have ranks, and
    a rank beyond those gives NaN.

    For slices of n elements, a rank that is not from -n to n - 1 fails the call with
    `RedBadRank`. With `clamp` it stands for the nearest one that is. It also does with
    `memory=device`, since the host does not wait for the device.

    ```mlir
    func.func @example(%x: tensor<?x96xf32>, %ranks: tensor<?xi64>) -> tensor<?x96xf32> {
      %y = red.select %x, %ranks axis = 0 nan = ignore : tensor<?x96xf32>, tensor<?xi64> -> tensor<?x96xf32>
      return %y : tensor<?x96xf32>
    }
    ```

    Constraints: (C1), (C2), (C4), (C9) and (C19) above, and
    - (C45) The ranks are `i8`, `i16`, `i32` or `i64`.
    - (C46) The ranks and the result have the shapes in the table. The result may leave a
      known extent dynamic.
  }];
}

def Red_QuantileOp : Red_SelectingOp<"quantile",
    !con((ins AnyRankedTensor:$q), Red_MethodClause)> {
  let summary = "Gives quantiles of each slice";
  let description = [{
    This is `red.select` with fractions from 0 to 1 in place of the ranks. `method` is one of
    [NumPy's thirteen](quantiles.md#methods), by default `linear`. A median is the quantile
    0.5 by `midpoint`. A slice with no number gives NaN.

    ```mlir
    func.func @median(%x: tensor<15x?xi8>) -> tensor<?xf32> {
      %half = arith.constant dense<0.5> : tensor<f64>
      %y = red.quantile %x, %half axis = 0 method = midpoint unsigned : tensor<15x?xi8>, tensor<f64> -> tensor<?xf32>
      return %y : tensor<?xf32>
    }
    ```

    Constraints: (C1), (C2), (C4), (C9) and (C46) above, and
    - (C47) `q` is `f32` or `f64`.
    - (C48) The result is a float. For a method that gives an element as it is, it may
      also be the input's type. An empty slice then fails the call with `RedBadRank`.
  }];
}

def Red_WindowQuantileOp : Red_WindowedOp<"window_quantile",
    !con(Red_Input, (ins AnyRankedTensor:$q), Red_MethodClause, Red_OrderClauses)> {
  let summary = "Gives a quantile of each window that slides over a tensor";
  let description = [{
    The windows and `min_count` are those of `red.window`, and the other clauses those of
    `red.quantile`.

    ```mlir
    func.func @moving_median(%x: tensor<?xf32>) -> tensor<?xf32> {
      %half = arith.constant dense<0.5> : tensor<f64>
      %y = red.window_quantile %x, %half size = 31 before = 30 method = midpoint
          : tensor<?xf32>, tensor<f64> -> tensor<?xf32>
      return %y : tensor<?xf32>
    }
    ```

    Constraints: (C1), (C2), (C4), (C9), (C37) to (C39) and (C47) above, and
    - (C49) `q` has no axis, and the result is a float.
  }];
  let results = (outs AnyRankedTensor:$result);
}

//===----------------------------------------------------------------------===//
// Internal ops
//===----------------------------------------------------------------------===//

class Red_InternalOp<string mnemonic, list<Trait> traits = []>
    : Red_Op<mnemonic, !listconcat(traits, [
        AttrSizedOperandSegments, IsolatedFromAbove, SingleBlock,
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>])> {
  let regions = (region SizedRegion<1>:$region);
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  string operandsFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`late` `(` $late_inputs^ `:` type($late_inputs) `)`)?
    (`scalars` `(` $scalars^ `:` type($scalars) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)`
  }];
  string sharedDeclarations = [{
    SmallVector<CombinerOpInterface> getCombiners() {
      return ::llvm::to_vector(getBody()->getOps<CombinerOpInterface>());
    }
    FormInfo getFormInfo() { return describe(getForm()); }
    bool isStaged() { return getForm() == Form::Staged; }
    bool isScan() { return getForm() == Form::Scan; }
    bool isGrouped() { return getForm() == Form::Grouped; }
    /// Whether the body has a `red.order` in place of combiners.
    bool selects() {
      return getForm() == Form::Select || getForm() == Form::WindowSelect;
    }
    /// Null unless the form is `window` or `window_select`.
    WindowAttr getWindow() { return findWindow(getForm(), *getBody()); }
  }];
}

defvar Red_StoredForm = DefaultValuedAttr<Red_FormAttr, "Form::Reduction">;

def Red_ShapedOperand : AnyTypeOf<[AnyRankedTensor, AnyMemRef]>;

def Red_GenericOp : Red_InternalOp<"generic",
    [DestinationStyleOpInterface, Red_ReifiesShapes]> {
  let summary = "Any number of reductions over one iteration space (internal)";
  let description = [{
    Reduces the dimensions in `reduce` of the space `extents`. The body takes
    one element of each input and of each `late` input, then the `scalars`, and
    yields one element of each output. What feeds a combiner is the
    *prologue*, and runs on the inputs at every point. What leads from there to
    the yield is the *epilogue*, and runs once for each slice. Both may use the
    scalars. Outputs are overwritten and never read: a start value is a `late`
    input that the epilogue merges in.

    `maps` has a linear map for each input, late input and output, over the
    dimensions and the `symbols`. That is how transposes, broadcasts, slices and
    reshapes are read in place. Operands are all tensors or all memrefs.

    `form` says what the op does with each slice:

    | Form | Body | Loops |
    |---|---|---|
    | `reduction`, the default | one or more combiners, whose terms need only the inputs | any |
    | `staged` | a term may also use the results of earlier combiners, and an output may have an element for each point | any |
    | `in_order` | one `red.combine_with`, whose elements meet in their logical order | any |
    | `contraction` | as `reduction`. The elements meet in the [order of contractions](contractions.md#the-order-of-addition) | any |
    | `scan` | one combiner, whose results hold for the slice up to each point. The marks `red.reverse` and `red.exclusive` on it are the clauses of `red.scan`. There is no late input: the epilogue runs at each point, and may use the inputs | one is reduced, and the outputs use it too |
    | `window` | one combiner, with the attribute `red.window`. It takes only the elements of one window | each reduced loop runs over a whole axis of the inputs. The kept loop before it counts that axis's windows, and no input uses it |
    | `grouped` | one `red.combine` with keys | one is reduced. The last is kept, and counts the groups |
    | `map` | no combiner, and only late inputs | none is reduced |
    | `sort` | one `red.rank` | one is reduced. The last is kept, and counts the places in the sorted order |
    | `select` | one `red.order`, of which the epilogue picks elements | any are reduced. The last is kept, and counts the results of a slice |
    | `window_select` | the same, with the attribute `red.window` on the `red.order` | as for `window` |

    ```mlir
    func.func @example(%x: tensor<4x8xf32>, %out: tensor<8xf32>) -> tensor<8xf32> {
      %0 = red.generic ins(%x : tensor<4x8xf32>) outs(%out : tensor<8xf32>)
          extents [8, 4] reduce [1]
          maps [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i)>]
      {
      ^bb0(%element: f32):
        %twice = arith.addf %element, %element : f32
        %sum = red.combine %twice <sum, input = f32, acc = f32, result = f32>
        red.yield %sum : f32
      } -> tensor<8xf32>
      return %0 : tensor<8xf32>
    }
    ```
  }];
  let arguments = (ins
    Variadic<Red_ShapedOperand>:$inputs,
    Variadic<Red_ShapedOperand>:$late_inputs,
    Variadic<Red_ShapedOperand>:$outputs,
    Variadic<Index>:$dynamic_extents,
    Variadic<Index>:$symbols,
    Variadic<AnyType>:$scalars,
    DenseI64ArrayAttr:$static_extents,
    DenseI64ArrayAttr:$reduced_dims,
    AffineMapArrayAttr:$maps,
    Red_StoredForm:$form
  );
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = operandsFormat # [{
    `extents` custom<DynamicIndexList>($dynamic_extents, $static_extents)
    `reduce` $reduced_dims `maps` $maps (`symbols` `[` $symbols^ `]`)?
    (`form` `=` `` $form^)? attr-dict-with-keyword $region (`->` type($results)^)?
  }];
  let extraClassDeclaration = sharedDeclarations # [{
    MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }
    /// The inputs, late inputs and outputs, in the order of `maps`.
    OperandRange getShapedOperands();
    SmallVector<AffineMap> getIndexingMaps();
    SmallVector<OpFoldResult> getMixedExtents();
  }];
}

def Red_FlatBuffer : MemRefRankOf<[AnyType], [1]>;
def Red_GroupsAttr : TypedArrayAttrBase<DenseI64ArrayAttr, "array of groups">;

def Red_StridedOp : Red_InternalOp<"strided"> {
  let summary = "A `red.generic` in normal form (internal)";
  let description = [{
    Each operand is a flat buffer that spans just the elements in use, with the
    offset of its first element. Axes have become groups, slowest first. A group
    is an extent and one stride for each operand that moves along it; a reduced
    group also has a weight in the logical position. Strides may be zero or
    negative. The order of addition follows from the last groups. The first kept
    group of a `sort`, `select` or `grouped` op is the last loop of its `red.generic`.
    In a staged op or a scan, a reduced group has strides for the outputs too, after
    those of the inputs. With windows, the groups keep the order of the
    loops, and the weight of a reduced group is the number of the kept group that
    counts its windows.

    An input that only the last stage reads, such as the weights of a group
    norm, must not split the reduced groups and so change the order of addition.
    Where it would, its reduced strides are 0, and that stage walks the slice by
    the groups of `points`, which have a stride for each operand.

    ```mlir
    func.func @example(%x: memref<32xf32>, %out: memref<8xf32>) {
      red.strided ins(%x : memref<32xf32>) outs(%out : memref<8xf32>)
          offsets [0, 0] kept(8 by [4, 1]) reduced(4 by [1] weight 1) {
      ^bb0(%element: f32):
        %sum = red.combine %element <sum, input = f32, acc = f32, result = f32>
        red.yield %sum : f32
      }
      return
    }
    ```
  }];
  let arguments = (ins
    Variadic<Red_FlatBuffer>:$inputs,
    Variadic<Red_FlatBuffer>:$late_inputs,
    Variadic<Red_FlatBuffer>:$outputs,
    Variadic<Index>:$dynamic_layout,
    Variadic<AnyType>:$scalars,
    DenseI64ArrayAttr:$offsets,
    Red_GroupsAttr:$kept,
    Red_GroupsAttr:$reduced,
    OptionalAttr<Red_GroupsAttr>:$points,
    Red_StoredForm:$form,
    OptionalAttr<AnyAttrOf<[Red_CpuScheduleAttr,
                            Red_GpuScheduleAttr]>>:$schedule
  );
  let assemblyFormat = operandsFormat # [{
    custom<Layout>($dynamic_layout, $offsets, $kept, $reduced, $points)
    (`form` `=` `` $form^)? (`schedule` $schedule^)? attr-dict-with-keyword $region
  }];
  let extraClassDeclaration = sharedDeclarations # [{
    /// The inputs, late inputs and outputs.
    OperandRange getBuffers();
    /// The number of the first output among the buffers.
    size_t getFirstOutput() { return getInputs().size() + getLateInputs().size(); }
    /// Null unless the schedule is of that sort.
    CpuScheduleAttr getCpuSchedule() {
      return ::llvm::dyn_cast_if_present<CpuScheduleAttr>(getScheduleAttr());
    }
    GpuScheduleAttr getGpuSchedule() {
      return ::llvm::dyn_cast_if_present<GpuScheduleAttr>(getScheduleAttr());
    }
  }];
}

def Red_CombineOp : Red_Op<"combine", [
    // It adds to the state of its slice.
    MemoryEffects<[MemWrite]>, ParentOneOf<["GenericOp", "StridedOp"]>,
    DeclareOpInterfaceMethods<Red_CombinerOpInterface>]> {
  let summary = "Reduces a term over the slice (internal)";
  let description = [{
    In the form `grouped` it has *keys*, as in `red.combine %x by %label : i32 <...>`.
    They say which elements each group takes. One key is a label, and changes only
    along the reduced loop. Two are the offsets at which a group begins and ends,
    and change only along the last loop.
  }];
  let arguments = (ins AnyType:$term, Variadic<AnyTypeOf<[I8, I16, I32, I64]>>:$keys,
                       Red_CombinerAttr:$combiner);
  let results = (outs Variadic<AnyType>:$results);
  let builders = [OpBuilder<(ins "Value":$term, "CombinerAttr":$combiner), [{
    build($_builder, $_state, combiner.getResultTypes(), term, {}, combiner);
  }]>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Red_CombineWithOp : Red_Op<"combine_with", [
    // It adds to the state of its slice.
    MemoryEffects<[MemWrite]>, ParentOneOf<["GenericOp", "StridedOp"]>,
    DeclareOpInterfaceMethods<Red_CombinerOpInterface>, IsolatedFromAbove,
    RangedTypesMatchWith<"results have the types of the terms", "terms", "results",
                         "$_self">,
    SingleBlock]> {
  let summary = "Reduces terms over the slice with a user's merge (internal)";
  let description = [{
    The clauses and the region are those of `red.reduce_with`.
  }];
  let arguments = (ins Variadic<AnyType>:$terms, UnitAttr:$commutative,
                       ArrayAttr:$identity);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$merge);
  let assemblyFormat = [{
    $terms (`commutative` $commutative^)? `identity` `=` $identity attr-dict
    `:` type($terms) $merge
  }];
  let hasRegionVerifier = 1;
}

def Red_RankOp : Red_Op<"rank", [
    // It adds its term to the slice that is being sorted.
    MemoryEffects<[MemWrite]>, ParentOneOf<["GenericOp", "StridedOp"]>,
    AllTypesMatch<["term", "element"]>]> {
  let summary = "Sorts a term over the slice (internal)";
  let description = [{
    It stands in an op of the form `sort`. For each place in the sorted order, it
    gives the position and the value of the term that belongs there.
  }];
  let arguments = (ins AnyTypeOf<[F16, BF16, F32, F64, I1, I8, I16, I32, I64]>:$term,
                       UnitAttr:$descending, UnitAttr:$is_unsigned);
  let results = (outs AnyTypeOf<[I8, I16, I32, I64]>:$position, AnyType:$element);
  let assemblyFormat = [{
    $term (`descending` $descending^)? (`unsigned` $is_unsigned^)? attr-dict
    `:` type($term) `->` type($position)
  }];
  let extraClassDeclaration = [{
    StringRef getDirectionName() {
      return getDescending() ? "descending" : "ascending";
    }
  }];
}

def Red_OrderOp : Red_Op<"order", [
    // It adds its term to the slice that is being ordered.
    MemoryEffects<[MemWrite]>, ParentOneOf<["GenericOp", "StridedOp"]>]> {
  let summary = "Puts the terms of a slice in order, for `red.pick` (internal)";
  let description = [{
    The order is that of `red.sort`. The results count the terms that are no NaN, and all
    terms. The epilogue can compute ranks from those.
  }];
  let arguments = (ins AnyTypeOf<[F16, BF16, F32, F64, I1, I8, I16, I32, I64]>:$term,
                       UnitAttr:$is_unsigned);
  let results = (outs I64:$numbers, I64:$elements);
  let assemblyFormat = "$term (`unsigned` $is_unsigned^)? attr-dict `:` type($term)";
}

def Red_PickOp : Red_Op<"pick", [Pure, ParentOneOf<["GenericOp", "StridedOp"]>]> {
  let summary = "Gives the term that has a rank in its slice (internal)";
  let description = [{
    `order` is the first result of a `red.order`. A rank outside the slice stands for
    the nearest end, and must not depend on another pick. Without a rank, the op's last
    loop gives it, which sorts the slice. With `descending`, that counts from the end.
  }];
  let arguments = (ins I64:$order, Optional<I64>:$rank, UnitAttr:$descending);
  let results = (outs AnyType:$element);
  let assemblyFormat = [{
    $order (`[` $rank^ `]`)? (`descending` $descending^)? attr-dict `:` type($element)
  }];
  let hasVerifier = 1;
}

def Red_PositionOp : Red_Op<"position", [
    Pure, ParentOneOf<["GenericOp", "StridedOp"]>]> {
  let summary = "Gives the position of an element in its operand (internal)";
  let description = [{
    `element` is an argument of the body, for a dense operand of rank 1 that is
    walked from its start. That operand is never loaded, so it may be a
    `tensor.empty`. Its strides carry a loop's counter through fusion and the
    normal form.
  }];
  let arguments = (ins I64:$element);
  let results = (outs I64:$position);
  let assemblyFormat = "$element attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Whether `argument` of a body stands for positions.
    static bool takes(Value argument);
  }];
}

def Red_GatherOp : Red_Op<"gather", [
    Pure, ParentOneOf<["GenericOp", "StridedOp"]>,
    AllTypesMatch<["table", "stand_in", "result"]>]> {
  let summary = "Reads an operand at computed indices (internal)";
  let description = [{
    `table` is an argument of the body that has no other use. Its operand is
    read at `indices` along `axes`, where its map must give 0, and as its map
    says along the other axes. An index that is negative or too large reads the
    last element of its axis, so no such axis may be empty. In a `red.strided`
    there is one index, which is added to the offset in the flat buffer.

    `stand_in` is the argument for the *stand-in*, an operand with the strides
    that the gathered elements would have if they were stored. Its first extent
    is 0, so it takes no memory and is never loaded. As the first input it
    decides the order of addition, and so fusing a gather changes no bit.

    ```mlir
    func.func @example(%table: tensor<100x8xf32>, %ids: tensor<4xi64>,
                       %out: tensor<8xf32>) -> tensor<8xf32> {
      %rows = tensor.empty() : tensor<0x8xf32>
      %0 = red.generic
          ins(%rows, %ids, %table : tensor<0x8xf32>, tensor<4xi64>, tensor<100x8xf32>)
          outs(%out : tensor<8xf32>) extents [4, 8] reduce [0]
          maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>,
                affine_map<(i, j) -> (0, j)>, affine_map<(i, j) -> (j)>]
      {
      ^bb0(%stand_in: f32, %id: i64, %column: f32):
        %element = red.gather %column[%id] axes [0] for %stand_in : f32
        %sum = red.combine %element <sum, input = f32, acc = f32, result = f32>
        red.yield %sum : f32
      } -> tensor<8xf32>
      return %0 : tensor<8xf32>
    }
    ```
  }];
  let arguments = (ins AnyType:$table, AnyType:$stand_in, Variadic<I64>:$indices,
                       DenseI64ArrayAttr:$axes);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $table `[` $indices `]` `axes` $axes `for` $stand_in attr-dict
    `:` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The number of the table among the operands of the enclosing op.
    unsigned getTableNumber() {
      return ::llvm::cast<BlockArgument>(getOperand(0)).getArgNumber();
    }
  }];
}

def Red_YieldOp : Red_Op<"yield", [
    Pure, ReturnLike, Terminator,
    ParentOneOf<["ReduceWithOp", "ScanWithOp", "WindowWithOp", "CombineWithOp",
                 "GenericOp", "StridedOp"]>]> {
  let summary = "Ends a region, and gives its values";
  let description = [{
    In a merge, those are the fields of the merged state. In the body of an
    internal op, they are the elements of the outputs.

    In a staged op, `points` lists the outputs that have an element for each
    point. Their values alone would not say so, since `x - x` may fold to 0.
  }];
  let arguments = (ins Variadic<AnyType>:$values,
                       OptionalAttr<DenseI64ArrayAttr>:$points);
  let builders = [OpBuilder<(ins "ValueRange":$values), [{
    build($_builder, $_state, values, DenseI64ArrayAttr());
  }]>];
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Red_CheckOp : Red_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless two extents fit (internal)";
  let description = [{
    Unless `holds` is true, the call fails with `message` and the two numbers.

    ```mlir
    func.func @example(%a: index, %b: index) {
      %holds = arith.cmpi eq, %a, %b : index
      red.check %holds, "expected equal extents, found", %a, %b
      return
    }
    ```
  }];
  let arguments = (ins I1:$holds, Index:$first, Index:$second, StrAttr:$message);
  let assemblyFormat = "$holds `,` $message `,` $first `,` $second attr-dict";
}

#endif // RED_DIALECT_REDOPS_TD

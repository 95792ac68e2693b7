// The dialect and its enumerations.

#ifndef RED_DIALECT_REDBASE_TD
#define RED_DIALECT_REDBASE_TD

include "mlir/IR/DialectBase.td"
include "mlir/IR/EnumAttr.td"

def Red_Dialect : Dialect {
  let name = "red";
  let cppNamespace = "::mlir::red";
  let summary = "Tensor reductions";
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"
  ];
  let hasConstantMaterializer = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    void registerAttributes();
    void registerBytecodeVersion();
  }];
}

class Red_Enum<string name, string summary, list<EnumCase> cases>
    : I32Enum<name, summary, cases> {
  let cppNamespace = Red_Dialect.cppNamespace;
}

// Kinds.cpp describes each. The numbers are stored in bytecode: append, never
// renumber.
def Red_Kind : Red_Enum<"Kind", "kind of reduction", [
  I32EnumCase<"Sum", 0, "sum">,
  I32EnumCase<"Prod", 1, "prod">,
  I32EnumCase<"Min", 2, "min">,
  I32EnumCase<"Max", 3, "max">,
  I32EnumCase<"Mean", 4, "mean">,
  I32EnumCase<"SumSq", 5, "sum_sq">,
  I32EnumCase<"L1", 6, "l1">,
  I32EnumCase<"L2", 7, "l2">,
  I32EnumCase<"LogSum", 8, "log_sum">,
  I32EnumCase<"LogSumExp", 9, "logsumexp">,
  I32EnumCase<"Var", 10, "var">,
  I32EnumCase<"Std", 11, "std">,
  I32EnumCase<"Any", 12, "any">,
  I32EnumCase<"All", 13, "all">,
  I32EnumCase<"ArgMin", 14, "argmin">,
  I32EnumCase<"ArgMax", 15, "argmax">,
  I32EnumCase<"BitAnd", 16, "bit_and">,
  I32EnumCase<"BitOr", 17, "bit_or">,
  I32EnumCase<"BitXor", 18, "bit_xor">,
  I32EnumCase<"SumAndCount", 19, "sum_and_count">,
  I32EnumCase<"CountNonzero", 22, "count_nonzero">
]>;

// Forms.cpp describes each.
def Red_Form : Red_Enum<"Form", "what an internal op does with its slices", [
  I32EnumCase<"Reduction", 0, "reduction">,
  I32EnumCase<"Staged", 1, "staged">,
  I32EnumCase<"Map", 2, "map">,
  I32EnumCase<"Sort", 3, "sort">,
  I32EnumCase<"InOrder", 4, "in_order">,
  I32EnumCase<"Contraction", 5, "contraction">,
  I32EnumCase<"Scan", 6, "scan">,
  I32EnumCase<"Window", 7, "window">,
  I32EnumCase<"Grouped", 8, "grouped">,
  I32EnumCase<"Select", 9, "select">,
  I32EnumCase<"WindowSelect", 10, "window_select">
]>;

def Red_NanPolicy : Red_Enum<"NanPolicy", "what a NaN in the input does", [
  I32EnumCase<"Propagate", 0, "propagate">,
  I32EnumCase<"Ignore", 1, "ignore">
]>;

def Red_Tie : Red_Enum<"Tie", "which of several equal values wins", [
  I32EnumCase<"First", 0, "first">,
  I32EnumCase<"Last", 1, "last">
]>;

def Red_Masked : Red_Enum<"Masked", "what a softmax of -inf only gives", [
  I32EnumCase<"Nan", 0, "nan">,
  I32EnumCase<"Zero", 1, "zero">
]>;

def Red_Norm : Red_Enum<"Norm", "what a slice is divided by", [
  I32EnumCase<"Standard", 0, "standard">,
  I32EnumCase<"Rms", 1, "rms">
]>;

def Red_QuantileMethod : Red_Enum<"QuantileMethod",
    "how a quantile follows from the sorted elements", [
  I32EnumCase<"Linear", 0, "linear">,
  I32EnumCase<"Lower", 1, "lower">,
  I32EnumCase<"Higher", 2, "higher">,
  I32EnumCase<"Nearest", 3, "nearest">,
  I32EnumCase<"Midpoint", 4, "midpoint">,
  I32EnumCase<"InvertedCdf", 5, "inverted_cdf">,
  I32EnumCase<"AveragedInvertedCdf", 6, "averaged_inverted_cdf">,
  I32EnumCase<"ClosestObservation", 7, "closest_observation">,
  I32EnumCase<"InterpolatedInvertedCdf", 8, "interpolated_inverted_cdf">,
  I32EnumCase<"Hazen", 9, "hazen">,
  I32EnumCase<"Weibull", 10, "weibull">,
  I32EnumCase<"MedianUnbiased", 11, "median_unbiased">,
  I32EnumCase<"NormalUnbiased", 12, "normal_unbiased">
]>;

def Red_CpuStrategy : Red_Enum<"CpuStrategy", "how a CPU walks a reduction", [
  I32EnumCase<"PackedRows", 0, "packed_rows">,
  I32EnumCase<"TransposedRows", 1, "transposed_rows">,
  I32EnumCase<"ShortRows", 2, "short_rows">,
  I32EnumCase<"Rows", 3, "rows">,
  I32EnumCase<"LongRows", 4, "long_rows">,
  I32EnumCase<"PackedColumns", 5, "packed_columns">,
  I32EnumCase<"Columns", 6, "columns">,
  I32EnumCase<"NarrowColumns", 7, "narrow_columns">
]>;

def Red_GpuStrategy : Red_Enum<"GpuStrategy", "how a GPU walks a reduction", [
  I32EnumCase<"Rows", 0, "rows">,
  I32EnumCase<"Columns", 1, "columns">,
  I32EnumCase<"NarrowColumns", 2, "narrow_columns">
]>;

#endif // RED_DIALECT_REDBASE_TD

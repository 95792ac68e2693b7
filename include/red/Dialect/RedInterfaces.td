// What passes may ask of an op without knowing which one it is.

#ifndef RED_DIALECT_REDINTERFACES_TD
#define RED_DIALECT_REDINTERFACES_TD

include "mlir/IR/OpBase.td"

def Red_CombinerOpInterface : OpInterface<"CombinerOpInterface"> {
  let cppNamespace = "::mlir::red";
  let description = [{
    An op in the body of a `red.generic` or a `red.strided` that reduces a slice.
    Its operands are the *terms* that one element contributes, and its results
    hold for the whole slice. Fusion, layout and schedules know a combiner only
    by these methods. `Combiner.h` has the code that computes it.
  }];
  let methods = [
    InterfaceMethod<[{
      A word for messages and for the names of kernels, such as `sum`.
    }], "::llvm::StringRef", "getKindName">,
    InterfaceMethod<[{
      Whether the results have the same bits in any order of the elements. If
      not, kernels must follow the order of addition.
    }], "bool", "isExact">,
    InterfaceMethod<[{
      Whether the elements may meet in any order, up to rounding. If not, the op
      around it must have the form `in_order`.
    }], "bool", "isCommutative">,
    InterfaceMethod<[{
      Whether it needs the logical position of each element, as `argmax` does.
    }], "bool", "findsPosition">,
    InterfaceMethod<[{
      The types in which it accumulates.
    }], "::llvm::SmallVector<::mlir::Type>", "getAccumulatorTypes">
  ];
}

#endif // RED_DIALECT_REDINTERFACES_TD

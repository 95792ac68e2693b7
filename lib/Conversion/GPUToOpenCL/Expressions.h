// Scalar types, constants and arithmetic in OpenCL C.
//
// Integers are unsigned, so that they wrap, and are cast where an op takes them
// as signed. Floats of under 32 bits are their bits, and so is an `f64` unless
// the device's own is used.

#ifndef RED_LIB_CONVERSION_GPUTOOPENCL_EXPRESSIONS_H
#define RED_LIB_CONVERSION_GPUTOOPENCL_EXPRESSIONS_H

#include "mlir/IR/Operation.h"

namespace mlir::red {

/// Whether `op` does something to an `f64` that has no version in software.
bool needsNativeDoubles(Operation *op);

class Expressions {
public:
  using Texts = SmallVector<std::string>;

  Expressions(unsigned indexBits, bool hasNativeDoubles)
      : indexBits(indexBits), hasNativeDoubles(hasNativeDoubles) {}

  unsigned getBits(Type type) const;
  /// Empty if C has no such type.
  std::string spellType(Type type) const;
  std::string spellConstant(TypedAttr constant) const;
  /// An integer with its sign.
  std::string toSigned(Type type, const std::string &value) const;
  /// The results of an `arith` or `math` op for one lane of its operands, each
  /// of which is a name or a constant. Nothing if it is not supported.
  Texts compute(Operation *op, ArrayRef<std::string> operands) const;

private:
  bool isSoft(Type type) const { return type.isF64() && !hasNativeDoubles; }
  std::string toUnsigned(Type type, const std::string &value) const;
  std::string wrap(Type type, const std::string &value) const;
  std::string toBits(Type type, const std::string &value) const;
  std::string fromBits(Type type, const std::string &bits) const;
  std::string compareFloats(Type type, StringRef relation, const std::string &a,
                            const std::string &b) const;
  std::string isNan(Type type, const std::string &value) const;

  std::string convert(Operation *op, const std::string &value) const;
  Texts computeOnIntegers(Operation *op, ArrayRef<std::string> operands) const;
  std::string computeOnFloats(Operation *op,
                              ArrayRef<std::string> operands) const;

  unsigned indexBits;
  bool hasNativeDoubles;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_GPUTOOPENCL_EXPRESSIONS_H

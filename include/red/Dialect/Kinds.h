// The table of kinds. The verifier, the folder, padding, gradients, the
// combiners and Python all ask it, and none of them lists kinds itself.
//
// A kind turns each element into a *term*, *merges* the terms of a slice, and
// *finishes* the merged value. So `l2` is {Square, Add, SquareRoot}.

#ifndef RED_DIALECT_KINDS_H
#define RED_DIALECT_KINDS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/DialectImplementation.h"

#include "red/Dialect/RedEnums.h.inc"

namespace mlir::red {

/// The op that a kind can stand in.
enum class OfferedBy : uint8_t {
  /// `red.reduce`, and if it has a gradient `red.reduce_grad`.
  Reduce,
  /// `red.argreduce`, which spells it without the "arg".
  ArgReduce,
  /// Only `red.combine`, for raised ops and quantized ones.
  InternalOps,
};

enum class Term : uint8_t {
  Value,
  Square,
  Magnitude,
  /// A boolean, which is true for a NaN.
  IsNonzero,
};

enum class Merge : uint8_t {
  Add,
  Multiply,
  Min,
  Max,
  And,
  Or,
  Xor,
  /// log(e^a + e^b)
  LogAddExp,
  /// Counts, means and squared deviations merge, to give a variance.
  Moments,
};

enum class Finish : uint8_t {
  Nothing,
  DivideByCount,
  SquareRoot,
  Logarithm,
  /// The number of elements is a second result.
  AppendCount,
  /// The result is where the winning term was.
  Locate,
};

/// The element types that a result may have.
enum class ResultRule : uint8_t {
  /// Any but `i1`. It is a float if the term is.
  Number,
  Float,
  /// One that holds every value of the input's type.
  Widened,
  /// The input's, which is an integer.
  SameInteger,
  Boolean,
  Position,
};

/// How `red.reduce_grad` finds the gradient. docs/semantics.md has the
/// formulas.
enum class GradientRule : uint8_t {
  None,
  OfSum,
  OfProduct,
  OfExtreme,
  OfMean,
  OfSquares,
  OfMagnitudes,
  OfLength,
  OfLogSum,
  OfLogSumExp,
  OfSpread,
};

struct KindInfo {
  /// Whether the result is the plain sum or product of the elements.
  bool isPlainArithmetic() const {
    return (merge == Merge::Add || merge == Merge::Multiply) &&
           term == Term::Value && finish == Finish::Nothing;
  }
  /// Whether the result is the smallest or the largest element.
  bool isExtreme() const {
    return (merge == Merge::Min || merge == Merge::Max) &&
           term == Term::Value && finish == Finish::Nothing;
  }
  /// Whether the result depends on the number of elements, so that no term can
  /// stand for one that is absent.
  bool needsCount() const {
    return merge == Merge::Moments || finish == Finish::DivideByCount;
  }
  /// Whether `red.scan` offers it: its result is just the merged elements.
  bool canScan() const {
    return isPlainArithmetic() || isExtreme() || merge == Merge::LogAddExp;
  }
  /// Whether it can be computed on stored integers, and rescaled afterwards.
  bool takesQuantized() const {
    return isExtreme() ||
           (merge == Merge::Add && term == Term::Value &&
            (finish == Finish::Nothing || finish == Finish::DivideByCount));
  }

  OfferedBy offeredBy;
  Term term;
  Merge merge;
  Finish finish;
  ResultRule result;
  GradientRule gradient;
};

KindInfo describe(Kind kind);

/// The *identity* of a merge is the term that leaves any other as it is: 0 for
/// a sum, and -inf for a maximum of floats. Padding, masks and empty slices all
/// take it from here. `Merge::Moments` has no such term, and gives 0.
double getFloatIdentity(Merge merge);
APInt getIntegerIdentity(Merge merge, unsigned bits, bool isUnsigned);
/// Whichever of those suits `type`, as a constant.
TypedAttr getIdentity(Merge merge, Type type, bool isUnsigned);

/// The kinds for which `test` holds, in the order of their numbers.
SmallVector<Kind> listKinds(function_ref<bool(const KindInfo &)> test);
/// Their names for a message, as in "min, max or sum".
std::string spellKinds(function_ref<bool(const KindInfo &)> test);

} // namespace mlir::red

#endif // RED_DIALECT_KINDS_H

// Searches the legal schedules of one op for the fastest.

#ifndef RED_LIB_TUNER_TUNER_H
#define RED_LIB_TUNER_TUNER_H

#include "Trial.h"

namespace mlir::red {

struct Tuned {
  /// For the whole op, whatever its dynamic extents turn out to be.
  Attribute schedule;
  double defaultSeconds = 0;
  double seconds = 0;
  int64_t tried = 0;
};

/// The op of `trial` has its default schedule. `showProgress` gets the share of
/// the work that is done. A schedule whose result differs is an error.
llvm::Expected<Tuned> tune(Trial &trial,
                           function_ref<void(double)> showProgress);

} // namespace mlir::red

#endif // RED_LIB_TUNER_TUNER_H

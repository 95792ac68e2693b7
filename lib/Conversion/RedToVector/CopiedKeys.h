// The keys of one slice in an array: how they get there, and how the results
// follow once quickselect has run on them.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_COPIEDKEYS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_COPIEDKEYS_H

#include "Quickselect.h"

namespace mlir::red {

/// The keys in a vector of the op's schedule.
int64_t countKeyLanes(const Selector &selector);

/// Copies the keys of `span` of `slice` to `keys`, from `at` on. A vector of
/// last keys follows them.
void copyKeys(Selector &selector, const Selector::Slice &slice, Span span,
              Value keys, Index at);

/// How many of the keys in `span` of `keys` are no NaN. A vector of last keys
/// must follow them.
Index countNumbers(Selector &selector, Value keys, Span span);

/// The sum of the lanes of `counts`.
Index sumLanes(Selector &selector, Lanes counts);

/// How many ranks a slice has in all its results. A sort lists none.
Index countListedRanks(const SelectShape &shape);
/// Stores them in `ranks`, from `at` on, in the order of the results.
void listRanks(Selector &selector, const Selector::Slice &slice,
               const Selector::Counts &counts, Value ranks, Index at);

/// Writes the results at `places` of `slice`, from what `job` has found.
void writePlaces(Selector &selector, const Selector::Slice &slice, Span places,
                 Index numbers, const Quickselect::Job &job);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_COPIEDKEYS_H

// Selects in a window that slides by one, in a time for each result that does
// not grow with the window. The method is that of Jukka Suomela, "Median
// filtering is equivalent to sorting", 2014.
//
// The places are cut into runs as long as a window, and each run is sorted. A
// window then holds the end of one run and the start of the next. Both are
// linked lists in sorted order. At each step, one element leaves the earlier
// list and one enters the later. Each list has a cursor, and the keys before
// the two cursors are the smallest of the window. A step moves them by about
// one.

#ifndef RED_LIB_CONVERSION_COMMON_SLIDINGLISTS_H
#define RED_LIB_CONVERSION_COMMON_SLIDINGLISTS_H

#include "Selector.h"

namespace mlir::red {

/// Two neighbouring runs, which start at `first` in both arrays.
struct SortedRuns {
  Value keys;
  /// The place in its run that each key came from.
  Value positions;
  Index first;
};

/// How many `i32` of scratch memory `slideThroughRuns` needs.
int64_t countLinks(const SelectShape &shape);

/// Writes the results of the windows that start in the first of the `runs`, of
/// which `slice` is the first. There may be none.
void slideThroughRuns(Selector &selector, const Selector::Slice &slice,
                      const SortedRuns &runs, Value links, Index firstLink);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_SLIDINGLISTS_H

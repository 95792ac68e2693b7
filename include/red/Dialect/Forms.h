// The table of forms. An internal op stores its *form*, which says what it does
// with each slice: a reduction gives one result for it, and a sort puts it in
// order. docs/ops.md defines each form, under `red.generic`.
//
// A pass never works out the form from the body. To learn what it may do with
// an op, it asks this table. To do something else for each form, it switches
// over `Form` with no `default`. So a new form does not compile until it has a
// row here and a case in each of those switches.

#ifndef RED_DIALECT_FORMS_H
#define RED_DIALECT_FORMS_H

#include "red/Dialect/Kinds.h"

namespace mlir::red {

/// What the passes that merge ops may do with an op of one form.
struct FusionRules {
  /// `red-fuse` may move elementwise producers into its prologue, and consumers
  /// of its results into its epilogue.
  bool takesNeighbours;
  /// `red-fuse` may join it with another such op that reads the same input.
  bool joinsSiblings;
  /// `red-fuse-stages` may make it a part of a staged op.
  bool canBeStage;
  /// It may read the source of a `linalg.unpack` in place, and write the result
  /// of a `linalg.pack`.
  bool foldsPacking;
  /// An output may be the very buffer of a late input, since each element of
  /// that is read once, just before it is overwritten.
  bool updatesInPlace;
};

/// How the loops of an op of one form become the groups of the normal form.
struct LayoutRules {
  /// The kept loops may be sorted by their strides in the first input.
  bool sortsKeptLoops;
  /// The reduced loops may be sorted too, which changes the order in which the
  /// elements of a slice are visited.
  bool sortsReducedLoops;
  /// Each slice has several results, which the last loop counts: the *places*
  /// of a sort or a selection, or one result for each label. That loop stays a
  /// group of its own, the first of the kept ones.
  bool countsResults;
  /// An output may have an element for each element of a slice, so the reduced
  /// groups have strides for the outputs too.
  bool writesPoints;
  /// Its kernel must know, when it is compiled, along which groups each input
  /// stands still. So groups merge only where that is known to be right by
  /// then.
  bool keepsBroadcasts;
  /// Each reduced loop has a kept one before it, which counts its windows. Both
  /// stay groups of their own.
  bool hasWindows = false;
  /// It has just one reduced loop, which no view may split.
  bool hasOneAxis = false;
};

struct FormInfo {
  /// Combiners turn each slice into a state, and an empty slice has results.
  bool reducesSlices;
  /// It runs by one of the strategies of rows and columns, so its schedule
  /// lists versions.
  bool hasVersions;
  FusionRules fusion;
  LayoutRules layout;
};

FormInfo describe(Form form);

} // namespace mlir::red

#endif // RED_DIALECT_FORMS_H

#include "red/Dialect/Forms.h"

using namespace mlir;
using namespace mlir::red;

FormInfo red::describe(Form form) {
  switch (form) {
  case Form::Reduction:
    return {/*reducesSlices=*/true,
            /*hasVersions=*/true,
            {/*takesNeighbours=*/true, /*joinsSiblings=*/true,
             /*canBeStage=*/true, /*foldsPacking=*/true,
             /*updatesInPlace=*/true},
            {/*sortsKeptLoops=*/true, /*sortsReducedLoops=*/true,
             /*countsResults=*/false, /*writesPoints=*/false,
             /*keepsBroadcasts=*/false}};
  case Form::Staged:
    return {/*reducesSlices=*/true,
            /*hasVersions=*/true,
            {/*takesNeighbours=*/false, /*joinsSiblings=*/false,
             /*canBeStage=*/true, /*foldsPacking=*/false,
             /*updatesInPlace=*/false},
            {/*sortsKeptLoops=*/true, /*sortsReducedLoops=*/true,
             /*countsResults=*/false, /*writesPoints=*/true,
             /*keepsBroadcasts=*/false}};
  case Form::InOrder:
    return {/*reducesSlices=*/true,
            /*hasVersions=*/false,
            {/*takesNeighbours=*/true, /*joinsSiblings=*/false,
             /*canBeStage=*/false, /*foldsPacking=*/false,
             /*updatesInPlace=*/true},
            {/*sortsKeptLoops=*/true, /*sortsReducedLoops=*/false,
             /*countsResults=*/false, /*writesPoints=*/false,
             /*keepsBroadcasts=*/false}};
  case Form::Contraction:
    return {/*reducesSlices=*/true,
            /*hasVersions=*/false,
            {/*takesNeighbours=*/true, /*joinsSiblings=*/false,
             /*canBeStage=*/false, /*foldsPacking=*/false,
             /*updatesInPlace=*/true},
            {/*sortsKeptLoops=*/false, /*sortsReducedLoops=*/false,
             /*countsResults=*/false, /*writesPoints=*/false,
             /*keepsBroadcasts=*/true}};
  case Form::Scan:
    return {/*reducesSlices=*/false,
            /*hasVersions=*/false,
            {/*takesNeighbours=*/true, /*joinsSiblings=*/false,
             /*canBeStage=*/false, /*foldsPacking=*/false,
             /*updatesInPlace=*/false},
            {/*sortsKeptLoops=*/false, /*sortsReducedLoops=*/false,
             /*countsResults=*/false, /*writesPoints=*/true,
             /*keepsBroadcasts=*/false, /*hasWindows=*/false,
             /*hasOneAxis=*/true}};
  case Form::Window:
  case Form::WindowSelect:
    return {/*reducesSlices=*/true,
            /*hasVersions=*/false,
            {/*takesNeighbours=*/true, /*joinsSiblings=*/false,
             /*canBeStage=*/false, /*foldsPacking=*/false,
             /*updatesInPlace=*/false},
            {/*sortsKeptLoops=*/false, /*sortsReducedLoops=*/false,
             /*countsResults=*/false, /*writesPoints=*/false,
             /*keepsBroadcasts=*/false, /*hasWindows=*/true}};
  case Form::Grouped:
    return {/*reducesSlices=*/true,
            /*hasVersions=*/false,
            {/*takesNeighbours=*/true, /*joinsSiblings=*/false,
             /*canBeStage=*/false, /*foldsPacking=*/false,
             /*updatesInPlace=*/false},
            {/*sortsKeptLoops=*/true, /*sortsReducedLoops=*/false,
             /*countsResults=*/true, /*writesPoints=*/false,
             /*keepsBroadcasts=*/false, /*hasWindows=*/false,
             /*hasOneAxis=*/true}};
  case Form::Select:
    return {/*reducesSlices=*/true,
            /*hasVersions=*/false,
            {/*takesNeighbours=*/true, /*joinsSiblings=*/false,
             /*canBeStage=*/false, /*foldsPacking=*/false,
             /*updatesInPlace=*/false},
            {/*sortsKeptLoops=*/true, /*sortsReducedLoops=*/true,
             /*countsResults=*/true, /*writesPoints=*/false,
             /*keepsBroadcasts=*/false}};
  case Form::Map:
    return {/*reducesSlices=*/false,
            /*hasVersions=*/false,
            {/*takesNeighbours=*/false, /*joinsSiblings=*/false,
             /*canBeStage=*/true, /*foldsPacking=*/false,
             /*updatesInPlace=*/false},
            {/*sortsKeptLoops=*/false, /*sortsReducedLoops=*/false,
             /*countsResults=*/false, /*writesPoints=*/false,
             /*keepsBroadcasts=*/false}};
  case Form::Sort:
    return {/*reducesSlices=*/false,
            /*hasVersions=*/false,
            {/*takesNeighbours=*/false, /*joinsSiblings=*/false,
             /*canBeStage=*/false, /*foldsPacking=*/false,
             /*updatesInPlace=*/false},
            {/*sortsKeptLoops=*/true, /*sortsReducedLoops=*/true,
             /*countsResults=*/true, /*writesPoints=*/false,
             /*keepsBroadcasts=*/false, /*hasWindows=*/false,
             /*hasOneAxis=*/true}};
  }
  llvm_unreachable("every form has a description");
}

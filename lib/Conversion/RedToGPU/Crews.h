// How the blocks of a *crew*, which hold the parts of the same long slices,
// meet after each stage. Each sends the states of its part to the first block.
// That one merges and finishes them, and sends back what later stages need,
// such as a row's maximum.
//
// A receiver takes each message out of its mailboxes, so they are all empty
// again when the kernel ends.

#ifndef RED_LIB_CONVERSION_REDTOGPU_CREWS_H
#define RED_LIB_CONVERSION_REDTOGPU_CREWS_H

#include "Kernels.h"
#include "Mail.h"

namespace mlir::red {

class CrewMail {
public:
  /// The workspace that the staged `op` needs with `grid`. Its stages hand on
  /// the `temporaries`.
  static Index countBytes(StridedOp op, ArrayRef<Value> temporaries,
                          GpuVersionAttr version, const GpuGrid &grid);

  /// On the host, before the launch.
  CrewMail(Emitter &emitter, const Core &core, ArrayRef<Value> temporaries,
           GpuVersionAttr version, const GpuGrid &grid);

  /// Launches the crews, whose threads run `body` for each of their strips.
  /// Gives whether the device can run a crew at once; if not, nothing is
  /// launched.
  Condition launch(Launcher &launcher, function_ref<void(const Place &)> body);

  /// In each thread: runs one stage of whole slices. The operands numbered
  /// `shared` are temporaries in shared memory, which every block gets.
  ///
  /// The others wait for the first block's reply even if they need nothing from
  /// it. Otherwise they could overwrite elements that it still has to rescue,
  /// or mail that it has not read. Only a last step after others, which
  /// `endsStages`, does without: the next strip's first reply comes before its
  /// next message.
  void reduce(GpuReduction reduction, const Place &place,
              ArrayRef<size_t> shared, bool endsStages);

private:
  /// A message from or to block `part`, about a slice of the strip. It takes
  /// the mailboxes from number `first` on.
  struct Route {
    int64_t first;
    Index inStrip;
    Index part;
  };

  Mailboxes getBoxes(const Route &route) const;
  void mergeParts(const GpuReduction &reduction, const Place &place,
                  int64_t first) const;
  void shareResults(const GpuReduction &reduction, const Place &place,
                    ArrayRef<size_t> shared);

  Emitter &emitter;
  GpuVersionAttr version;
  const GpuGrid &grid;
  int64_t threads;
  /// The mailboxes of each part and slice, and how many the stages so far have
  /// used. No two stages share one, since a block may be a stage ahead.
  int64_t boxesOfRoute;
  int64_t usedBoxes = 0;
  Value boxes;
  /// Inside the kernel: the crew's number among those that run at once.
  Index crew;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_CREWS_H

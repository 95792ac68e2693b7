// Tuning files: the schedules that `red-tune` found, by op.

#ifndef RED_SCHEDULE_COMMON_TUNING_H
#define RED_SCHEDULE_COMMON_TUNING_H

#include "red/Transforms/Layout/Layout.h"

#include <map>

namespace mlir::red {

/// Names an op by all that its speed depends on: its body, its types and its
/// normal form. `layout` may have constants for what is dynamic in `op`.
std::string getTuningKey(StridedOp op, const Layout &layout);
/// As in a `red.strided`, with `?` for what is unknown.
std::string describeLayout(const Layout &layout);

class Tuning {
public:
  struct Entry {
    std::string schedule;
    /// For readers.
    std::string note;
  };

  /// `target` is the LLVM name of a CPU, or that of a `GpuTarget`.
  explicit Tuning(StringRef target) : target(target) {}
  /// An empty path gives no entries. Reports a file that cannot serve at `loc`.
  static std::optional<Tuning> read(StringRef path, StringRef target,
                                    Location loc);
  void write(raw_ostream &stream) const;

  /// The schedule for `op`, with `layout` as in `getTuningKey`, or null.
  /// `adopt` gets the file's attribute, which may be null, and gives the
  /// schedule to use. If it gives null, the entry is stale, and a warning says
  /// why.
  Attribute find(StridedOp op, const Layout &layout,
                 function_ref<Attribute(Attribute)> adopt) const;

  std::map<std::string, Entry> entries;

private:
  std::string target;
  std::string path;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_COMMON_TUNING_H

// Version 1 had three more CPU strategies. In place of the limits on length and
// width it had one `extent`, whose meaning depended on the strategy.

#include "TuningUpgrade.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

/// The parameters that `extent = N` has become.
static SmallVector<StringRef> findLimits(StringRef strategy, StringRef extent,
                                         bool isLast) {
  if (strategy == "packed_rows")
    return {"min_length", "max_length"};
  if (strategy == "packed_columns" || strategy == "tiny_columns") {
    // A width of up to 8 was exact.
    if (int width = 0; to_integer(extent, width) && width <= 8)
      return {"min_width", "max_width"};
    return {"max_width"};
  }
  // `long_rows` also took shorter rows if they were few. Where no other version
  // follows, it must go on taking them.
  if (strategy == "long_rows")
    return SmallVector<StringRef>(isLast ? 0 : 1, "min_length");
  return {"max_length"};
}

static std::string upgradeVersion(StringRef strategy, StringRef parameters,
                                  bool isLast) {
  std::string upgraded =
      StringSwitch<StringRef>(strategy)
          .Case("tiny_columns", "packed_columns, max_length = 8")
          .Case("short_columns", "columns")
          .Case("short_segments", "transposed_rows, across_segments = true")
          .Default(strategy)
          .str();
  // Columns had no `streams`, and read four rows at once if they prefetched.
  if ((strategy == "columns" || strategy == "narrow_columns") &&
      parameters.contains("prefetch") && !parameters.contains("streams"))
    upgraded += ", streams = 4";
  for (StringRef parameter : split(parameters, ", ")) {
    if (!parameter.consume_front("extent = "))
      upgraded += (", " + parameter).str();
    else
      for (StringRef limit : findLimits(strategy, parameter, isLast))
        upgraded += (", " + limit + " = " + parameter).str();
  }
  return upgraded;
}

std::string mlir::red::upgradeFromVersion1(StringRef schedule) {
  if (!schedule.starts_with("#red.cpu_schedule<"))
    return schedule.str();
  // The text before a version, its strategy, its parameters, and the rest.
  Regex version("^([^[]*\\[<|>, <)([a-z_]+), ([^>]*)(.*)$");
  std::string upgraded;
  for (SmallVector<StringRef> parts; version.match(schedule, &parts);
       schedule = parts[4])
    upgraded += parts[1].str() +
                upgradeVersion(parts[2], parts[3], parts[4].starts_with(">]"));
  return upgraded + schedule.str();
}

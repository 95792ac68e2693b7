// Rewrites the schedules of an older tuning file in today's terms.

#ifndef RED_LIB_SCHEDULE_COMMON_TUNINGUPGRADE_H
#define RED_LIB_SCHEDULE_COMMON_TUNINGUPGRADE_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir::red {

/// `schedule`, from a file of version 1, as version 2 spells it. Text that it
/// does not know stays as it is, for the parser to judge.
std::string upgradeFromVersion1(llvm::StringRef schedule);

} // namespace mlir::red

#endif // RED_LIB_SCHEDULE_COMMON_TUNINGUPGRADE_H

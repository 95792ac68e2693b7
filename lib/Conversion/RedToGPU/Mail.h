// Messages between the blocks of one launch. They go through *mailboxes*: words
// of 64 bits in device memory, with 32 bits of data and a flag above them. The
// receiver polls each with an atomic until it finds the flag. Data and flag
// travel together, so no fence is needed.

#ifndef RED_LIB_CONVERSION_REDTOGPU_MAIL_H
#define RED_LIB_CONVERSION_REDTOGPU_MAIL_H

#include "red/Support/Emitter.h"

namespace mlir::red {

inline constexpr int64_t kBoxBytes = 8;

/// The mailboxes that a message of these types takes.
int64_t countBoxes(TypeRange types);
int64_t countBoxes(const State &message);

/// The mailboxes of one message, which are 0 before it is sent.
struct Mailboxes {
  void send(const State &message) const;
  /// These wait for a message with the types of `model`. `take` leaves the
  /// mailboxes empty, and `read` leaves the message for other receivers.
  State take(const State &model) const;
  State read(const State &model) const;

  Emitter &emitter;
  /// A memref of `i64`, the first mailbox in it, and the distance to the next.
  Value boxes;
  Index first;
  Index pitch;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_MAIL_H

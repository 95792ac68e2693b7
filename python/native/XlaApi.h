// The part of XLA's foreign function interface that a handler needs. It is
// declared here so that building takes no JAX; a test compares it with XLA's.

#ifndef RED_PYTHON_NATIVE_XLAAPI_H
#define RED_PYTHON_NATIVE_XLAAPI_H

#include "red/Runtime/Types.h"

#include <cstddef>
#include <cstdint>

namespace red::xla {

/// The version that has all of the following.
inline constexpr int kMajorVersion = 0;
inline constexpr int kMinorVersion = 1;

inline constexpr int kMetadataExtension = 1;
inline constexpr int kExecuteStage = 3;
inline constexpr int kStringAttribute = 4;
inline constexpr int kInvalidArgument = 3;

/// The RedType for each number that XLA gives a type. 0 for none.
constexpr int32_t toRedType(int type) {
  constexpr int32_t kTypes[] = {
      0,      RedI1,  RedI8,   RedI16, RedI32, RedI64,    RedI8,
      RedI16, RedI32, RedI64,  RedF16, RedF32, RedF64,    0,
      0,      0,      RedBF16, 0,      0,      RedF8E5M2, RedF8E4M3FN};
  return static_cast<size_t>(type) < sizeof(kTypes) / sizeof(*kTypes)
             ? kTypes[type]
             : 0;
}

struct Extension {
  size_t size;
  int type;
  Extension *next;
};

/// What most structs start with.
struct Header {
  size_t size;
  Extension *extensions;
};

struct Version {
  Header header;
  int major, minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension extension;
  Metadata *metadata;
};

struct ErrorArguments {
  Header header;
  const char *message;
  int code;
};

struct Api {
  Header header;
  Version version;
  const void *internal;
  void *(*createError)(ErrorArguments *);
};

struct Buffer {
  Header header;
  int type;
  void *data;
  int64_t rank;
  int64_t *extents;
};

struct Buffers {
  Header header;
  int64_t count;
  int *kinds;
  Buffer **buffers;
};

struct Text {
  const char *data;
  size_t length;
};

struct Attributes {
  Header header;
  int64_t count;
  int *kinds;
  Text **names;
  void **values;
};

struct CallFrame {
  Header header;
  const Api *api;
  void *context;
  int stage;
  Buffers arguments;
  Buffers results;
  Attributes attributes;
};

} // namespace red::xla

#endif // RED_PYTHON_NATIVE_XLAAPI_H

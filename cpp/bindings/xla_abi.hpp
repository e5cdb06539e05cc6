// The few structs of XLA's foreign function interface that a handler needs. The interface only
// ever grows at the end of a struct, so no jaxlib is needed to build.
// tests/frameworks/test_xla.py compares them with the header of the installed jaxlib.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cellwise::xla {

// The structs are the same in every version from 0.1 to this one.
inline constexpr int kMajorVersion = 0, kNewestMinorVersion = 6;

struct Extension {
  std::size_t struct_size;
  int type;
  Extension* next;
};

struct Header {
  std::size_t struct_size;
  Extension* extension;
};

struct Version {
  Header header;
  int major_number, minor_number;
};

struct Metadata {
  std::size_t struct_size;
  Version version;
  std::uint32_t traits;
};

inline constexpr int kMetadataExtension = 1;
struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

inline constexpr int kInternalError = 13;
struct ErrorArguments {
  Header header;
  const char* message;
  int code;
};

struct Error;

struct StreamArguments {
  Header header;
  void* context;
  void* stream;
};

struct DeviceArguments {
  Header header;
  void* context;
  std::int32_t ordinal;
};

struct DestroyArguments {
  Header header;
  Error* error;
};

struct Api {
  Header header;
  Version version;
  const void* internal;
  Error* (*create_error)(ErrorArguments*);
  void (*unused_1)();
  void (*destroy_error)(DestroyArguments*);
  void (*unused_2)();
  Error* (*get_stream)(StreamArguments*);
  void (*unused_3[12])();
  Error* (*get_device)(DeviceArguments*);  // Older XLAs end before it: see header.struct_size.
};

struct Buffer {
  Header header;
  int dtype;
  void* data;
  std::int64_t rank;
  const std::int64_t* shape;
};

struct Buffers {
  Header header;
  std::int64_t count;
  const int* types;
  Buffer** items;
};

struct Text {
  const char* data;
  std::size_t size;
};

inline constexpr int kTextAttribute = 4;
struct Attributes {
  Header header;
  std::int64_t count;
  const int* types;
  Text** names;
  void** items;
};

struct CallFrame {
  Header header;
  const Api* api;
  void* context;
  int stage;
  Buffers inputs, results;
  Attributes attributes;
};

}  // namespace cellwise::xla

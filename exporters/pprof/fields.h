// Takes fields from a pprof message, which may be corrupt or hostile.
#pragma once

#include <array>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <vector>

#include "absl/strings/string_view.h"

namespace wideprof::pprof {

// Thrown while a message is decoded, as protozero's own errors are, and caught by the reader.
struct Malformed {
  const char* cause;
};

inline void Require(bool holds, const char* cause) {
  if (!holds) throw Malformed{cause};
}

// The current field, which must hold bytes.
absl::string_view TakeBytes(protozero::pbf_reader& field);

// Calls `take` with each number of a repeated field, packed or not.
void TakeNumbers(protozero::pbf_reader& field, auto take) {
  if (field.wire_type() == protozero::pbf_wire_type::varint) return take(field.get_uint64());
  const absl::string_view packed = TakeBytes(field);
  for (const char* at = packed.begin(); at != packed.end();) {
    take(protozero::decode_varint(&at, packed.end()));
  }
}

inline protozero::pbf_reader FieldsOf(absl::string_view message) {
  return {message.data(), message.size()};
}

// A message's numbers, by field; 0 where there is none. Its other fields are passed over.
using Numbers = std::array<uint64_t, 16>;
Numbers NumbersOf(absl::string_view message);

// Calls `take` with each of a message's fields of that number, which hold bytes.
void ForEach(absl::string_view message, uint32_t number, auto take) {
  for (protozero::pbf_reader field = FieldsOf(message); field.next(number);) take(TakeBytes(field));
}

}  // namespace wideprof::pprof

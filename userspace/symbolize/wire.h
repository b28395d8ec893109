// The messages between the symbolizer and its jobs. A struct lists its fields once:
//
//   void Fields(auto visit) { visit(path, size); }
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "userspace/base/byte_reader.h"
#include "userspace/base/byte_writer.h"
#include "userspace/profile/code_segment.h"

namespace wideprof::wire {

template <typename T>
void ForFields(T& value, auto visit) {
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  if constexpr (std::is_same_v<T, CodeSegment>) {
    each(value.offset, value.address, value.size);
  } else {
    value.Fields(each);
  }
}

template <typename T>
void Put(std::string& bytes, const T& value) {
  if constexpr (std::is_scalar_v<T>) {
    AppendUnsigned(bytes, static_cast<uint64_t>(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    AppendText(bytes, value);
  } else if constexpr (requires { value.begin(); }) {
    AppendUnsigned(bytes, value.size());
    for (const auto& element : value) Put(bytes, element);
  } else {
    ForFields(const_cast<T&>(value), [&](const auto& field) { Put(bytes, field); });
  }
}

template <typename T>
void Get(ByteReader& bytes, T& value) {
  if constexpr (std::is_scalar_v<T>) {
    value = static_cast<T>(bytes.ReadUnsigned());
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = std::string(bytes.ReadText());
  } else if constexpr (requires { value.begin(); }) {
    for (uint64_t left = bytes.ReadUnsigned(); left > 0 && !bytes.empty(); --left) {
      Get(bytes, value.emplace_back());
    }
  } else {
    ForFields(value, [&](auto& field) { Get(bytes, field); });
  }
}

std::string Encode(const auto& value) {
  std::string bytes;
  Put(bytes, value);
  return bytes;
}

// What is missing from `bytes` comes out as zero.
template <typename T>
T Decode(absl::string_view bytes) {
  ByteReader reader(bytes);
  T value{};
  Get(reader, value);
  return value;
}

}  // namespace wideprof::wire

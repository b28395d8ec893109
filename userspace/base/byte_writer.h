// Writes what ByteReader reads.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace wideprof {

inline void AppendUnsigned(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
  bytes.push_back(static_cast<char>(value));
}

inline void AppendSigned(std::string& bytes, int64_t value) {
  for (; value < -0x40 || value >= 0x40; value >>= 7) {
    bytes.push_back(static_cast<char>(value | 0x80));
  }
  bytes.push_back(static_cast<char>(value & 0x7f));
}

inline void AppendText(std::string& bytes, absl::string_view text) {
  AppendUnsigned(bytes, text.size());
  bytes.append(text.data(), text.size());
}

}  // namespace wideprof

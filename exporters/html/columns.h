// The numbers and texts that graph data is made of.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "protozero/varint.hpp"

namespace wideprof {

class GraphColumn {
 public:
  void Add(uint64_t number) {
    for (; number > 127; number >>= 7) bytes_.push_back(static_cast<char>(number | 128));
    bytes_.push_back(static_cast<char>(number));
  }
  void AddDifference(uint64_t number) {
    Add(protozero::encode_zigzag64(static_cast<int64_t>(number - std::exchange(last_, number))));
  }
  void AddText(absl::string_view text) {
    Add(text.size());
    absl::StrAppend(&bytes_, text);
  }
  void Append(const GraphColumn& other) { bytes_ += other.bytes_; }

  std::string Take() && { return std::move(bytes_); }

 private:
  std::string bytes_;
  uint64_t last_ = 0;
};

}  // namespace wideprof

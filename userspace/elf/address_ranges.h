// Ranges of addresses that each have a value.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace wideprof {

template <typename Value>
struct AddressRange {
  uint64_t start;
  uint64_t end;
  Value value;
};

// Makes ranges that are sorted by start disjoint. Where they nest, the later one wins.
template <typename Value>
std::vector<AddressRange<Value>> Flatten(const std::vector<AddressRange<Value>>& nested) {
  std::vector<AddressRange<Value>> flat;
  flat.reserve(nested.size());
  std::vector<AddressRange<Value>> open;
  uint64_t at = 0;
  const auto advance_to = [&](uint64_t limit) {
    for (; !open.empty(); open.pop_back()) {
      const uint64_t end = std::min(open.back().end, limit);
      if (at < end) flat.push_back({at, end, open.back().value});
      at = std::max(at, end);
      if (open.back().end > limit) break;
    }
    at = limit;
  };
  for (const AddressRange<Value>& range : nested) {
    advance_to(range.start);
    open.push_back(range);
  }
  advance_to(UINT64_MAX);
  return flat;
}

// The last of `ranges`, which are sorted by start, that begins at or before `address`, if it holds
// that address.
template <typename Range>
const Range* FindRange(absl::Span<const Range> ranges, uint64_t address) {
  const auto after = std::partition_point(
      ranges.begin(), ranges.end(), [&](const Range& range) { return range.start <= address; });
  return after != ranges.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

}  // namespace wideprof

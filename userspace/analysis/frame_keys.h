// What frames are called, and the small numbers that stand for those names in an analysis.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// "[libfoo.so+0x1234]", or "[libfoo.so]" with no offset.
std::string UnnamedLabel(const Binary& binary, std::optional<uint64_t> offset);

// Gives each frame one key, or with inlined calls several, outermost first.
class FrameKeys {
 public:
  // Adds the next frame.
  void Add(absl::Span<const uint32_t> keys);

  absl::Span<const uint32_t> operator[](FrameId frame) const {
    const Entry& entry = entries_[frame];
    return {entry.count == 1 ? &entry.key_or_start : &several_[entry.key_or_start], entry.count};
  }

 private:
  // A lone key is held in place, which saves walks a cache miss for each frame.
  struct Entry {
    uint32_t key_or_start;
    uint32_t count;
  };

  std::vector<Entry> entries_;
  std::vector<uint32_t> several_;
};

}  // namespace wideprof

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
  // Adds to the frame after the last one that was ended.
  void Add(uint32_t key) { keys_.push_back(key); }
  void EndFrame() { starts_.push_back(keys_.size()); }

  absl::Span<const uint32_t> operator[](FrameId frame) const {
    return {keys_.data() + starts_[frame], starts_[frame + 1] - starts_[frame]};
  }

 private:
  std::vector<uint32_t> starts_ = {0};
  std::vector<uint32_t> keys_;
};

}  // namespace wideprof

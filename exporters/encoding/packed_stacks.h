// The distinct stacks of some samples, in the form that pprof and OTLP share, and the samples of
// each.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "userspace/profile/profile.h"

namespace wideprof {

class PackedStacks {
 public:
  // `samples` are of `profile`, and must outlive this.
  PackedStacks(const Profile& profile, absl::Span<const Sample> samples);

  // Those in any stack. A frame's location is its index here, plus one.
  const std::vector<FrameId>& frames() const { return frames_; }

  size_t size() const { return ends_.size() - 1; }
  size_t total_bytes() const { return bytes_.size(); }
  // Its locations as varints, leaf first.
  absl::string_view operator[](size_t stack) const {
    return {bytes_.data() + ends_[stack], ends_[stack + 1] - ends_[stack]};
  }

  // Calls visit(stack, samples) for the samples that have the same stack and the same key(sample).
  void ForEachGroup(auto key, auto visit) const {
    std::vector<Sample> samples;
    for (size_t stack = 0; stack < size(); ++stack) {
      samples.clear();
      for (uint32_t at = last_of_stack_[stack]; at != kNone; at = earlier_[at]) {
        samples.push_back(samples_[at]);
      }
      std::ranges::sort(samples, {}, [&](const Sample& s) { return std::pair(key(s), s.time_us); });
      for (auto first = samples.cbegin(), end = first; first != samples.cend(); first = end) {
        while (end != samples.cend() && key(*end) == key(*first)) ++end;
        visit(stack, absl::Span<const Sample>(&*first, end - first));
      }
    }
  }

 private:
  class Walker;
  static constexpr uint32_t kNone = UINT32_MAX;

  absl::Span<const Sample> samples_;
  std::vector<FrameId> frames_;
  std::vector<char> bytes_;
  std::vector<size_t> ends_ = {0};
  // Each stack's samples, as a linked list.
  std::vector<uint32_t> last_of_stack_;
  std::vector<uint32_t> earlier_;
};

}  // namespace wideprof

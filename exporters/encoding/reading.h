// What the readers of other tools' formats share.
#pragma once

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/types/span.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// Shares the outer part of each stack with its thread's previous one.
class StackBuilder {
 public:
  static constexpr size_t kMaxDepth = 8192;

  explicit StackBuilder(Profile& profile) : nodes_(profile.stack_nodes) {}

  // Sets the stack of a sample that has its thread. `frames` are outermost first. Too deep a stack
  // loses its outer part, and is marked.
  void SetStack(absl::Span<const FrameId> frames, Sample& sample) {
    if (frames.size() > kMaxDepth) {
      frames = frames.last(kMaxDepth);
      sample.end = StackEnd::kTruncated;
    }
    if (sample.thread >= last_of_thread_.size()) last_of_thread_.resize(sample.thread + 1);
    std::vector<StackId>& last = last_of_thread_[sample.thread];
    size_t kept = 0;
    while (kept < std::min(last.size(), frames.size()) &&
           nodes_[last[kept]].frame == frames[kept]) {
      ++kept;
    }
    last.resize(kept);
    sample.stack = kept == 0 ? kEmptyStack : last.back();
    for (const FrameId frame : frames.subspan(kept)) {
      nodes_.push_back({sample.stack, frame});
      last.push_back(sample.stack = nodes_.size() - 1);
    }
  }

 private:
  std::vector<StackNode>& nodes_;
  std::vector<std::vector<StackId>> last_of_thread_;
};

// Whether it begins with what text would not hold.
inline bool StartsAsBinary(absl::string_view bytes) {
  return std::ranges::any_of(bytes.substr(0, 32), [](char byte) {
    return absl::ascii_iscntrl(byte) && !absl::ascii_isspace(byte);
  });
}

// What a reader may spend on a file of so many bytes, unpacked.
inline uint64_t MemoryAllowedFor(size_t bytes) { return (128 << 20) + uint64_t{16} * bytes; }

}  // namespace wideprof

#include "userspace/cli/top_names.h"

#include "userspace/base/clock.h"

namespace wideprof {
namespace {

constexpr size_t kMaxKnownFrames = 100'000;
constexpr int kRestsPerReading = 30;

std::vector<FrameId> FramesInStacks(const Profile& profile) {
  std::vector<char> seen_nodes(profile.stack_nodes.size());
  std::vector<char> seen_frames(profile.frames.size());
  std::vector<FrameId> frames;
  for (const Sample& sample : profile.samples) {
    for (StackId node = sample.stack; node != kEmptyStack && !std::exchange(seen_nodes[node], true);
         node = profile.stack_nodes[node].caller) {
      const FrameId frame = profile.stack_nodes[node].frame;
      if (!std::exchange(seen_frames[frame], true)) frames.push_back(frame);
    }
  }
  return frames;
}

void CopyName(const Frame& from, Frame& to) {
  to.locations = from.locations;
  to.function_offset = from.function_offset;
}

}  // namespace

absl::Status FrameNames::Name(Profile& profile, bool is_urgent) {
  if (known_frames_ > kMaxKnownFrames) {
    known_.clear();
    known_frames_ = 0;
  }
  Profile unknown = {.binaries = profile.binaries};
  std::vector<FrameId> unknown_ids;
  for (const FrameId id : FramesInStacks(profile)) {
    Frame& frame = profile.frames[id];
    const std::string& hash = profile.binaries[frame.binary].sha256;
    if (!frame.locations.empty() || hash.empty()) continue;
    const auto& of_binary = known_[hash];
    if (const auto found = of_binary.find(frame.offset); found != of_binary.end()) {
      CopyName(found->second, frame);
    } else {
      unknown.frames.push_back(frame);
      unknown_ids.push_back(id);
    }
  }
  const int64_t start_ns = MonotonicNs();
  if (unknown_ids.empty() || (!is_urgent && start_ns < next_reading_ns_)) return absl::OkStatus();
  RETURN_IF_ERROR(Symbolize(sources_, runner_, unknown).status());
  next_reading_ns_ = MonotonicNs() + kRestsPerReading * (MonotonicNs() - start_ns);
  known_frames_ += unknown_ids.size();
  for (size_t i = 0; i < unknown_ids.size(); ++i) {
    const Frame& frame = unknown.frames[i];
    CopyName(frame, profile.frames[unknown_ids[i]]);
    known_[profile.binaries[frame.binary].sha256][frame.offset] = frame;
  }
  return absl::OkStatus();
}

}  // namespace wideprof

#include "exporters/encoding/packed_stacks.h"

#include <protozero/varint.hpp>

#include "absl/container/flat_hash_map.h"
#include "userspace/analysis/stack_digest.h"
#include "userspace/analysis/stack_walk.h"
#include "userspace/base/huge_pages.h"

namespace wideprof {

// Keeps the current stack encoded at the end of a buffer, so that a new stack is one copy.
class PackedStacks::Walker {
 public:
  Walker(const Profile& profile, PackedStacks& stacks)
      : stacks_(stacks), location_of_frame_(profile.frames.size()) {}

  void Enter(FrameId frame) {
    uint32_t& location = location_of_frame_[frame];
    if (location == 0) {
      stacks_.frames_.push_back(frame);
      location = stacks_.frames_.size();
    }
    const Level level = {levels_.back().digest.With(location),
                         levels_.back().bytes + protozero::length_of_varint(location)};
    if (level.bytes > current_.size()) current_.insert(0, level.bytes, '\0');
    protozero::add_varint_to_buffer(&current_[current_.size() - level.bytes], location);
    levels_.push_back(level);
  }
  void Leave(FrameId /*frame*/) { levels_.pop_back(); }
  void Visit(const Sample& sample) {
    const Level& level = levels_.back();
    const auto [entry, added] = ids_.try_emplace(level.digest, stacks_.size());
    if (added) {
      const char* const end = current_.data() + current_.size();
      stacks_.bytes_.insert(stacks_.bytes_.end(), end - level.bytes, end);
      stacks_.ends_.push_back(stacks_.bytes_.size());
      stacks_.last_of_stack_.push_back(kNone);
    }
    const uint32_t index = &sample - stacks_.samples_.data();
    stacks_.earlier_[index] = std::exchange(stacks_.last_of_stack_[entry->second], index);
  }

 private:
  struct Level {
    StackDigest digest;
    size_t bytes = 0;
  };

  PackedStacks& stacks_;
  std::vector<uint32_t> location_of_frame_;
  std::vector<Level> levels_ = {{}};
  std::string current_;
  absl::flat_hash_map<StackDigest, uint32_t> ids_;
};

PackedStacks::PackedStacks(const Profile& profile, absl::Span<const Sample> samples)
    : samples_(samples), earlier_(samples.size()) {
  // Room for deep stacks that are all new. What is never touched costs nothing.
  ReserveInHugePages(bytes_, 128 * samples.size());
  Walker walker(profile, *this);
  WalkStacks(profile, samples, walker);
}

}  // namespace wideprof

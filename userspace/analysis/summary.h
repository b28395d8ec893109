// The counts that say how large a profile is, and how far to trust it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "userspace/profile/profile.h"

namespace wideprof {

struct EventSummary {
  uint64_t samples = 0;
  uint64_t total = 0;  // of their weights
  uint64_t lost = 0;   // in the whole recording, whatever was filtered out since
};

struct Summary {
  std::vector<EventSummary> events;               // as in the header
  EventSummary chosen;                            // the sum of those with the chosen name
  std::array<uint64_t, kStackEndCount> stacks{};  // by how they end
  std::optional<int64_t> first_sample_us;

  uint64_t StacksThatEnd(StackEnd end) const { return stacks[static_cast<size_t>(end)]; }
  uint64_t BrokenStacks() const;
  std::map<StackEnd, uint64_t> BrokenByReason() const;  // only those that occur
  // Complete stacks over samples and losses; absent if there are neither.
  std::optional<double> Completeness() const;
};

// An empty `event` chooses all.
Summary Summarize(const Profile& profile, absl::string_view event);

// Absent if the profile has no such gauge.
std::optional<double> MeanOfGauge(const Profile& profile, absl::string_view name);

}  // namespace wideprof

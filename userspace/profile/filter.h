// Chooses the samples that a command is about.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// A sample must meet every part that is set.
struct SampleFilter {
  std::string event;  // its name
  std::vector<uint32_t> pids;
  std::vector<std::string> process_names;
  int64_t from_us = INT64_MIN;  // on Sample::time_us's clock; inclusive
  int64_t to_us = INT64_MAX;    // exclusive
};

// Removes the other samples. The tables stay as they are, and so do the totals.
void KeepSamples(const SampleFilter& filter, Profile& profile);

// Parses a moment into a value for Sample::time_us: "10s" after the profile's start, "-2h" before
// its end, RFC 3339, or in `zone` "2027-01-01 02:30[:15]" or the "02:30[:15]" nearest to it.
absl::StatusOr<int64_t> ParseMomentUs(absl::string_view text, const Profile& profile,
                                      absl::TimeZone zone);

}  // namespace wideprof

// Windows to fill a spool with.
#pragma once

#include <string>

#include "exporters/dump/writer.h"
#include "gatekeeper/spool/reading.h"
#include "gatekeeper/spool/upkeep.h"
#include "tests/userspace/profile/random_profile.h"
#include "userspace/base/clock.h"

namespace wideprof {

inline constexpr SpoolLimits kRoomy = {1'000'000 * kSecondNs, 1 << 30};
inline constexpr int64_t kFirstStartNs = 1'800'000'000 * kSecondNs;  // 2027-01-15T08:00:00Z
inline constexpr int64_t kWindowNs = 60 * kSecondNs;

// With every entry of its tables, used or not.
inline std::string DumpOf(const Profile& profile, bool whole = true) {
  DumpWriter writer(profile.header);
  for (const Binary& binary : profile.binaries) writer.AddBinary(binary);
  for (const Frame& frame : profile.frames) writer.AddFrame(frame);
  for (const Thread& thread : profile.threads) writer.AddThread(thread);
  for (const Gauge& gauge : profile.gauges) writer.AddGauge(gauge);
  for (const Sample& sample : profile.samples) writer.AddSample(sample, FramesOf(profile, sample));
  return whole ? writer.TakeLastChunk(profile.totals) : writer.TakeChunk(profile.totals);
}

// Its samples are spread evenly over that minute, and all weigh 1000.
inline Profile WindowOfMinute(int minute, size_t samples = 400) {
  Profile profile = RandomProfile(minute, samples);
  profile.header.start_unix_ns = kFirstStartNs + minute * kWindowNs;
  profile.totals.duration_ns = kWindowNs;
  for (size_t i = 0; i < samples; ++i) {
    profile.samples[i].time_us = i * 60'000'000 / samples;
    profile.samples[i].weight = 1000;
  }
  return profile;
}

inline uint64_t WeightOf(const Profile& profile) {
  uint64_t sum = 0;
  for (const Sample& sample : profile.samples) sum += sample.weight;
  return sum;
}

inline auto AppendTo(std::string& bytes) {
  return [&bytes](absl::string_view piece) {
    bytes.append(piece.data(), piece.size());
    return absl::OkStatus();
  };
}

}  // namespace wideprof

// A seeded profile that uses every part of the model, and a plain view of its stacks.
#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// Outermost first.
inline std::vector<FrameId> FramesOf(const Profile& profile, const Sample& sample) {
  std::vector<FrameId> frames;
  for (StackId node = sample.stack; node != kEmptyStack; node = profile.stack_nodes[node].caller) {
    frames.push_back(profile.stack_nodes[node].frame);
  }
  std::reverse(frames.begin(), frames.end());
  return frames;
}

inline Profile RandomProfile(uint64_t seed, size_t samples) {
  std::mt19937_64 random(seed);
  Profile profile;
  profile.header = {
      {"web1", "6.1.0 #1", "00ff", "x86_64", "Some CPU", 4, {{"env", "prod"}, {"", ""}}},
      1'800'000'000'000'000'000,
      "the whole machine",
      {{"cpu", "nanoseconds", "", 99}, {"memory", "bytes", "core", 0}}};
  profile.totals = {5'000'000'000,
                    {{}, {1, 2, {{"buffer_full", 3}}}},
                    {{"cycles", "core", 4, 5, 6}},
                    {7, 8, 9},
                    {"no PMU"}};
  profile.gauges = {{-5, "load1", 1.5}};
  profile.binaries = {{Binary::Kind::kFile, "/bin/a\xff", "abcd", std::string(64, 'a'), 100},
                      {Binary::Kind::kKernel, "[kernel]"}};
  for (int i = 0; i < 40; ++i) {
    Frame& frame = profile.frames.emplace_back(Frame{BinaryId(i % 2), random()});
    for (int left = i % 3; left > 0; --left) {
      frame.locations.push_back({absl::StrCat("f", random() % 9), i % 5 ? "" : "a.c", i % 7U});
    }
  }
  for (uint32_t i = 0; i < 6; ++i) {
    profile.threads.push_back({10 + i / 2, 10 + i, absl::StrCat("p", i / 4), absl::StrCat("t", i),
                               i % 2 ? std::optional(Owner{i - 1, i}) : std::nullopt, i, "/group",
                               i % 3 ? "" : "c0ffee"});
  }
  for (StackId node = 0; node < 300; ++node) {
    const StackId caller = node % 50 == 0 ? kEmptyStack : node - 1 - random() % std::min(node, 9U);
    profile.stack_nodes.push_back({caller, FrameId(random() % profile.frames.size())});
  }
  for (size_t i = 0; i < samples; ++i) {
    profile.samples.push_back({.time_us = static_cast<int64_t>(10 * i + random() % 50) - 25,
                               .weight = 1 + (random() >> (24 + random() % 40)),
                               .thread = ThreadId(random() % profile.threads.size()),
                               .stack = StackId(random() % 301) - 1,
                               .cpu = uint16_t(random() % 4),
                               .event = EventId(random() % 2),
                               .end = StackEnd(random() % kStackEndCount)});
  }
  return profile;
}

}  // namespace wideprof

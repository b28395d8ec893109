// What a user asks to see, before any machine has looked the names up.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace wideprof {

// A task must meet every condition that is set. With none, it is all that the user may see.
struct TargetRequest {
  bool whole_machine = false;  // and nothing less will do
  std::vector<uint32_t> pids;
  std::optional<uint32_t> tid;
  std::optional<uint32_t> uid;
  std::vector<int> cpus;  // in order
  // At most one of these three.
  std::string cgroup;
  std::string unit;
  std::string container;

  // "pid 42 and descendants, CPU 0"; empty if there is no condition.
  std::string Describe() const;

  // For stored samples, which know neither their ancestors nor any user but their owner.
  bool Matches(const Thread& thread) const;
  bool MatchesCpu(int cpu) const;
};

// Whether `path` is the cgroup `ancestor` or lies below it.
bool IsWithinCgroup(absl::string_view path, absl::string_view ancestor);

// Whether a cgroup's own name is that of the unit; "nginx" stands for "nginx.service".
bool IsCgroupOfUnit(absl::string_view name, absl::string_view unit);

}  // namespace wideprof

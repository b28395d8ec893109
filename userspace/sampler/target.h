// Which tasks to profile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bpf/abi.h"
#include "userspace/profile/target_request.h"
#include "userspace/sampler/cgroups.h"
#include "userspace/sampler/cpus.h"

namespace wideprof {

// A task must meet every condition that is set. With none, it is the whole machine.
struct Target {
  std::vector<uint32_t> pids;  // and their descendants
  std::optional<uint32_t> tid;
  std::optional<uint32_t> uid;   // real or effective
  std::optional<Cgroup> cgroup;  // and those below it
  CpuList cpus;
  std::string description;
  // Those of `pids` that exist now, if someone has listed them already.
  std::optional<std::vector<uint32_t>> descendants;

  // The conditions that BPF checks. CPUs are chosen by where events are opened.
  wp_target ForKernel(const wp_mark& mark) const;
  bool IncludesCpu(int cpu) const;
};

// Looks up the cgroup, and checks that the tasks and CPUs exist. Leaves the description empty if
// the request has no condition.
absl::StatusOr<Target> ResolveTarget(const TargetRequest& request);

// Marks go to the wp_marks map. Later descendants inherit the mark, so the program that passes it
// on must be attached first.
absl::Status MarkProcess(int marks_fd, uint32_t pid, const wp_mark& mark);
// These two read all of procfs, where a process can make them wait.
std::vector<uint32_t> ListDescendants(const std::vector<uint32_t>& pids);
void MarkDescendants(int marks_fd, const std::vector<uint32_t>& pids, const wp_mark& mark);

}  // namespace wideprof

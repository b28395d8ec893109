// Finds cgroups by path, unit or container, under v1, v2 or both, and reads what paths imply.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/profile/cgroup_names.h"

namespace wideprof {

struct CgroupMount {
  std::string folder;
  std::string root;        // the cgroup that is mounted there
  uint32_t hierarchy = 0;  // 0 for v2
  int rank = 0;            // lower for a hierarchy that says more of a task
};

// From the text of /proc/self/mountinfo and /proc/self/cgroup. v2 comes first, then systemd's v1
// hierarchy, then the one that accounts for CPU time.
std::vector<CgroupMount> ParseCgroupMounts(absl::string_view mountinfo, absl::string_view own);
std::vector<CgroupMount> CgroupMounts();

struct Cgroup {
  std::string path;  // from its hierarchy's root; empty for the root
  uint32_t hierarchy = 0;
  uint64_t inode = 0;
};

// `path` is a folder in a cgroup filesystem, or a path as /proc/PID/cgroup shows it.
absl::StatusOr<Cgroup> FindCgroup(const std::string& path);
// "nginx" stands for "nginx.service".
absl::StatusOr<Cgroup> FindUnitCgroup(const std::string& unit);
// Takes any unambiguous start of the container's id.
absl::StatusOr<Cgroup> FindContainerCgroup(const std::string& id);

// The path for the `names` of a wp_cgroup_path; empty if there are none.
std::string CgroupPathOfNames(absl::string_view names);

}  // namespace wideprof

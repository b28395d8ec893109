// How CPU limits hold cgroups back, from cpu.stat under v1 or v2.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "userspace/counters/row.h"
#include "userspace/sampler/cgroups.h"

namespace wideprof {

class ThrottlingReader {
 public:
  // Reads the one cgroup with the path `only`, or else all of them.
  ThrottlingReader(const std::vector<CgroupMount>& mounts, std::optional<std::string> only);

  // By path, the cgroups that have run under a limit since the last call.
  std::map<std::string, Throttling> Take();

 private:
  struct Seen {
    uint64_t inode = 0;  // differs if the cgroup has been made anew
    Throttling totals;
  };

  std::vector<std::string> ListFolders() const;

  std::optional<CgroupMount> mount_;
  std::optional<std::string> only_;
  std::map<std::string, Seen> seen_;
};

}  // namespace wideprof

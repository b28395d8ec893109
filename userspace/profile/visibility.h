// Which samples someone may see. The one judgement serves live samples, counters and stored dumps.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace wideprof {

// By default, nothing.
struct Visibility {
  static Visibility Everything() { return {.everything = true, .kernel_stacks = true}; }

  bool everything = false;
  // If not, a stack's kernel frames become one frame named "[kernel]".
  bool kernel_stacks = false;

  // The samples that this user owns, in this pid namespace or below it; 0 is the machine's own.
  std::optional<uint32_t> own_uid;
  uint32_t own_pid_namespace = 0;

  // From grants: what these users own, and all that runs in or below these cgroups.
  std::vector<uint32_t> granted_uids;
  std::vector<std::string> granted_cgroups;

  bool Allows(const Thread& thread) const;
  bool operator==(const Visibility&) const = default;
};

}  // namespace wideprof

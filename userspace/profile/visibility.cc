#include "userspace/profile/visibility.h"

#include <algorithm>

#include "userspace/profile/target_request.h"

namespace wideprof {

bool Visibility::Allows(const Thread& thread) const {
  if (everything) return true;
  if (thread.owner) {
    const bool is_in_reach =
        own_pid_namespace == 0 || thread.pid_namespace == own_pid_namespace ||
        std::ranges::count(thread.outer_pid_namespaces, own_pid_namespace) != 0;
    if (thread.owner->uid == own_uid && is_in_reach) return true;
    if (std::ranges::count(granted_uids, thread.owner->uid) != 0) return true;
  }
  return std::ranges::any_of(granted_cgroups, [&thread](const std::string& granted) {
    return IsWithinCgroup(thread.cgroup, granted);
  });
}

}  // namespace wideprof

// What procfs says of the tasks that a request names. A process can make these wait, so the daemon
// calls them in a job.
#pragma once

#include <cstdint>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// Our number for the process or thread that is `id` in `pid_namespace` (Caller::pid_namespace).
// Returns at once for the machine's own. Fails with kNotFound.
absl::StatusOr<uint32_t> TranslateTaskId(uint32_t pid_namespace, uint32_t id);

// The task as a sample would describe it now, but for its names: one Thread for its cgroup in each
// hierarchy. Fails with kNotFound.
absl::StatusOr<std::vector<Thread>> ReadTask(uint32_t id);

}  // namespace wideprof

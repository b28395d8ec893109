// Finds the processes and the thread that a request names, in a job, since they can make it wait.
#pragma once

#include <functional>
#include <vector>

#include "gatekeeper/daemon/core.h"
#include "gatekeeper/policy/caller.h"
#include "userspace/profile/target_request.h"
#include "userspace/profile/visibility.h"

namespace wideprof {

// Calls back once, now or from the loop, with the target in our own numbering and its descendants,
// or with why the caller may not have it. `caller` and `visibility` are copied.
void LookUpTasks(Core& core, const Caller& caller, const Visibility& visibility,
                 const TargetRequest& target,
                 const std::function<void(absl::StatusOr<Target>)>& on_done);

}  // namespace wideprof

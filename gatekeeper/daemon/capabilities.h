// Gives up every capability that the daemon does not need.
#pragma once

#include "userspace/base/status.h"

namespace wideprof {

// Both are for good, and hold for every process forked later. The jobs' server never needs
// CAP_SYS_ADMIN. The core does where perf_event_paranoid is above 2, as on Debian, whose kernels
// then demand it for every perf event.
absl::Status KeepCoreCapabilities();
bool KeepJobCapabilities();

}  // namespace wideprof

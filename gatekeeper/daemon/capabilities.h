// Gives up every capability that the daemon does not need.
#pragma once

#include "userspace/base/status.h"

namespace wideprof {

// For good, and for every process forked later.
absl::Status KeepOnlyNeededCapabilities();

}  // namespace wideprof

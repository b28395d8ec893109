// Takes what daemons push. A host's name is the one that its credentials prove, whatever it sends.
#pragma once

#include "userspace/fleet/collect/core.h"
#include "userspace/fleet/listener/listener.h"

namespace wideprof::fleet {

// Its threads use `core` through the mailbox, so close that before destroying the listener.
absl::StatusOr<std::unique_ptr<Listener>> StartReceiver(Core& core);

}  // namespace wideprof::fleet

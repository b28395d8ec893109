// Fetches the wanted binaries of hosts that are pulled.
#pragma once

#include "userspace/fleet/collect/core.h"

namespace wideprof::fleet {

// Starts what can start now. Call it whenever more may be wanted, or a retry may be due.
void FetchWantedBinaries(Core& core);

}  // namespace wideprof::fleet

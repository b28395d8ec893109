// Joins profiles of several recordings or hosts.
#pragma once

#include <vector>

#include "userspace/profile/profile.h"

namespace wideprof {

// Binaries with the same content become one, as do their frames, and events with the same name.
// Times count from the earliest start, the duration reaches to the latest end, and other totals are
// summed. The host's facts and labels are kept where all agree. `profiles` must not be empty,
// nor have more than kMaxEvents distinct events.
Profile MergeProfiles(std::vector<Profile> profiles);

}  // namespace wideprof

// What a sample's service, version and pod are, from what its dump says.
#pragma once

#include <string>
#include <vector>

#include "userspace/fleet/raw/raw_dumps.h"
#include "userspace/fleet/store/dictionary.h"

namespace wideprof::fleet {

// The label, else the container or unit, else `otherwise`.
std::string ServiceOf(const Labels& labels, absl::string_view cgroup, absl::string_view container,
                      absl::string_view otherwise);

// Has only what all the samples of a dump share.
Source SourceOfDump(const Host& host, const Delivery& delivery);

// For each thread, the build ID of its process's own executable, or "". A dump does not say which
// that is: it is the outermost file on the process's stacks that is not named like a library.
std::vector<std::string> MainBuildIds(const Profile& profile);

// `of_dump` with the rest.
Source SourceOfSamples(Source of_dump, const Event& event, const Thread& thread,
                       const std::string& main_build_id);

}  // namespace wideprof::fleet

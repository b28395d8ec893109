// The one settings file of every `wideprof-fleet` subcommand. docs/fleet.md explains each key.
#pragma once

#include <string>

#include "userspace/fleet/config/collect_config.h"
#include "userspace/fleet/config/retention.h"
#include "userspace/fleet/config/serve_config.h"

namespace wideprof::fleet {

struct FleetConfig {
  Retention retention = {.max_age_ns = 30 * 86'400 * kSecondNs};
  CollectConfig collect;
  ServeConfig serve;
};

// An empty `path` gives the defaults. A failure is kFailedPrecondition, and one line that starts
// with "FILE:LINE: ".
absl::StatusOr<FleetConfig> LoadFleetConfig(const std::string& path);
// Relative names of files count from the folder of `path`.
absl::StatusOr<FleetConfig> ParseFleetConfig(absl::string_view text, const std::string& path);

}  // namespace wideprof::fleet

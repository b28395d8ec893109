// Prometheus's list of target groups, from JSON or YAML. For inventory.cc.
#pragma once

#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "userspace/base/status.h"

namespace wideprof::client {

using OnTarget = absl::FunctionRef<absl::Status(absl::string_view target,
                                                const std::map<std::string, std::string>& labels)>;

// A failure, also one of `on_target`, starts with "line N: ".
absl::Status ReadJsonTargetGroups(absl::string_view text, OnTarget on_target);
absl::Status ReadYamlTargetGroups(absl::string_view text, OnTarget on_target);

}  // namespace wideprof::client

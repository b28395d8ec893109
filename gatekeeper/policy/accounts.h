// The machine's users and groups. Looking up a name can wait for a directory service.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gatekeeper/policy/config.h"

namespace wideprof {

// Each takes a name or a number.
absl::StatusOr<uint32_t> FindUser(const std::string& name);
absl::StatusOr<uint32_t> FindGroup(const std::string& name);

// From the text of /etc/subuid. Skips the lines that mean nothing, as the system does.
std::vector<SubordinateUids> ParseSubordinateUids(absl::string_view text);

}  // namespace wideprof

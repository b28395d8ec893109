// Reads folded stacks, which may be corrupt or hostile. docs/exports.md has the rules.
#pragma once

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// Whether a file that starts so could be one. `is_whole` says that there is no more.
bool MayBeFolded(absl::string_view start, bool is_whole);

// The one event is kEventOfUnknownKind, and each line is a sample at time 0. A failure is one line
// that begins with `name`.
absl::StatusOr<Profile> ParseFolded(absl::string_view text, absl::string_view name);

}  // namespace wideprof

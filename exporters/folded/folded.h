// Folded stacks, the input of flame graph tools: "process;outermost;...;leaf VALUE".
#pragma once

#include "absl/functional/function_ref.h"
#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// Whether the event's VALUE is a number of samples. Otherwise it is the sum of their weights.
bool FoldsToSampleCounts(const Event& event);

// Passes `write` the text in pieces, one line for each distinct stack, and stops at its first
// failure. The samples should be of one event.
absl::Status WriteFolded(const Profile& profile,
                         absl::FunctionRef<absl::Status(absl::string_view)> write);

}  // namespace wideprof

// Reads pprof's profile.proto, which may be corrupt or hostile. docs/exports.md has the limits.
#pragma once

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// Whether a file that starts so could be an uncompressed one.
bool MayBePprof(absl::string_view start);

// `bytes` are not compressed; exporters/any/reader.h takes both. Each sample type is an event, the
// default one first, and every sample is at time 0. A failure is one line that begins with `name`.
absl::StatusOr<Profile> ParsePprof(absl::string_view bytes, absl::string_view name);

}  // namespace wideprof

// The flame graph pages of `export` and `diff`.
#pragma once

#include "userspace/cli/output_file.h"
#include "userspace/cli/profile_input.h"

namespace wideprof {

absl::Status ExportHtml(const LoadedProfile& loaded, WritePiece write);

// `paths` are the old profile's and the new one's.
absl::Status WriteHtmlDiff(const LoadedProfile& before, const LoadedProfile& after,
                           const std::vector<std::string>& paths, WritePiece write);

}  // namespace wideprof

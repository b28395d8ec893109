// Unpacks a tar file of sources, with libarchive in a confined job.
#pragma once

#include <cstdint>
#include <string>

#include "userspace/base/job.h"

namespace wideprof::fleet {

inline constexpr size_t kMaxArchivedFiles = 500'000;

// Writes its regular files below `folder`, whatever their names say, and makes no link. Passes over
// those too large to be sources. Fails once they have over `max_bytes` together.
absl::Status UnpackSources(JobRunner& runner, int archive_file, const std::string& folder,
                           uint64_t max_bytes);

}  // namespace wideprof::fleet

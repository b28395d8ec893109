// A store's tables as they are at one moment, in a folder that any Parquet engine can read.
#pragma once

#include <string>

#include "userspace/base/status.h"

namespace wideprof::fleet {

// Makes `folder`, which must be absent or empty. It has a subfolder stored_NAME for each table, and
// views.sql, whose statements are for Spark and each end a line with a semicolon. The files are
// hard links where they can be, so they cost little and outlive compaction.
absl::Status WriteSnapshotFolder(const std::string& store, const std::string& folder);

}  // namespace wideprof::fleet

// The steps of StoreWriter::KeepUp, each in the file of its name. The caller holds the lock that
// lets only one process replace files.
#pragma once

#include "userspace/fleet/ingest/ingester.h"

namespace wideprof::fleet {

// Removes whole segments with their raw dumps, the earliest received first.
absl::Status Expire(const StoreAccess& store, const Retention& retention, UpkeepReport& report);

// Rewrites the dictionaries of the shards whose binaries have gained symbols.
absl::Status Rename(const StoreAccess& store, const std::stop_token& stop, UpkeepReport& report);

// Merges small files, and makes the roll-ups that are missing.
absl::Status Compact(const StoreAccess& store, const std::stop_token& stop, UpkeepReport& report);

}  // namespace wideprof::fleet

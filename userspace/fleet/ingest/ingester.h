// Commits pending dumps in order of time, a segment at once.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "userspace/fleet/ingest/known_dumps.h"
#include "userspace/fleet/ingest/segment_builder.h"
#include "userspace/fleet/ingest/store_writer.h"

namespace wideprof::fleet {

// What ingest and upkeep work with.
struct StoreAccess {
  std::string folder;
  RawDumps raw;
  std::unique_ptr<Database> database;
  Namer namer;
};

class Ingester {
 public:
  explicit Ingester(const StoreAccess& store) : store_(store) {}

  absl::StatusOr<IngestReport> Ingest(std::vector<std::string> ids, const std::stop_token& stop);

 private:
  struct Queued {
    int64_t start_unix_ns;
    std::string id;
    uint64_t bytes;
    int64_t hour() const { return start_unix_ns / 1000 / kHourUs; }
  };

  // Takes some dumps of one hour off the front of `queue`, unless it fails.
  absl::Status IngestSegment(absl::Span<const Queued>& queue, IngestReport& report);
  absl::StatusOr<std::vector<ParsedDump>> Parse(absl::Span<const Queued> dumps,
                                                IngestReport& report);
  // Makes `dictionary_` that of a shard of `day` which has room, and no other writer.
  absl::Status TakeShard(int64_t day);

  const StoreAccess& store_;
  std::unique_ptr<DictionaryWriter> dictionary_;
  Fd shard_lock_;
  std::vector<Queued> misplaced_;  // whose start was not what a look at the header gave
};

}  // namespace wideprof::fleet

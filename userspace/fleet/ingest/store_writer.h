// Takes a store's pending dumps into its tables, and keeps those in order. Any number of processes
// may do so at once, and be killed at any moment: each dump is counted once.
//
//   ASSIGN_OR_RETURN(auto writer, StoreWriter::Open(store, *runner));
//   RETURN_IF_ERROR(writer->raw().Accept(delivery, bytes).status());
//   ASSIGN_OR_RETURN(IngestReport ingested, writer->IngestPending());
//   ASSIGN_OR_RETURN(UpkeepReport kept, writer->KeepUp(retention));  // every minute or so
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "userspace/base/job.h"
#include "userspace/fleet/config/retention.h"
#include "userspace/fleet/raw/raw_dumps.h"
#include "userspace/symbolize/sources.h"

namespace wideprof::fleet {

struct IngestReport {
  size_t dumps = 0;
  uint64_t samples = 0;
  std::vector<std::string> repeats;  // ids of dumps that were there, perhaps under another key
  std::vector<RejectedDump> rejected;
};

struct UpkeepReport {
  bool was_busy = false;  // another process is at it, so nothing was done
  size_t expired_dumps = 0;
  size_t renamed_shards = 0;
  size_t merged_files = 0;
  size_t rollups = 0;
  uint64_t table_bytes = 0;
  uint64_t raw_bytes = 0;
};

// For one thread at a time. It holds the latest day's dictionary in memory, so keep it.
class StoreWriter {
 public:
  // Makes the store if need be. STORE/symbols is searched before `symbols`.
  static absl::StatusOr<std::unique_ptr<StoreWriter>> Open(const std::string& store,
                                                           JobRunner& runner,
                                                           SymbolSources symbols = {
                                                               .search_this_machine = false});
  ~StoreWriter();

  const RawDumps& raw() const;

  // Ids that are not pending are passed over. After a failure or a stop, the rest stay pending.
  absl::StatusOr<IngestReport> Ingest(std::vector<std::string> ids,
                                      const std::stop_token& stop = {});
  absl::StatusOr<IngestReport> IngestPending(const std::stop_token& stop = {});

  // Applies `retention`, gives frames the names that have arrived, merges small files and makes
  // roll-ups. With nothing to do it takes milliseconds.
  absl::StatusOr<UpkeepReport> KeepUp(const Retention& retention, const std::stop_token& stop = {});

 private:
  struct State;
  explicit StoreWriter(std::unique_ptr<State> state);

  const std::unique_ptr<State> state_;
};

}  // namespace wideprof::fleet

#include "userspace/fleet/ingest/store_writer.h"

#include <sys/file.h>

#include "userspace/base/durable.h"
#include "userspace/fleet/ingest/upkeep.h"

namespace wideprof::fleet {

struct StoreWriter::State {
  StoreAccess store;
  Ingester ingester{store};
};

StoreWriter::StoreWriter(std::unique_ptr<State> state) : state_(std::move(state)) {}
StoreWriter::~StoreWriter() = default;

absl::StatusOr<std::unique_ptr<StoreWriter>> StoreWriter::Open(const std::string& store,
                                                               JobRunner& runner,
                                                               SymbolSources symbols) {
  RETURN_IF_ERROR(MakeStore(store));
  RETURN_IF_ERROR(MakeFolders(store + "/symbols"));
  ASSIGN_OR_RETURN(RawDumps raw, RawDumps::Open(store));
  ASSIGN_OR_RETURN(std::unique_ptr<Database> database, Database::Open());
  std::unique_ptr<State> state(new State{
      {store, std::move(raw), std::move(database), Namer(store, std::move(symbols), runner)}});
  return std::unique_ptr<StoreWriter>(new StoreWriter(std::move(state)));
}

const RawDumps& StoreWriter::raw() const { return state_->store.raw; }

absl::StatusOr<IngestReport> StoreWriter::Ingest(std::vector<std::string> ids,
                                                 const std::stop_token& stop) {
  return state_->ingester.Ingest(std::move(ids), stop);
}

absl::StatusOr<IngestReport> StoreWriter::IngestPending(const std::stop_token& stop) {
  return Ingest(raw().Pending(), stop);
}

absl::StatusOr<UpkeepReport> StoreWriter::KeepUp(const Retention& retention,
                                                 const std::stop_token& stop) {
  const StoreAccess& store = state_->store;
  ASSIGN_OR_RETURN(const Fd lock, LockPath(store.folder + "/tables", LOCK_EX | LOCK_NB));
  UpkeepReport report = {.was_busy = !lock.valid()};
  if (lock.valid()) {
    // A step that fails, as on a full disk, must not keep the others from making room.
    absl::Status status = Expire(store, retention, report);
    if (report.expired_dumps != 0) status.Update(RemoveUnusedFiles(store.folder));
    status.Update(Rename(store, stop, report));
    status.Update(Compact(store, stop, report));
    status.Update(RemoveUnusedFiles(store.folder));
    RETURN_IF_ERROR(WithContext(status, "can't keep up " + store.folder));
  }
  ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(store.folder));
  for (const StoreFile& file : snapshot.files()) {
    report.table_bytes += file.bytes;
    if (file.table == Table::kDumps) report.raw_bytes += file.raw_bytes;
  }
  return report;
}

}  // namespace wideprof::fleet

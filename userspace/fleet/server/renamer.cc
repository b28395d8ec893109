#include "userspace/fleet/server/renamer.h"

#include <utility>

#include "userspace/fleet/ingest/store_writer.h"

namespace wideprof::fleet {
namespace {

absl::StatusOr<UpkeepReport> Rename(const std::string& store, JobRunner& runner,
                                    const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const auto writer, StoreWriter::Open(store, runner));
  return writer->KeepUp(Retention(), stop);
}

}  // namespace

Renamer::Renamer(const std::string& store, JobRunner& runner)
    : thread_([this, store, &runner](const std::stop_token& stop) { Run(store, runner, stop); }) {}

void Renamer::NoteNewSymbols() {
  const std::lock_guard lock(mutex_);
  is_due_ = true;
  changed_.notify_one();
}

void Renamer::Run(const std::string& store, JobRunner& runner, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return is_due_; }) && !stop.stop_requested()) {
    is_due_ = false;
    lock.unlock();
    const absl::StatusOr<UpkeepReport> report = Rename(store, runner, stop);
    lock.lock();
    is_due_ |= !report.ok() || report->was_busy;
    // A pipeline sends many files in a row, and each pass rewrites whole dictionaries.
    changed_.wait_for(lock, stop, std::chrono::seconds(report.ok() ? 1 : 60), [] { return false; });
  }
}

}  // namespace wideprof::fleet

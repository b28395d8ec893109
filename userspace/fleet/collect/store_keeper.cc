#include "userspace/fleet/collect/store_keeper.h"

#include "userspace/base/clock.h"

namespace wideprof::fleet {
namespace {

constexpr int kIngestsPerUpkeep = 6;

}  // namespace

StoreKeeper::StoreKeeper(std::unique_ptr<StoreWriter> writer, Retention retention,
                         int64_t interval_ns, std::function<void(absl::string_view)> log)
    : writer_(std::move(writer)),
      retention_(retention),
      interval_ns_(interval_ns),
      log_(std::move(log)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

absl::Status StoreKeeper::Work(bool keeps_up, const std::stop_token& stop) {
  const absl::StatusOr<IngestReport> ingested = writer_->IngestPending(stop);
  // Also if that failed: retention may be what makes room for it.
  const absl::StatusOr<UpkeepReport> kept =
      keeps_up ? writer_->KeepUp(retention_, stop) : UpkeepReport{.was_busy = true};
  const IngestReport report = ingested.value_or(IngestReport());
  for (const RejectedDump& dump : report.rejected)
    log_(absl::StrCat("dump ", dump.id, " is set aside: ", dump.reason));
  const std::scoped_lock lock(mutex_);
  dumps_ += report.dumps;
  rejected_dumps_ += report.rejected.size();
  samples_ += report.samples;
  if (kept.ok() && !kept->was_busy) upkeep_ = *kept;
  failures_ += ingested.ok() && kept.ok() ? 0 : 1;
  return ingested.ok() ? kept.status() : ingested.status();
}

void StoreKeeper::Run(const std::stop_token& stop) {
  const int64_t start_ns = MonotonicNs();
  std::condition_variable_any never;
  bool has_failed = false;  // since the last upkeep that succeeded
  for (int64_t turn = 1;; ++turn) {
    // Soon at first, when somebody is likely to be watching.
    const int64_t wait_ns = std::min(interval_ns_, kSecondNs + MonotonicNs() - start_ns);
    std::unique_lock lock(mutex_);
    never.wait_for(lock, stop, std::chrono::nanoseconds(wait_ns), [] { return false; });
    lock.unlock();
    if (stop.stop_requested()) return;
    const bool keeps_up = turn % kIngestsPerUpkeep == 0;
    const absl::Status status = Work(keeps_up, stop);
    if (!status.ok() && !has_failed) log_(status.message());
    has_failed = !status.ok() || (has_failed && !keeps_up);
  }
}

absl::Status StoreKeeper::Finish(const std::stop_token& stop) {
  Stop();
  return Work(true, stop);
}

void StoreKeeper::AddMetrics(MetricsText& text) {
  const size_t pending = writer_->raw().Pending().size();
  const std::scoped_lock lock(mutex_);
  text.Family("collector_pending_dumps", "Dumps that wait for ingest.").Value(pending);
  text.Family("collector_ingested_dumps_total", "Dumps that ingest has dealt with.", "fate")
      .Value("counted", dumps_)
      .Value("set_aside", rejected_dumps_);
  text.Family("collector_ingested_samples_total", "Samples that reached the tables.")
      .Value(samples_);
  text.Family("collector_ingest_failures_total", "Turns of ingest or upkeep that failed.")
      .Value(failures_);
  text.Family("collector_store_bytes", "The store's size, at the last upkeep.", "part")
      .Value("tables", upkeep_.table_bytes)
      .Value("raw", upkeep_.raw_bytes);
}

}  // namespace wideprof::fleet

#include "gatekeeper/daemon/continuous.h"

#include <algorithm>

namespace wideprof {

absl::Status Continuous::Apply(const ContinuousConfig& config,
                               std::map<std::string, std::string> labels) {
  std::unique_ptr<DumpStream> stream;
  std::unique_ptr<CountingSession> cgroups;
  if (config.enabled) {
    labels["host_id"] = core_.spool->host_id();
    DumpStream::Options options = {
        .recording = {.target = {.description = "the whole machine"}, .labels = std::move(labels)},
        .window_ns = config.window_ns,
        .on_bytes = [this](std::string dump) { core_.spool->Add(std::move(dump)); },
        .on_window_end = [this](Totals& totals) { AddCgroupCounters(totals); },
    };
    ASSIGN_OR_RETURN(options.recording.events, ResolveEvents(config.events, config.frequency_hz));
    if (config.counts_cgroups) {
      ASSIGN_OR_RETURN(cgroups, CountingSession::Start({.by = CountBy::kCgroup}, core_.loop));
    }
    ASSIGN_OR_RETURN(stream, DumpStream::Start(core_, std::move(options)));
  }
  if (!streams_.empty()) streams_.back()->End();
  if (stream) streams_.push_back(std::move(stream));
  cgroups_ = std::move(cgroups);
  core_.spool->SetLimits({config.retention_ns, config.spool_limit_bytes});
  return absl::OkStatus();
}

void Continuous::AddCgroupCounters(Totals& totals) {
  if (!cgroups_) return;
  absl::StatusOr<std::vector<CounterRow>> rows = cgroups_->Read();
  if (!rows.ok()) return totals.notices.push_back(std::string(rows.status().message()));
  for (const CounterRow& row : SumRows(*std::move(rows), CountBy::kCgroup)) {
    CgroupUsage& usage =
        totals.cgroups.emplace_back(CgroupUsage{row.task->cgroup, row.usage.cpu_ns});
    AppendCounterTotals(row.usage, row.core_type, usage.counters);
  }
}

void Continuous::Work() {
  if (cgroups_) cgroups_->Work();
  for (const auto& stream : streams_) stream->Work();
  std::erase_if(streams_, [](const auto& stream) { return stream->is_done(); });
}

int64_t Continuous::next_work_ns() const {
  return std::min(streams_.empty() ? INT64_MAX : streams_.back()->next_work_ns(),
                  cgroups_ ? cgroups_->next_work_ns() : INT64_MAX);
}

std::vector<std::string> Continuous::UnstoredDumps() {
  std::vector<std::string> dumps = core_.spool->unstored_dumps();
  for (const auto& stream : streams_) std::ranges::move(stream->Peek(), std::back_inserter(dumps));
  return dumps;
}

}  // namespace wideprof

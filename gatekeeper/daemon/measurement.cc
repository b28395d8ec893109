#include "gatekeeper/daemon/measurement.h"

#include <algorithm>

#include "gatekeeper/daemon/dump_stream.h"
#include "userspace/counters/row_json.h"
#include "userspace/counters/session.h"

namespace wideprof {
namespace {

class ProfileMeasurement : public Measurement {
 public:
  ProfileMeasurement(const Sampler& sampler, std::unique_ptr<DumpStream> stream)
      : sampler_(sampler), stream_(std::move(stream)) {}

  void Work() override { stream_->Work(); }
  void End() override { stream_->End(); }
  int64_t next_work_ns() const override { return stream_->next_work_ns(); }
  bool is_done() const override { return stream_->is_done(); }
  const char* content_type() const override { return api::kBinaryType; }
  std::vector<std::string> notices() const override { return sampler_.notices(); }

 private:
  const Sampler& sampler_;
  std::unique_ptr<DumpStream> stream_;
};

class StatMeasurement : public Measurement {
 public:
  StatMeasurement(std::unique_ptr<CountingSession> session, CountBy by,
                  std::optional<int64_t> interval_ns, Permit permit)
      : session_(std::move(session)),
        by_(by),
        interval_ns_(interval_ns.value_or(0)),
        next_read_ns_(interval_ns ? MonotonicNs() + *interval_ns : INT64_MAX),
        permit_(std::move(permit)) {}

  void Work() override {
    if (!session_) return;
    session_->Work();
    if (const int64_t late_ns = MonotonicNs() - next_read_ns_; late_ns >= 0) {
      next_read_ns_ += (late_ns / interval_ns_ + 1) * interval_ns_;
      WriteRows();
    }
  }
  void End() override {
    if (session_) WriteRows();
    session_ = nullptr;
  }
  int64_t next_work_ns() const override {
    return session_ ? std::min(next_read_ns_, session_->next_work_ns()) : INT64_MAX;
  }
  bool is_done() const override { return !session_; }
  const char* content_type() const override { return api::kJsonLinesType; }
  std::vector<std::string> notices() const override { return session_->notices(); }

 private:
  void WriteRows() {
    std::vector<CounterRow> rows = session_->Read().value_or(std::vector<CounterRow>());
    const Visibility& visibility = permit_.visibility;
    if (!visibility.everything) {
      std::erase_if(
          rows, [&](const CounterRow& row) { return !row.task || !visibility.Allows(*row.task); });
      // A cgroup is throttled as a whole, with whoever else is in it.
      for (CounterRow& row : rows) {
        if (!visibility.Allows({.cgroup = row.task->cgroup})) row.throttling.reset();
      }
    }
    std::string lines;
    for (const CounterRow& row : SumRows(std::move(rows), by_)) lines += RowToJson(row);
    permit_.write(lines);
  }

  std::unique_ptr<CountingSession> session_;
  const CountBy by_;
  const int64_t interval_ns_;
  int64_t next_read_ns_;
  const Permit permit_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Measurement>> StartProfile(Core& core,
                                                          const api::ProfileRequest& request,
                                                          std::vector<SampledEvent> events,
                                                          Permit permit) {
  // The administrator's labels win, so that a client can't pass a dump off as another host's.
  api::Labels labels = core.config.labels;
  labels.insert(request.labels.begin(), request.labels.end());
  const auto write = [write = std::move(permit.write),
                      has_windows = request.window_ns.has_value()](const std::string& bytes) {
    write(has_windows ? api::WindowPrefix(bytes.size()) + bytes : bytes);
  };
  ASSIGN_OR_RETURN(
      auto stream,
      DumpStream::Start(core, {{std::move(events), std::move(permit.target), std::move(labels),
                                std::move(permit.visibility), permit.is_reserved},
                               request.window_ns.value_or(0),
                               write}));
  return std::make_unique<ProfileMeasurement>(*core.sampler, std::move(stream));
}

absl::StatusOr<std::unique_ptr<Measurement>> StartStat(Core& core, const api::StatRequest& request,
                                                       Permit permit) {
  ASSIGN_OR_RETURN(const CountBy by, ParseCountBy(request.by));
  ASSIGN_OR_RETURN(
      auto session,
      CountingSession::Start({permit.target, by, !permit.visibility.everything}, core.loop));
  return std::make_unique<StatMeasurement>(std::move(session), by, request.interval_ns,
                                           std::move(permit));
}

}  // namespace wideprof

// `record` through a daemon: of what happens now, or of what continuous mode holds.
#pragma once

#include "gatekeeper/api/requests.h"
#include "userspace/cli/measured_run.h"
#include "userspace/cli/record_output.h"

namespace wideprof {

// The request's duration and target are taken from `run`.
absl::Status RecordThroughDaemon(const client::Endpoint& daemon, api::ProfileRequest request,
                                 MeasuredRun& run, RecordOutput& output);

struct HistoryFlags {
  std::string last, from, to;

  void AppendTo(std::vector<Flag>& flags);
  bool given() const { return !last.empty() || !from.empty() || !to.empty(); }
  // Only the range is set.
  absl::StatusOr<api::HistoryRequest> Parse() const;
};

// The request's target is taken from `run`.
absl::Status FetchHistory(const client::Endpoint& daemon, api::HistoryRequest request,
                          MeasuredRun& run, RecordOutput& output);

}  // namespace wideprof

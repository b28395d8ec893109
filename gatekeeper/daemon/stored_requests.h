// Requests for what the spool holds. A job reads the disk and writes each response.
#pragma once

#include "gatekeeper/daemon/call.h"
#include "gatekeeper/daemon/continuous.h"
#include "gatekeeper/daemon/pprof_job.h"

namespace wideprof {

class StoredRequests {
 public:
  StoredRequests(Core& core, Continuous& continuous) : core_(core), continuous_(continuous) {}

  void Handle(Call call, const api::HistoryRequest& request);
  void Handle(Call call, const api::DumpListRequest& request);
  void Handle(Call call, const api::DumpRequest& request);
  void Handle(Call call, const api::BinaryRequest& request);

  // Answers with a dump that was recorded for this call, as pprof.
  void AnswerWithPprof(Call call, const GatheredDump& dump);

 private:
  // `make_request` runs only once the limits have let the call in.
  void AnswerInJob(Call& call, JobFunction job, absl::FunctionRef<std::string()> make_request);

  Core& core_;
  Continuous& continuous_;
};

}  // namespace wideprof

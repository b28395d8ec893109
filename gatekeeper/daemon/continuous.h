// Continuous mode: the whole machine at a low rate, a dump for each window, into the spool.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gatekeeper/daemon/dump_stream.h"
#include "userspace/counters/session.h"

namespace wideprof {

class Continuous {
 public:
  explicit Continuous(Core& core) : core_(core) {}

  // Starts, changes or stops. On failure the old settings stay in force.
  absl::Status Apply(const ContinuousConfig& config, std::map<std::string, std::string> labels);

  void Work();
  int64_t next_work_ns() const;
  // Stopped, with every window given to the spool.
  bool is_done() const { return streams_.empty(); }

  // The windows that the spool's folder may not have yet, oldest first.
  std::vector<std::string> UnstoredDumps();

 private:
  void AddCgroupCounters(Totals& totals);

  Core& core_;
  // The last one runs, if any does. The others wait for their last samples.
  std::vector<std::unique_ptr<DumpStream>> streams_;
  std::unique_ptr<CountingSession> cgroups_;
};

}  // namespace wideprof

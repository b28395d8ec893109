// Turns a dump into pprof in a job, with the names that its caller may learn.
#pragma once

#include <string>

#include "gatekeeper/policy/caller.h"
#include "gatekeeper/spool/reading.h"
#include "userspace/base/job.h"

namespace wideprof {

// pprof is one message, so its samples wait in the core until the last is taken.
struct GatheredDump {
  // Its recording ends with the chunk that takes it past this.
  static constexpr size_t kMaxBytes = 4 << 20;

  bool raw = false;
  bool ended_early = false;
  std::string bytes;

  bool is_full() const { return bytes.size() >= kMaxBytes; }
};

// In the core.
std::string MakePprofRequest(const DaemonConfig& config, const Caller& caller,
                             const std::string& binary_cache_folder, const GatheredDump& dump);

// In a job that was given that request. It gives `sink` nothing at first, so that the response can
// begin before the names are found.
absl::Status AnswerPprofRequest(JobContext& job, ByteSink sink);

}  // namespace wideprof

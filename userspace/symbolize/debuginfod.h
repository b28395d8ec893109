// Fetches files from the servers of DEBUGINFOD_URLS into elfutils' cache, each in a job.
#pragma once

#include <atomic>
#include <string>

#include "userspace/base/job.h"
#include "userspace/symbolize/sources.h"

namespace wideprof {

bool HasDebuginfodServers();

// Several threads may use one at once.
class Debuginfod {
 public:
  enum class Kind : uint8_t { kDebugFile, kExecutable, kSource };

  Debuginfod(const SymbolSources& sources, JobRunner& runner);

  bool is_on() const { return is_on_; }

  // The path of the copy. It fails with kNotFound if no server has it, or none is to be asked.
  absl::StatusOr<std::string> Fetch(Kind kind, const std::string& build_id,
                                    const std::string& source_file = "");

 private:
  const SymbolSources& sources_;
  JobRunner& runner_;
  const bool is_on_;
  std::atomic<int> timeouts_in_a_row_ = 0;
};

}  // namespace wideprof

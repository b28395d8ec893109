// Cycles per instruction of each service on each platform.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "userspace/fleet/query/engine.h"

namespace wideprof::fleet {

struct CpiRow {
  std::string service;  // "[whole host]" for a host that counts no cgroups and has no service label
  std::string platform;
  std::string core_type;  // empty unless the CPU has several
  // Each is absent where it is unavailable.
  std::optional<double> cpi;
  std::optional<double> error;      // half the width of its 95% confidence interval
  std::optional<double> variation;  // the windows' standard deviation, as a share of `cpi`
  std::optional<double> cycles;
  std::optional<double> instructions;
  std::optional<double> cpu_seconds;
  bool is_sampled = false;  // from samples of both events, since there are no exact counts
  uint64_t windows = 0;     // that `cpi` rests on
  uint64_t samples = 0;     // of both events if `is_sampled`, else of the service's CPU time
};

// Rows with a CPI come first, and then those with the most CPU time. The selection's event is
// ignored. Counters know no process or
// function, so a filter on those leaves only the rows from samples.
absl::StatusOr<std::vector<CpiRow>> FindCpi(Engine& engine, JobRunner& runner,
                                            const Selection& selection,
                                            const std::stop_token& stop = {});

}  // namespace wideprof::fleet

#include "userspace/counters/host_counters.h"

namespace wideprof {

absl::StatusOr<HostCounters> HostCounters::Open(EventLoop& loop) {
  HostCounters counters;
  ASSIGN_OR_RETURN(counters.machine_, MachineCounters::Open({.counters = 2}, loop));
  return counters;
}

std::vector<CounterTotal> HostCounters::Read() {
  for (auto& [cpu, counters] : machine_->cpus()) {
    by_core_type_[counters.core_type()] += counters.Take();
  }
  std::vector<CounterTotal> totals;
  for (const auto& [core_type, usage] : by_core_type_)
    AppendCounterTotals(usage, core_type, totals);
  return totals;
}

}  // namespace wideprof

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
  for (const auto& [core_type, usage] : by_core_type_) {
    for (size_t i = 0; i < kCounterCount; ++i) {
      const auto& [value, enabled_ns, running_ns] = usage.counters[i];
      if (enabled_ns != 0)
        totals.push_back({CounterName(i), core_type, value, enabled_ns, running_ns});
    }
  }
  return totals;
}

}  // namespace wideprof

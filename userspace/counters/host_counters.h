// The whole host's cycles and instructions, for the totals of a dump.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "userspace/counters/machine_counters.h"

namespace wideprof {

// It takes only those two, which most CPUs count apart from their general counters, and pins
// neither. So sampled events seldom have to take turns with it, and never go without.
class HostCounters {
 public:
  // Counting starts at once.
  static absl::StatusOr<HostCounters> Open(EventLoop& loop);

  // Call after each turn of the loop.
  void Work() { machine_->FollowHotplug(); }

  // Since the start, for each core type. Empty on a machine with no PMU.
  std::vector<CounterTotal> Read();

 private:
  HostCounters() = default;

  std::unique_ptr<MachineCounters> machine_;
  std::map<std::string, Usage> by_core_type_;
};

}  // namespace wideprof

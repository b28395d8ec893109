// What the kernel counts in any case, so that reading it adds nothing to a switch or a fault.
#pragma once

#include <cstdint>
#include <map>

#include "absl/strings/string_view.h"

namespace wideprof {

// Since boot. CPU time is all but idle, I/O wait and stolen time, as top has it.
struct KernelTotals {
  uint64_t cpu_ns = 0;  // also of the CPUs that are offline now
  std::map<int, uint64_t> online_cpu_ns;
  uint64_t switches = 0;
  uint64_t faults = 0;
};

// From the text of /proc/stat and /proc/vmstat.
KernelTotals ParseKernelTotals(absl::string_view stat, absl::string_view vmstat);

// The number after `key` in lines of "KEY NUMBER", or 0.
uint64_t NumberAfter(absl::string_view lines, absl::string_view key);

}  // namespace wideprof

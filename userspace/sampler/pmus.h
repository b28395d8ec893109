// The hardware that counts a core's events: none in many VMs, and one kind for each type of core.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/sampler/cpus.h"

namespace wideprof {

struct CorePmu {
  std::string name;       // "cpu", "cpu_atom", "armv8_cortex_a55"
  std::string core_type;  // the name if the machine has several, else empty
  uint32_t type = 0;      // for perf_event_attr
  CpuList cpus;           // empty for all

  bool Covers(int cpu) const;
  // Makes an event that every PMU knows, such as PERF_COUNT_HW_CPU_CYCLES, this one's.
  perf_event_attr Claim(perf_event_attr generic) const;
};

// In order of name.
std::vector<CorePmu> FindCorePmus(const std::string& folder = "/sys/bus/event_source/devices");

inline constexpr char kNoPmuCauseAndCure[] =
    "this machine has no hardware counters (PMU). In a VM, have the hypervisor expose them (QEMU: "
    "-cpu host), or take an instance type that does";

// Why a counter could not be opened, from perf_event_open's errno.
std::string ExplainCounterError(int error);

}  // namespace wideprof

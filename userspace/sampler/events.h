// The events that can be sampled, by the names that users give them.
#pragma once

#include <linux/perf_event.h>

#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"
#include "userspace/sampler/cpus.h"
#include "userspace/sampler/pmus.h"

namespace wideprof {

struct SampledEvent {
  Event description;
  perf_event_attr attributes{};  // its type, config and period
  CpuList cpus;                  // those that have it; empty for all
  bool is_clock = false;
};

struct SamplingRate {
  uint32_t frequency_hz = 0;
  uint64_t period = 0;  // if not 0, a sample for so many events, whatever the frequency
};

// Also checks that the kernel has each event, so that a failure names the cause and the cure.
absl::StatusOr<std::vector<SampledEvent>> ResolveEvents(const std::vector<std::string>& names,
                                                        uint32_t frequency_hz, uint64_t period = 0);

// The same for a machine with these PMUs, without asking the kernel. A hardware event gives one
// result for each type of core.
absl::StatusOr<std::vector<SampledEvent>> EventsOnPmus(const std::vector<std::string>& names,
                                                       SamplingRate rate,
                                                       const std::vector<CorePmu>& pmus);

}  // namespace wideprof

// The events that can be sampled, by the names that users give them.
#pragma once

#include <linux/perf_event.h>

#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"
#include "userspace/sampler/cpus.h"

namespace wideprof {

struct SampledEvent {
  Event description;
  perf_event_attr attributes{};  // its type, config and period
  CpuList cpus;                  // those that have it; empty for all
  bool is_clock = false;
};

absl::StatusOr<std::vector<SampledEvent>> ResolveEvents(const std::vector<std::string>& names,
                                                        uint32_t frequency_hz);

}  // namespace wideprof

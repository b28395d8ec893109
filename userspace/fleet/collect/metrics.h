// The collector's /metrics. docs/fleet.md lists them.
#pragma once

#include "gatekeeper/api/metrics_text.h"
#include "userspace/fleet/collect/profiler.h"
#include "userspace/fleet/collect/puller.h"

namespace wideprof::fleet {

void AddMetrics(const Core& core, const Puller& puller, const ProfileSchedule& schedule,
                MetricsText& text);

}  // namespace wideprof::fleet

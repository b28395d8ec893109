// The names of gauges that both their writer and a reader know.
#pragma once

namespace wideprof {

// The whole host's CPU time during the recording, by the kernel's own accounting.
inline constexpr char kBusyCpuGauge[] = "busy_cpu_seconds";

}  // namespace wideprof

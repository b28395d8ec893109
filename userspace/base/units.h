// Durations, sizes and counts, as users type and read them.
#pragma once

#include <cstdint>
#include <string>

#include "userspace/base/status.h"

namespace wideprof {

// Parses "10s", "1.5m", "250ms" or "1h30m", which must be positive. A bare number counts in units
// of `bare_unit_ns`.
absl::StatusOr<int64_t> ParseDurationNs(absl::string_view text, int64_t bare_unit_ns);

std::string FormatDurationNs(double ns);  // "4.2 us", "310 ms", "5.00 s"
std::string FormatBytes(uint64_t bytes);  // "512 B", "41.3 kB", "1.20 MB"
std::string FormatCount(uint64_t count);  // "1,234,567"
// "1 sample", "1,234 samples".
std::string FormatCountOf(uint64_t count, absl::string_view noun);

}  // namespace wideprof

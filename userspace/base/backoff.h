// How long to wait before trying again.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace wideprof {

// `first_ns` after one failure, doubling up to `max_ns`. Any `random` number takes off up to half,
// so that those who failed together do not return together.
inline int64_t BackoffNs(uint32_t failures, int64_t first_ns, int64_t max_ns, uint64_t random) {
  const double doubled =
      std::ldexp(static_cast<double>(first_ns), static_cast<int>(std::min(failures, 64U)) - 1);
  const double kept = 1 - static_cast<double>(random % 1024) / 2048;
  return static_cast<int64_t>(std::min(doubled, static_cast<double>(max_ns)) * kept);
}

}  // namespace wideprof

// How much a store keeps.
#pragma once

#include <cstdint>

namespace wideprof::fleet {

// The default keeps everything.
struct Retention {
  // Since a dump was received, so a host's wrong clock can't make it go early or stay for ever.
  int64_t max_age_ns = INT64_MAX;
  uint64_t max_bytes = UINT64_MAX;  // of the tables and the raw dumps together
};

}  // namespace wideprof::fleet

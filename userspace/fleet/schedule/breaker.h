// Stops profiles from being started while too many fail, in case profiling is what harms the hosts.
#pragma once

#include <cstdint>
#include <deque>

#include "userspace/fleet/config/collect_config.h"

namespace wideprof::fleet {

class Breaker {
 public:
  explicit Breaker(const BreakerConfig& config) : config_(config) {}

  bool is_open() const { return is_open_; }
  uint64_t trips() const { return trips_; }
  void Count(bool succeeded, int64_t now_ns);

  // INT64_MAX while it is closed, or a probe runs.
  int64_t next_probe_ns() const { return next_probe_ns_; }
  void StartProbe() { next_probe_ns_ = INT64_MAX; }
  void CountProbe(bool succeeded, int64_t now_ns);

 private:
  BreakerConfig config_;
  std::deque<bool> latest_successes_;
  bool is_open_ = false;
  uint32_t good_probes_ = 0;
  int64_t next_probe_ns_ = INT64_MAX;
  uint64_t trips_ = 0;
};

}  // namespace wideprof::fleet

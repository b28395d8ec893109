// Watches the daemon's own cost and progress: holds the cost to its budget, and tells both to
// monitoring.
#pragma once

#include <cstdint>
#include <string>

#include "gatekeeper/daemon/core.h"
#include "gatekeeper/policy/governor.h"

namespace wideprof {

class Vitals {
 public:
  // Measures what an interrupt costs here.
  explicit Vitals(Core& core);

  void Work();
  int64_t next_work_ns() const { return is_governing_ ? last_tick_ns_ + kSecondNs : INT64_MAX; }

  // Fails when continuous mode's samples have stopped coming, or can't be stored.
  absl::Status Health();

  // In Prometheus's text format. Nothing in it is of one process, cgroup or user.
  std::string Metrics(size_t live_requests, uint64_t refused_connections);

 private:
  uint64_t Firings() const;

  Core& core_;
  const int64_t interrupt_ns_;
  Governor governor_;
  Subscriptions::Rates rates_;
  bool is_governing_ = false;
  int64_t last_tick_ns_ = 0;
  uint64_t firings_ = 0;
  int64_t last_firing_seen_ns_;
};

}  // namespace wideprof

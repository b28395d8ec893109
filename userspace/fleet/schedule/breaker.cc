#include "userspace/fleet/schedule/breaker.h"

#include <algorithm>

namespace wideprof::fleet {

void Breaker::Count(bool succeeded, int64_t now_ns) {
  if (is_open_) return;
  latest_successes_.push_back(succeeded);
  if (latest_successes_.size() > config_.window) latest_successes_.pop_front();
  const auto failures = static_cast<double>(std::ranges::count(latest_successes_, false));
  if (failures <= config_.failure_rate * config_.window) return;
  is_open_ = true;
  ++trips_;
  latest_successes_.clear();
  CountProbe(false, now_ns);
}

void Breaker::CountProbe(bool succeeded, int64_t now_ns) {
  good_probes_ = succeeded ? good_probes_ + 1 : 0;
  is_open_ = good_probes_ < config_.probes;
  next_probe_ns_ = !is_open_ ? INT64_MAX : now_ns + (succeeded ? 0 : config_.probe_interval_ns);
}

}  // namespace wideprof::fleet

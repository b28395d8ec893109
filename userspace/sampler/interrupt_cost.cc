#include "userspace/sampler/interrupt_cost.h"

#include <algorithm>
#include <vector>

#include "userspace/base/clock.h"
#include "userspace/sampler/perf_ring.h"

namespace wideprof {

int64_t MeasureInterruptCostNs() {
  constexpr int64_t kPeriodNs = 400'000;
  constexpr size_t kFirings = 25;
  perf_event_attr timer{};
  timer.type = PERF_TYPE_SOFTWARE;
  timer.config = PERF_COUNT_SW_CPU_CLOCK;
  timer.sample_period = kPeriodNs;
  const Fd event = OpenPerfEventOnThisThread(timer);
  // Each period holds one firing, which is its longest gap between two readings of the clock.
  std::vector<int64_t> longest_gaps(kFirings);
  int64_t last_ns = MonotonicNs();
  for (int64_t& longest : longest_gaps) {
    for (const int64_t end_ns = last_ns + kPeriodNs; last_ns < end_ns;) {
      const int64_t now_ns = MonotonicNs();
      longest = std::max(longest, now_ns - std::exchange(last_ns, now_ns));
    }
  }
  std::ranges::sort(longest_gaps);
  return std::min(longest_gaps[kFirings / 2], kPeriodNs);
}

}  // namespace wideprof

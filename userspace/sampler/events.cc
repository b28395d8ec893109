#include "userspace/sampler/events.h"

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"

namespace wideprof {

absl::StatusOr<std::vector<SampledEvent>> ResolveEvents(const std::vector<std::string>& names,
                                                        uint32_t frequency_hz) {
  for (const std::string& name : names) {
    if (name != "cpu" && name != "cpu-clock") {
      return absl::InvalidArgumentError(absl::StrCat("there is no event \"", name, "\". Try cpu"));
    }
  }
  SampledEvent event = {{"cpu", "nanoseconds", "", frequency_hz}};
  event.is_clock = true;
  event.attributes.type = PERF_TYPE_SOFTWARE;
  event.attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  event.attributes.sample_period = kSecondNs / frequency_hz;
  return std::vector{event};
}

}  // namespace wideprof

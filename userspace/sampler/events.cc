#include "userspace/sampler/events.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "bpf/abi.h"
#include "userspace/base/clock.h"
#include "userspace/sampler/event_names.h"
#include "userspace/sampler/perf_ring.h"

namespace wideprof {
namespace {

constexpr uint64_t kMinClockPeriodNs = 50'000;

absl::Status CantSample(absl::string_view name, absl::string_view cause) {
  return absl::FailedPreconditionError(absl::StrCat("can't sample ", name, ": ", cause));
}

// The kernel can't adapt a software event's period: one burst of page faults makes it so long that
// no sample comes again. It is odd, so as not to fall in step with two tasks that take turns.
uint64_t SoftwarePeriod(uint64_t config, uint32_t frequency_hz) {
  constexpr uint64_t kBusyEventsPerSecond = 10'000;
  const bool is_frequent = config == PERF_COUNT_SW_PAGE_FAULTS ||
                           config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                           config == PERF_COUNT_SW_CONTEXT_SWITCHES;
  return is_frequent ? kBusyEventsPerSecond / frequency_hz | 1 : 1;
}

absl::StatusOr<SampledEvent> WithRate(const NamedEvent& named, SamplingRate rate) {
  SampledEvent event = {{named.name, "count"}, named.attributes};
  perf_event_attr& attributes = event.attributes;
  attributes.sample_period = rate.period;
  if (attributes.type == PERF_TYPE_SOFTWARE && attributes.config <= PERF_COUNT_SW_TASK_CLOCK) {
    if (rate.period == 0) {
      attributes.sample_period = kSecondNs / rate.frequency_hz;
    } else if (rate.period < kMinClockPeriodNs) {
      return absl::InvalidArgumentError(absl::StrCat(
          "-c: the period of ", named.name, " is in nanoseconds, from ", kMinClockPeriodNs));
    }
    event.description.unit = "nanoseconds";
    event.description.frequency_hz = kSecondNs / attributes.sample_period;
    event.is_clock = true;
  } else if (rate.period == 0 && attributes.type == PERF_TYPE_SOFTWARE) {
    attributes.sample_period = SoftwarePeriod(attributes.config, rate.frequency_hz);
  } else if (rate.period == 0) {
    attributes.freq = 1;
    attributes.sample_freq = event.description.frequency_hz = rate.frequency_hz;
  }
  return event;
}

absl::Status AppendForEachCoreType(const SampledEvent& event, const std::vector<CorePmu>& pmus,
                                   std::vector<SampledEvent>& events) {
  const std::string& name = event.description.name;
  const uint32_t type = event.attributes.type;
  const bool is_of_one = std::ranges::count(pmus, type, &CorePmu::type) != 0;
  if (!is_of_one && type != PERF_TYPE_HARDWARE && type != PERF_TYPE_HW_CACHE &&
      type != PERF_TYPE_RAW) {
    return CantSample(name, "it is not an event of a core, so it has no stack");
  }
  if (pmus.empty()) {
    return CantSample(name, absl::StrCat(kNoPmuCauseAndCure, ". -e cpu works without them"));
  }
  for (const CorePmu& pmu : pmus) {
    if (is_of_one && pmu.type != type) continue;
    SampledEvent& added = events.emplace_back(event);
    if (!is_of_one) added.attributes = pmu.Claim(event.attributes);
    added.description.core_type = pmu.core_type;
    added.cpus = pmu.cpus;
  }
  return absl::OkStatus();
}

absl::Status TryToOpen(const SampledEvent& event) {
  CpuList cpus = OnlineCpus();
  std::erase_if(cpus, [&](int cpu) { return !CorePmu{.cpus = event.cpus}.Covers(cpu); });
  perf_event_attr attributes = event.attributes;
  attributes.disabled = 1;
  if (cpus.empty() || OpenPerfEvent(attributes, cpus[0]).valid()) return absl::OkStatus();
  const int error = errno;
  // The check of our privileges says more.
  if (error == EACCES || error == EPERM) return absl::OkStatus();
  const std::string& name = event.description.name;
  if (uint64_t limit_hz = 0;
      attributes.freq != 0 &&
      absl::SimpleAtoi(ReadFirstLine("/proc/sys/kernel/perf_event_max_sample_rate"), &limit_hz) &&
      attributes.sample_freq > limit_hz) {
    return CantSample(name, absl::StrCat("kernel.perf_event_max_sample_rate allows ", limit_hz,
                                         " Hz. Raise it, or lower -F"));
  }
  return CantSample(name, absl::StrCat(ExplainCounterError(error), ". Leave it out of -e"));
}

}  // namespace

absl::StatusOr<std::vector<SampledEvent>> EventsOnPmus(const std::vector<std::string>& names,
                                                       SamplingRate rate,
                                                       const std::vector<CorePmu>& pmus) {
  std::vector<SampledEvent> events;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const NamedEvent named, FindEvent(name));
    const auto is_same = [&](const auto& known) { return known.description.name == named.name; };
    if (std::ranges::any_of(events, is_same)) continue;
    ASSIGN_OR_RETURN(const SampledEvent event, WithRate(named, rate));
    if (event.attributes.type == PERF_TYPE_SOFTWARE) {
      events.push_back(event);
    } else {
      RETURN_IF_ERROR(AppendForEachCoreType(event, pmus, events));
    }
    if (events.size() > WP_MAX_EVENTS) {
      return absl::InvalidArgumentError(absl::StrCat(
          "-e: at most ", WP_MAX_EVENTS, " events, and each counts once for each type of core"));
    }
  }
  return events;
}

absl::StatusOr<std::vector<SampledEvent>> ResolveEvents(const std::vector<std::string>& names,
                                                        uint32_t frequency_hz, uint64_t period) {
  ASSIGN_OR_RETURN(auto events, EventsOnPmus(names, {frequency_hz, period}, FindCorePmus()));
  for (const SampledEvent& event : events) {
    if (!event.is_clock) RETURN_IF_ERROR(TryToOpen(event));
  }
  return events;
}

}  // namespace wideprof

#include "userspace/sampler/event_sources.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "userspace/sampler/perf_ring.h"

namespace wideprof {
namespace {

// Equal for two events if one can be thinned into the other.
auto IdentityOf(const SampledEvent& event) {
  const perf_event_attr& counts = event.attributes;
  const uint64_t fixed_period = event.description.frequency_hz == 0 ? counts.sample_period : 0;
  return std::tuple(counts.type, counts.config, counts.config1, counts.config2,
                    uint64_t{counts.exclude_user}, uint64_t{counts.exclude_kernel},
                    uint64_t{counts.precise_ip}, fixed_period, event.cpus);
}

// What perf_event_attr has in its union of the two.
uint64_t PeriodOrFrequency(const EventSources::Demand& demand) {
  return demand.period != 0 ? demand.period : demand.hz;
}

}  // namespace

absl::StatusOr<int> EventSources::SlotFor(const SampledEvent& event) {
  auto* slot = std::ranges::find_if(slots_, [&event](const std::optional<Slot>& each) {
    return each && IdentityOf(each->event) == IdentityOf(event);
  });
  if (slot == slots_.end()) {
    slot = std::ranges::find_if(slots_, [](const std::optional<Slot>& each) { return !each; });
    if (slot == slots_.end()) {
      return absl::ResourceExhaustedError(absl::StrCat(
          WP_MAX_EVENTS, " different events are being sampled already. Retry in a minute"));
    }
    slot->emplace(Slot{event});
  }
  return slot - slots_.begin();
}

absl::StatusOr<EventSources::Source> EventSources::Open(int slot, int cpu) {
  const SampledEvent& event = slots_[slot]->event;
  perf_event_attr attributes = event.attributes;
  attributes.sample_period = PeriodOrFrequency(slots_[slot]->demand);
  attributes.disabled = 1;
  Source source = {OpenPerfEvent(attributes, cpu)};
  if (!source.event.valid()) {
    return ErrnoError(absl::StrCat("can't open event ", event.description.name, " on CPU ", cpu));
  }
  ASSIGN_OR_RETURN(source.link, programs_.Attach(source.event.get(), slot));
  programs_.cpus()[cpu].events[slot].last_count = 0;
  ioctl(source.event.get(), PERF_EVENT_IOC_ENABLE, 0);
  return source;
}

absl::Status EventSources::Meet(int slot, Demand demand) {
  if (demand.cpus.empty()) slots_[slot].reset();
  if (!slots_[slot]) return absl::OkStatus();
  Slot& state = *slots_[slot];
  absl::erase_if(state.sources, [&demand](const auto& source) {
    return !std::ranges::binary_search(demand.cpus, source.first);
  });
  wp_event& shared = programs_.event(slot);
  shared.is_clock = state.event.is_clock;
  shared.hz = demand.hz;
  shared.period = demand.period;
  if (uint64_t value = PeriodOrFrequency(demand); value != PeriodOrFrequency(state.demand)) {
    for (const auto& [cpu, source] : state.sources) {
      ioctl(source.event.get(), PERF_EVENT_IOC_PERIOD, &value);
    }
  }
  state.demand = std::move(demand);
  absl::Status status;
  for (const int cpu : state.demand.cpus) {
    if (state.sources.contains(cpu)) continue;
    absl::StatusOr<Source> source = Open(slot, cpu);
    status.Update(source.status());
    if (source.ok()) state.sources[cpu] = *std::move(source);
  }
  return status;
}

void EventSources::Forget(int cpu) {
  for (std::optional<Slot>& slot : slots_) {
    if (slot) slot->sources.erase(cpu);
  }
}

}  // namespace wideprof

#include "exporters/encoding/event_columns.h"

#include <algorithm>

#include "userspace/base/clock.h"

namespace wideprof {

EventColumns ColumnsOfEvents(const Profile& profile, absl::Span<const Sample> samples) {
  const std::vector<Event>& events = profile.header.events;
  std::vector<uint64_t> weights(events.size());
  std::vector<uint64_t> counts(events.size());
  for (const Sample& sample : samples) {
    weights[sample.event] += sample.weight;
    counts[sample.event] += std::max(sample.count, 1U);
  }
  EventColumns result = {.column_of_event = std::vector<uint32_t>(events.size())};
  for (size_t id = 0; id < events.size(); ++id) {
    if (counts[id] == 0 && !(samples.empty() && id == 0)) continue;
    const Event& event = events[id];
    const auto same = std::ranges::find_if(result.columns, [&](const EventColumns::Column& column) {
      return column.event->name == event.name && column.event->unit == event.unit;
    });
    result.column_of_event[id] = same - result.columns.begin();
    if (same != result.columns.end()) continue;
    const bool has_rate = event.unit == "nanoseconds" && event.frequency_hz != 0;
    result.columns.push_back({&event, has_rate ? kSecondNs / event.frequency_hz
                                               : weights[id] / std::max<uint64_t>(counts[id], 1)});
  }
  return result;
}

TimeRange RangeOfSamples(const Profile& profile, absl::Span<const Sample> samples) {
  const bool is_all = samples.size() == profile.samples.size() || samples.empty();
  int64_t first_ns = is_all ? 0 : INT64_MAX;
  int64_t end_ns = is_all ? std::max<int64_t>(profile.totals.duration_ns, 1) : INT64_MIN;
  for (const Sample& sample : samples) {
    first_ns = std::min(first_ns, sample.time_us * 1000);
    end_ns = std::max(end_ns, sample.time_us * 1000 + 1);
  }
  return {profile.header.start_unix_ns + first_ns, profile.header.start_unix_ns + end_ns};
}

}  // namespace wideprof

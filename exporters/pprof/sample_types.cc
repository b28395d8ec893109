#include "exporters/pprof/sample_types.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "exporters/pprof/format.h"
#include "userspace/base/clock.h"

namespace wideprof::pprof {
namespace {

bool CountsSamples(ValueType type) {
  return type.unit == "count" &&
         (type.type == kSamples || absl::EndsWith(type.type, absl::StrCat("_", kSamples)));
}

EventSource SourceOf(ValueType type, size_t column) {
  constexpr std::pair<absl::string_view, uint64_t> kTimes[] = {
      {"ns", 1}, {"microseconds", 1000}, {"milliseconds", kMillisecondNs}, {"seconds", kSecondNs}};
  EventSource source = {{std::string(type.type), std::string(type.unit)}, column};
  source.event.has_sample_counts = false;
  for (const auto& [unit, ns] : kTimes) {
    if (type.unit != unit) continue;
    source.event.unit = "nanoseconds";
    source.scale = ns;
  }
  return source;
}

}  // namespace

uint32_t EventSource::CountOf(absl::Span<const uint64_t> values) const {
  const uint64_t count = count_column  ? values[*count_column]
                         : period != 0 ? values[weight_column] * scale / period
                                       : 1;
  return std::clamp<uint64_t>(count, 1, UINT32_MAX);
}

std::vector<EventSource> EventsOfSampleTypes(absl::Span<const ValueType> types,
                                             absl::string_view default_type, ValueType period_type,
                                             uint64_t period) {
  const EventSource periodic = SourceOf(period_type, 0);
  if (period > INT64_MAX / periodic.scale) period = 0;
  period *= periodic.scale;
  std::vector<EventSource> sources;
  for (size_t column = types.size(); column-- > 0;) {
    EventSource source = SourceOf(types[column], column);
    if (CountsSamples(types[column])) {
      source.count_column = column;
      if (types.size() == 1 && period != 0 && !period_type.type.empty() &&
          period_type != types[0]) {
        source = {periodic.event, column, /*scale=*/period, column};
      }
    } else if (column > 0 && CountsSamples(types[column - 1])) {
      source.count_column = --column;
    }
    source.event.has_sample_counts = source.count_column && source.event.name != kSamples;
    if (source.event.unit == periodic.event.unit && source.event.unit != "count") {
      source.period = period;
    }
    if (source.event.name == "cpu" && source.period != 0) {
      source.event.frequency_hz = (kSecondNs + period / 2) / period;
      source.event.has_sample_counts = true;
    }
    sources.push_back(std::move(source));
  }
  std::ranges::stable_partition(
      sources, [&](const EventSource& source) { return source.event.name == default_type; });
  return sources;
}

}  // namespace wideprof::pprof

#include "userspace/analysis/summary.h"

#include <algorithm>

namespace wideprof {

uint64_t Summary::BrokenStacks() const {
  return chosen.samples - StacksThatEnd(StackEnd::kComplete) - StacksThatEnd(StackEnd::kTruncated);
}

std::map<StackEnd, uint64_t> Summary::BrokenByReason() const {
  std::map<StackEnd, uint64_t> counts;
  for (size_t i = 0; i < stacks.size(); ++i) {
    const auto end = static_cast<StackEnd>(i);
    if (IsBroken(end) && stacks[i] != 0) counts[end] = stacks[i];
  }
  return counts;
}

std::optional<double> Summary::Completeness() const {
  const double firings = static_cast<double>(chosen.samples) + chosen.lost;
  if (firings == 0) return std::nullopt;
  return StacksThatEnd(StackEnd::kComplete) / firings;
}

Summary Summarize(const Profile& profile, absl::string_view event) {
  const std::vector<Event>& events = profile.header.events;
  Summary summary = {.events = std::vector<EventSummary>(events.size())};
  std::vector<char> chosen;
  chosen.reserve(events.size());
  for (const Event& known : events) chosen.push_back(event.empty() || known.name == event);
  for (const Sample& sample : profile.samples) {
    summary.first_sample_us = std::min(summary.first_sample_us.value_or(INT64_MAX), sample.time_us);
    summary.events[sample.event].samples += sample.count;
    summary.events[sample.event].total += sample.weight;
    summary.stacks[static_cast<size_t>(sample.end)] += chosen[sample.event] ? sample.count : 0;
  }
  for (size_t id = 0; id < events.size(); ++id) {
    EventSummary& one = summary.events[id];
    if (id < profile.totals.unsampled.size()) {
      for (const auto& [reason, count] : profile.totals.unsampled[id].lost) one.lost += count;
    }
    if (!chosen[id]) continue;
    summary.chosen.samples += one.samples;
    summary.chosen.total += one.total;
    summary.chosen.lost += one.lost;
  }
  return summary;
}

std::optional<double> MeanOfGauge(const Profile& profile, absl::string_view name) {
  double sum = 0;
  size_t count = 0;
  for (const Gauge& gauge : profile.gauges) {
    if (gauge.name != name) continue;
    sum += gauge.value;
    ++count;
  }
  return count == 0 ? std::nullopt : std::optional(sum / count);
}

}  // namespace wideprof

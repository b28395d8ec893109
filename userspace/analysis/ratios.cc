#include "userspace/analysis/ratios.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace wideprof {

std::optional<uint64_t> CounterReading::Scaled() const {
  if (running_ns == 0) return std::nullopt;
  if (running_ns >= enabled_ns) return value;
  const __uint128_t scaled = __uint128_t{value} * enabled_ns / running_ns;
  return std::min<__uint128_t>(scaled, UINT64_MAX);
}

std::optional<double> CounterReading::Coverage() const {
  if (enabled_ns == 0) return std::nullopt;
  return std::min(1.0, static_cast<double>(running_ns) / static_cast<double>(enabled_ns));
}

CounterReading& CounterReading::operator+=(const CounterReading& other) {
  value += other.value;
  enabled_ns += other.enabled_ns;
  running_ns += other.running_ns;
  return *this;
}

std::optional<double> Divide(const CounterReading& numerator, const CounterReading& denominator) {
  if (!numerator.Scaled() || denominator.Scaled().value_or(0) == 0) return std::nullopt;
  return static_cast<double>(*numerator.Scaled()) / static_cast<double>(*denominator.Scaled());
}

std::vector<Ratio> RatiosOfCounters(const std::vector<CounterTotal>& counters) {
  std::vector<Event> events;
  for (const CounterTotal& counter : counters) {
    // A machine has a few. Pairs have 8-bit indexes, whatever a dump claims.
    if (events.size() < UINT8_MAX) events.push_back({counter.name, "", counter.core_type});
  }
  std::vector<Ratio> ratios;
  for (const EventPair& pair : FindEventPairs(events)) {
    ratios.push_back({pair.kind, pair.core_type,
                      Divide(CounterReading::Of(counters[pair.numerator]),
                             CounterReading::Of(counters[pair.denominator]))});
  }
  return ratios;
}

std::vector<EventPair> FindEventPairs(const std::vector<Event>& events) {
  std::vector<EventPair> pairs;
  for (const RatioKind& kind : kRatioKinds) {
    for (size_t id = 0; id < events.size(); ++id) {
      const std::string& core_type = events[id].core_type;
      absl::string_view modifiers = events[id].name;
      const auto is_paired = [&](const EventPair& pair) {
        return pair.kind == &kind && pair.core_type == core_type;
      };
      if (!absl::ConsumePrefix(&modifiers, kind.numerator) ||
          std::ranges::any_of(pairs, is_paired)) {
        continue;
      }
      const std::string partner = absl::StrCat(kind.denominator, modifiers);
      const auto found = std::ranges::find_if(events, [&](const Event& event) {
        return event.name == partner && event.core_type == core_type;
      });
      if (found == events.end()) continue;
      pairs.push_back({&kind, core_type, static_cast<EventId>(id),
                       static_cast<EventId>(found - events.begin())});
    }
  }
  return pairs;
}

std::vector<EventPair> FindEventPairs(const std::vector<Event>& merged,
                                      const std::vector<std::vector<Event>>& events_of_dumps) {
  std::vector<EventPair> pairs = FindEventPairs(merged);
  for (const std::vector<Event>& events : events_of_dumps) {
    const auto has = [&](EventId id) {
      return std::ranges::count(events, merged[id].name, &Event::name) != 0;
    };
    std::erase_if(
        pairs, [&](const EventPair& pair) { return has(pair.numerator) != has(pair.denominator); });
  }
  return pairs;
}

std::vector<WeightSum> SumWeights(absl::Span<const Sample> samples, size_t events) {
  std::vector<WeightSum> sums(events);
  for (const Sample& sample : samples) sums[sample.event].Add(sample);
  return sums;
}

std::vector<Ratio> EstimateRatios(const std::vector<EventPair>& pairs,
                                  absl::Span<const WeightSum> sums) {
  // Samples fall in a row by chance, so the sum's variance is the sum of the squares. Relative to
  // the sum, that is 1 / n for n samples of equal weight, and more if they are unequal.
  const auto relative_variance = [&](EventId event) {
    if (sums.empty() || sums[event].weights == 0) return 1.0;
    return sums[event].squares / (sums[event].weights * sums[event].weights);
  };
  std::vector<Ratio> ratios;
  for (const EventPair& pair : pairs) {
    Ratio& ratio = ratios.emplace_back(Ratio{pair.kind, pair.core_type});
    const double above = relative_variance(pair.numerator);
    const double below = relative_variance(pair.denominator);
    if (std::max(above, below) > 1 / kLeastSamplesForRatio) continue;
    ratio.value = sums[pair.numerator].weights / sums[pair.denominator].weights;
    ratio.error = *ratio.value * kDeviationsFor95Percent * std::sqrt(above + below);
  }
  return ratios;
}

}  // namespace wideprof

// Cycles per instruction and miss rates: exactly from counters, or estimated from samples.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "userspace/profile/profile.h"

namespace wideprof {

struct RatioKind {
  const char* key;  // in JSON
  const char* title;
  const char* numerator;
  const char* denominator;
  bool is_share;
};

inline constexpr std::array<RatioKind, 3> kRatioKinds = {{
    {"cpi", "CPI", "cycles", "instructions", false},
    {"cache_miss_rate", "Cache miss", "cache-misses", "cache-references", true},
    {"branch_miss_rate", "Branch miss", "branch-misses", "branches", true},
}};

inline constexpr double kDeviationsFor95Percent = 1.96;

struct Ratio {
  const RatioKind* kind = nullptr;
  std::string core_type;
  std::optional<double> value;  // absent if it can't be known
  std::optional<double> error;  // for an estimate, half the width of its 95% confidence interval
};

// What a hardware counter counted. It may have had to take turns with others.
struct CounterReading {
  uint64_t value = 0;
  uint64_t enabled_ns = 0;  // 0 if there is no such counter
  uint64_t running_ns = 0;

  static CounterReading Of(const CounterTotal& total) {
    return {total.value, total.enabled_ns, total.running_ns};
  }
  // What it would have counted in all of its time. Absent if it never ran.
  std::optional<uint64_t> Scaled() const;
  // The share of its time that it ran. Absent if there is no such counter.
  std::optional<double> Coverage() const;

  CounterReading& operator+=(const CounterReading& other);
  bool operator==(const CounterReading&) const = default;
};

std::optional<double> Divide(const CounterReading& numerator, const CounterReading& denominator);

// One for each pair of counters that is there.
std::vector<Ratio> RatiosOfCounters(const std::vector<CounterTotal>& counters);

// What a sample adds to the variance of a sum. Those that it stands for are taken to be alike.
inline double SquaredWeights(const Sample& sample) {
  const auto weight = static_cast<double>(sample.weight);
  return sample.count <= 1 ? weight * weight : weight * weight / sample.count;
}

// Of one event's samples.
struct WeightSum {
  double weights = 0;
  double squares = 0;

  void Add(const Sample& sample) {
    weights += static_cast<double>(sample.weight);
    squares += SquaredWeights(sample);
  }
};

// Two events of one core type that make a ratio.
struct EventPair {
  const RatioKind* kind;
  std::string core_type;
  EventId numerator;
  EventId denominator;
};

// Modifiers must match: "cycles:u" goes with "instructions:u".
std::vector<EventPair> FindEventPairs(const std::vector<Event>& events);

// The same for merged dumps, without the pairs of which some dump has only one event.
std::vector<EventPair> FindEventPairs(const std::vector<Event>& merged,
                                      const std::vector<std::vector<Event>>& events_of_dumps);

// A ratio is withheld unless each event has as much to go on as so many samples of equal weight.
inline constexpr double kLeastSamplesForRatio = 30;

// The sums of all `samples`, for each of so many events.
std::vector<WeightSum> SumWeights(absl::Span<const Sample> samples, size_t events);

// One for each pair. `sums` has an element for each event, or none at all.
std::vector<Ratio> EstimateRatios(const std::vector<EventPair>& pairs,
                                  absl::Span<const WeightSum> sums);

}  // namespace wideprof

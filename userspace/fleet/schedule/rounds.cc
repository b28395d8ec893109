#include "userspace/fleet/schedule/rounds.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace wideprof::fleet {
namespace {

// More would make the one pick after a recovery weigh too much.
constexpr uint32_t kMaxHalvings = 3;

// SplitMix64's step.
uint64_t Mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

double Fraction(uint64_t draw) { return std::ldexp(static_cast<double>(draw >> 11), -53); }

}  // namespace

uint64_t Draw(uint64_t seed, uint64_t number, absl::string_view text) {
  uint64_t draw = Mix(Mix(seed) ^ number);
  for (const char c : text) draw = Mix(draw ^ static_cast<unsigned char>(c));
  return draw;
}

double ChanceOfPick(const RoundsConfig& config, uint32_t failures) {
  return config.share / (1 << std::min(failures, kMaxHalvings));
}

std::vector<Pick> PlanRound(const RoundsConfig& config, int64_t round,
                            absl::Span<const Candidate> hosts) {
  std::array<std::vector<std::pair<uint64_t, size_t>>, kMaxHalvings + 1> lots_by_failures;
  for (size_t host = 0; host < hosts.size(); ++host) {
    lots_by_failures[std::min(hosts[host].failures, kMaxHalvings)].emplace_back(
        Draw(config.seed, round, hosts[host].url), host);
  }
  // A toss for each host would make the number picked vary, and every total with it. So the lowest
  // lots are taken, and only the fraction of a host is left to chance.
  std::vector<Pick> picks;
  for (uint32_t failures = 0; failures <= kMaxHalvings; ++failures) {
    auto& lots = lots_by_failures[failures];
    const double chance = ChanceOfPick(config, failures);
    const auto count = static_cast<size_t>(chance * static_cast<double>(lots.size()) +
                                           Fraction(Mix(Draw(config.seed, round, "") + failures)));
    std::ranges::sort(lots);
    lots.resize(std::min(count, lots.size()));
    for (const auto& [lot, host] : lots) {
      const auto offset_ns = static_cast<int64_t>(Mix(lot) % config.interval_ns);
      picks.push_back({host, round * config.interval_ns + offset_ns, 1 / chance});
    }
  }
  return picks;
}

}  // namespace wideprof::fleet

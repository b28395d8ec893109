// Which hosts a round profiles, when, and how much each then stands for. A round's plan follows
// from its number, so a collector that starts again makes the same one.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "userspace/fleet/config/collect_config.h"

namespace wideprof::fleet {

// What scheduling knows of a host. It points into the caller's records.
struct Candidate {
  absl::string_view url;
  uint32_t failures = 0;  // of its latest profiles, in a row
  const std::map<std::string, std::string>* labels = nullptr;
};

struct Pick {
  size_t host = 0;  // among the candidates
  int64_t start_unix_ns = 0;
  // The host-time that this pick stands for, in rounds: 1 / the chance of being picked.
  double weight = 1;
};

// A host that fails is picked less often, and never not at all. Its weight rises to match, so
// backing off leaves the totals unbiased.
double ChanceOfPick(const RoundsConfig& config, uint32_t failures);

// Round N covers the Nth interval since the Unix epoch. A pick starts at any moment of it with
// equal chance, so work that recurs with the clock is neither favoured nor missed.
std::vector<Pick> PlanRound(const RoundsConfig& config, int64_t round,
                            absl::Span<const Candidate> hosts);

// As good as random, and the same in every process.
uint64_t Draw(uint64_t seed, uint64_t number, absl::string_view text);

}  // namespace wideprof::fleet

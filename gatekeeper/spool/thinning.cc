#include "gatekeeper/spool/thinning.h"

#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "exporters/dump/profile_writer.h"

namespace wideprof {

std::string ThinningNotice(uint32_t level) {
  return absl::StrCat("thinned to one sample in ", 1 << level,
                      " to fit spool_limit: weights are right, but counts are lower");
}

std::string ThinWindow(Profile window, uint32_t from_level, uint32_t to_level, uint64_t seed) {
  const uint64_t group = uint64_t{1} << (to_level - from_level);
  std::mt19937_64 random(seed);
  // One of each group of an event's consecutive samples. That varies less than a coin for each, and
  // unlike every nth it can't fall in step with a workload.
  struct Turn {
    uint64_t seen = 0;
    uint64_t chosen = 0;
  };
  std::vector<Turn> turns(window.header.events.size());
  std::vector<Sample> kept;
  for (const Sample& sample : window.samples) {
    Turn& turn = turns[sample.event];
    const uint64_t place = turn.seen++ % group;
    if (place == 0) turn.chosen = random() % group;
    if (place == turn.chosen) kept.emplace_back(sample).weight *= group;
  }
  window.samples = std::move(kept);

  // As if the rate had been lower, so that the share of lost firings stays what it was.
  const auto thin = [&](uint64_t& count) { count = (count + random() % group) / group; };
  for (Unsampled& unsampled : window.totals.unsampled) {
    thin(unsampled.idle);
    thin(unsampled.filtered);
    for (auto& [reason, count] : unsampled.lost) thin(count);
  }
  thin(window.totals.cost.stacks_finished_late);
  std::erase(window.totals.notices, ThinningNotice(from_level));
  window.totals.notices.push_back(ThinningNotice(to_level));

  ProfileWriter writer(window.header);
  writer.Add(window);
  return writer.TakeLastChunk(window.totals);
}

}  // namespace wideprof

#include "userspace/analysis/ratios.h"

#include <gtest/gtest.h>

#include <random>

#include "userspace/analysis/top_table.h"

namespace wideprof {
namespace {

const std::vector<Event> kEvents = {{"cycles"}, {"instructions"}};

TEST(Ratios, PairsEventsOfOneCoreTypeAndModifier) {
  const std::vector<EventPair> pairs = FindEventPairs({{"instructions", "", "big"},
                                                       {"cycles", "", "little"},
                                                       {"cycles", "", "big"},
                                                       {"cache-misses:u"},
                                                       {"cache-references"},
                                                       {"branch-misses:u"},
                                                       {"branches:u"}});
  ASSERT_EQ(pairs.size(), 2);
  EXPECT_EQ(std::tie(pairs[0].core_type, pairs[0].numerator, pairs[0].denominator),
            std::tuple("big", 2, 0));
  EXPECT_STREQ(pairs[1].kind->key, "branch_miss_rate");
}

TEST(Ratios, MergedDumpsHaveOneOnlyIfNoDumpHasHalfOfIt) {
  EXPECT_EQ(FindEventPairs(kEvents, {kEvents, {{"cpu"}}}).size(), 1);
  EXPECT_TRUE(FindEventPairs(kEvents, {kEvents, {{"cycles"}}}).empty());
}

TEST(Ratios, TheErrorBarHoldsTheTruth95TimesIn100) {
  std::mt19937 random(1);
  int held = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    WeightSum sums[2];
    // 600,000 cycles and 200,000 instructions, sampled with periods that vary.
    for (const auto& [event, period, expected] :
         {std::tuple(0, 1000, 200), std::tuple(0, 4000, 100), std::tuple(1, 1000, 200)}) {
      for (int left = std::poisson_distribution(expected)(random); left > 0; --left) {
        sums[event].Add({.weight = uint64_t(period)});
      }
    }
    const Ratio ratio = EstimateRatios(FindEventPairs(kEvents), sums)[0];
    held += std::abs(*ratio.value - 3) <= *ratio.error;
  }
  EXPECT_NEAR(held, 950, 25);
}

TEST(Ratios, EachRowHasItsOwnUnlessFewSamplesCarryIt) {
  Profile profile = {.header = {.events = kEvents}, .binaries = {{.path = "/a"}}};
  std::vector<Sample> compared;
  for (const uint32_t id : {0, 1, 2}) {
    const std::string name(1, static_cast<char>('a' + id));
    profile.frames.push_back({0, id, {{name}}});
    profile.stack_nodes.push_back({kEmptyStack, id});
    profile.threads.push_back({.pid = id, .process_name = name});
    const Sample cycles = {0, 300 - 100 * id, id, id, static_cast<uint16_t>(id)};
    profile.samples.insert(profile.samples.end(), 100, cycles);
    compared.insert(compared.end(), 100, cycles);
    compared.insert(compared.end(), 50, {0, 100, id, id, cycles.cpu, 1});
  }
  compared.back().weight = 5000;  // it outweighs the 49 others
  for (const GroupBy by : {GroupBy::kFunction, GroupBy::kProcess, GroupBy::kCpu}) {
    std::vector<std::optional<double>> values;
    for (const TopRow& row : TopTable(profile, by, compared)) {
      values.push_back(EstimateRatios(FindEventPairs(kEvents), row.compared)[0].value);
    }
    EXPECT_EQ(values, (std::vector<std::optional<double>>{6, 4, std::nullopt}));
  }
}

}  // namespace
}  // namespace wideprof

#include "userspace/analysis/diff.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"

namespace wideprof {
namespace {

// Draws from 100 functions whose shares fall as 1/n; the tenth is `boost` times as busy. Every
// `heavy`th sample stands for a hundred, as from a thinned window.
Profile Draw(std::mt19937& random, size_t samples, double boost, size_t heavy) {
  Profile profile = {.binaries = {{}}, .threads = {{}}};
  std::vector<double> shares;
  for (uint32_t i = 0; i < 100; ++i) {
    profile.frames.push_back({.locations = {{absl::StrCat("f", i + 1)}}});
    profile.stack_nodes.push_back({kEmptyStack, i});
    shares.push_back((i == 9 ? boost : 1.0) / (i + 1));
  }
  std::discrete_distribution<StackId> function(shares.begin(), shares.end());
  for (size_t i = 1; i <= samples; ++i) {
    profile.samples.push_back({.weight = i % heavy == 0 ? 100U : 1U, .stack = function(random)});
  }
  return profile;
}

TEST(Diff, ChanceRarelyMakesAnyRowSignificant) {
  std::mt19937 random(1);
  for (const auto& [before, after, heavy] :
       {std::tuple(2000, 2000, 9999), std::tuple(30, 3000, 9999), std::tuple(2000, 2000, 50)}) {
    int false_alarms = 0;
    for (int trial = 0; trial < 60; ++trial) {
      const Profile old = Draw(random, before, 1, heavy);
      const auto rows = DiffProfiles(old, Draw(random, after, 1, heavy), GroupBy::kFunction);
      false_alarms += rows[0].self.significant();
    }
    EXPECT_LE(false_alarms, 3) << before << " " << after << " " << heavy;
  }
}

TEST(Diff, FindsAFunctionThatDoubled) {
  std::mt19937 random(2);
  const Profile before = Draw(random, 10'000, 1, SIZE_MAX);
  const auto rows = DiffProfiles(before, Draw(random, 10'000, 2, SIZE_MAX), GroupBy::kFunction);
  EXPECT_EQ(rows[0].name, "f10");
  EXPECT_TRUE(rows[0].self.significant());
  EXPECT_NEAR(rows[0].self.change(), 0.0186, rows[0].self.noise);
}

TEST(Diff, ASumIsAsGoodAsItsSamples) {
  std::mt19937 random(3);
  const Profile single = Draw(random, 5000, 1, SIZE_MAX);
  Profile summed = single;
  summed.samples.clear();
  for (StackId stack = 0; stack < 100; ++stack) {
    const uint32_t count = std::ranges::count(single.samples, stack, &Sample::stack);
    summed.samples.push_back({.weight = count, .stack = stack, .count = count});
  }
  const Profile other = Draw(random, 5000, 3, SIZE_MAX);
  EXPECT_DOUBLE_EQ(DiffProfiles(summed, other, GroupBy::kFunction)[0].self.noise,
                   DiffProfiles(single, other, GroupBy::kFunction)[0].self.noise);
}

TEST(Diff, AStrippedFunctionThatMovedHasNotChanged) {
  const auto build = [](const char* build_id, uint64_t offset) {
    return Profile{.binaries = {{.path = "/bin/a", .build_id = build_id}},
                   .frames = {{.function_offset = offset}},
                   .threads = {{}},
                   .stack_nodes = {{}},
                   .samples = {{.weight = 1000, .stack = 0, .count = 1000}}};
  };
  for (const auto& [build_id, rows] : {std::pair("aa", 2), std::pair("bb", 1)}) {
    Profile before = build("aa", 0x10);
    Profile after = build(build_id, 0x20);
    JoinUnnamedOfOtherBuilds(before, after);
    EXPECT_EQ(DiffProfiles(before, after, GroupBy::kFunction).size(), rows);
  }
}

TEST(Diff, TheThresholdIsThatOfTheNormalTable) {
  EXPECT_NEAR(NoiseDeviations(1), 1.960, 0.001);
  EXPECT_NEAR(NoiseDeviations(50), 3.291, 0.001);
}

}  // namespace
}  // namespace wideprof

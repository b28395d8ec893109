#include "userspace/analysis/top_table.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "tests/userspace/profile/random_profile.h"

namespace wideprof {
namespace {

using Function = std::pair<std::string, std::string>;  // binary, name
using SelfAndTotal = std::pair<uint64_t, uint64_t>;

// By the definition, one whole stack at a time.
std::map<Function, SelfAndTotal> SumPlainly(const Profile& profile) {
  std::map<StackId, Sample> by_stack;
  for (const Sample& sample : profile.samples) {
    by_stack.try_emplace(sample.stack, Sample{.stack = sample.stack}).first->second.weight +=
        sample.weight;
  }
  std::map<Function, SelfAndTotal> sums;
  for (const auto& [id, sample] : by_stack) {
    std::vector<Function> stack;
    for (const FrameId id : FramesOf(profile, sample)) {
      const Frame& frame = profile.frames[id];
      const std::string& path = profile.binaries[frame.binary].path;
      if (frame.locations.empty()) stack.emplace_back(path, frame.binary ? "[kernel]" : "[a\xff]");
      for (auto at = frame.locations.rbegin(); at != frame.locations.rend(); ++at) {
        stack.emplace_back(path, at->function.str());
      }
    }
    if (stack.empty()) stack.emplace_back("", "[no stack]");
    sums[stack.back()].first += sample.weight;
    for (const Function& once : std::set(stack.begin(), stack.end())) {
      sums[once].second += sample.weight;
    }
  }
  return sums;
}

TEST(TopTable, FunctionsAgreeWithThePlainSum) {
  for (const size_t samples : {0, 1, 500, 210'000}) {  // the last is split between threads
    const Profile profile = RandomProfile(samples, samples);
    std::map<Function, SelfAndTotal> sums;
    uint64_t previous = UINT64_MAX;
    for (const TopRow& row : TopTable(profile, GroupBy::kFunction)) {
      sums[{*row.binary, row.name}] = {row.self, row.total};
      EXPECT_LE(row.self, std::exchange(previous, row.self));
    }
    EXPECT_EQ(sums, SumPlainly(profile));
  }
}

TEST(TopTable, EveryGroupingAccountsForEverySample) {
  const Profile profile = RandomProfile(1, 2000);
  for (const auto& [by, count] : std::map<GroupBy, size_t>{{GroupBy::kBinary, 3},
                                                           {GroupBy::kProgram, 2},
                                                           {GroupBy::kProcess, 3},
                                                           {GroupBy::kThread, 6},
                                                           {GroupBy::kCgroup, 1},
                                                           {GroupBy::kCpu, 4}}) {
    const std::vector<TopRow> rows = TopTable(profile, by);
    EXPECT_EQ(rows.size(), count);
    uint64_t samples = 0;
    for (const TopRow& row : rows) samples += row.samples;
    EXPECT_EQ(samples, 2000);
  }
}

}  // namespace
}  // namespace wideprof

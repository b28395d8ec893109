#include "userspace/sampler/events.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace wideprof {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<CorePmu> PmusOfSysfs(const std::map<std::string, std::string>& files) {
  const std::filesystem::path folder = testing::TempDir() + "pmus" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    create_directories((folder / name).parent_path());
    std::ofstream(folder / name) << text << "\n";
  }
  std::vector<CorePmu> pmus = FindCorePmus(folder);
  remove_all(folder);
  return pmus;
}

TEST(Events, AnIntelHybridHasACounterForEachCoreType) {
  const std::vector<CorePmu> pmus = PmusOfSysfs({{"cpu_core/type", "4"},
                                                 {"cpu_core/cpus", "0-1"},
                                                 {"cpu_atom/type", "10"},
                                                 {"cpu_atom/cpus", "2,3"},
                                                 {"uncore_imc/type", "12"},
                                                 {"uncore_imc/cpumask", "0"},
                                                 {"software/type", "1"}});
  const auto events = EventsOnPmus({"Instructions", "cpu", "instructions"}, {99}, pmus).value();
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(events[0].description, (Event{"instructions", "count", "cpu_atom", 99}));
  EXPECT_EQ(events[0].attributes.config, 0xa00000001);
  EXPECT_THAT(events[0].cpus, ElementsAre(2, 3));
  EXPECT_EQ(events[1].attributes.config, 0x400000001);
  EXPECT_THAT(events[1].cpus, ElementsAre(0, 1));
  EXPECT_EQ(events[2].description, (Event{"cpu", "nanoseconds", "", 99}));

  const absl::Status too_many =
      EventsOnPmus({"cycles", "instructions", "branches", "branch-misses", "cache-misses",
                    "cache-references", "cycles:u", "cycles:k", "cpu"},
                   {99}, pmus)
          .status();
  EXPECT_THAT(std::string(too_many.message()), HasSubstr("at most 16"));
}

TEST(Events, ALonePmuHasNoCoreTypeAndAllCpus) {
  const std::vector<CorePmu> pmus = PmusOfSysfs({{"armv8/type", "8"}, {"armv8/cpus", "0-3"}});
  const auto events = EventsOnPmus({"cycles:u", "r11"}, {99, 5000}, pmus).value();
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].description, (Event{"cycles:u", "count"}));
  EXPECT_TRUE(events[0].cpus.empty());
  EXPECT_TRUE(events[0].attributes.exclude_kernel && !events[0].attributes.freq);
  EXPECT_EQ(events[0].attributes.sample_period, 5000);
  EXPECT_EQ(events[1].attributes.type, PERF_TYPE_RAW);
  EXPECT_EQ(events[1].attributes.config, 0x11);
}

}  // namespace
}  // namespace wideprof

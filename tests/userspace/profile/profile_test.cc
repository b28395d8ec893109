#include <gtest/gtest.h>

#include "tests/userspace/profile/random_profile.h"
#include "userspace/profile/filter.h"
#include "userspace/profile/merge.h"

namespace wideprof {
namespace {

TEST(Merge, KeepsEverySampleAndJoinsBinariesByContent) {
  const Profile early = RandomProfile(1, 50);
  Profile late = RandomProfile(2, 50);
  late.header.start_unix_ns += 60'000'000'000;
  late.header.host.name = "web2";
  late.binaries[0].path = "/other/name";
  std::swap(late.header.events[0], late.header.events[1]);
  const Profile merged = MergeProfiles({late, early});

  EXPECT_EQ(merged.binaries, early.binaries);
  EXPECT_EQ(merged.header.host.name, "");
  EXPECT_EQ(merged.header.host.platform, "Some CPU");
  EXPECT_EQ(merged.totals.duration_ns, 65'000'000'000);
  EXPECT_EQ(merged.totals.unsampled[0].lost.at("buffer_full"), 3);
  EXPECT_EQ(merged.totals.counters[0].value, 8);
  ASSERT_EQ(merged.samples.size(), 100);
  for (size_t i = 0; i < 100; ++i) {
    const Profile& source = i < 50 ? early : late;
    const Sample& was = source.samples[i % 50];
    const Sample& is = merged.samples[i];
    EXPECT_EQ(is.time_us, was.time_us + (i < 50 ? 0 : 60'000'000));
    EXPECT_EQ(merged.header.events[is.event], source.header.events[was.event]);
    EXPECT_EQ(merged.threads[is.thread], source.threads[was.thread]);
    EXPECT_TRUE(std::ranges::equal(
        FramesOf(merged, is), FramesOf(source, was),
        [&](FrameId a, FrameId b) { return merged.frames[a] == source.frames[b]; }));
  }
}

TEST(Merge, KeepsTwoBuildsAtOnePathApart) {
  Profile other = RandomProfile(1, 0);
  other.binaries[0].sha256 = std::string(64, 'b');
  const Profile merged = MergeProfiles({RandomProfile(1, 0), other});
  EXPECT_EQ(merged.binaries.size(), 3);
  EXPECT_EQ(merged.frames.size(), 60);  // the kernel's 20 are shared
}

TEST(Moment, ReadsEachForm) {
  Profile profile;  // 23:59 to 00:01 in the zone below
  profile.header.start_unix_ns = absl::ToUnixNanos(
      absl::FromCivil(absl::CivilSecond(2027, 1, 1, 22, 59, 0), absl::UTCTimeZone()));
  profile.totals.duration_ns = 120'000'000'000;
  const auto seconds = [&](const char* text) {
    return ParseMomentUs(text, profile, absl::FixedTimeZone(3600)).value_or(-1e6) / 1e6;
  };
  EXPECT_EQ(seconds("0"), 0);
  EXPECT_EQ(seconds("1.5s"), 1.5);
  EXPECT_EQ(seconds("-20s"), 100);
  EXPECT_EQ(seconds("23:59:30"), 30);
  EXPECT_EQ(seconds("00:00"), 60);
  EXPECT_EQ(seconds("2027-01-02 00:00"), 60);
  EXPECT_EQ(seconds("2027-01-01T23:00:05Z"), 65);
  EXPECT_EQ(seconds("25:00"), -1);
  EXPECT_EQ(seconds("noon"), -1);
}

}  // namespace
}  // namespace wideprof

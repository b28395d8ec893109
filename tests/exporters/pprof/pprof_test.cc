#include <gtest/gtest.h>

#include <map>

#include "exporters/any/reader.h"
#include "exporters/otlp/otlp.h"
#include "exporters/pprof/writer.h"
#include "tests/userspace/profile/random_profile.h"
#include "userspace/analysis/top_table.h"

namespace wideprof {
namespace {

// The weight and the count of all that pprof keeps of a sample.
std::map<std::string, std::pair<uint64_t, uint64_t>> SumsOf(const Profile& profile) {
  std::map<std::string, std::pair<uint64_t, uint64_t>> sums;
  for (const Sample& sample : profile.samples) {
    const Thread& thread = profile.threads[sample.thread];
    std::string key =
        absl::StrCat(profile.header.events[sample.event].name, " ", sample.cpu, " ",
                     StackEndName(sample.end), " ", thread.pid, " ", thread.tid,
                     thread.process_name, thread.thread_name, thread.cgroup, thread.container);
    for (const FrameId id : FramesOf(profile, sample)) {
      const Frame& frame = profile.frames[id];
      const Binary& binary = profile.binaries[frame.binary];
      absl::StrAppend(&key, ";", static_cast<int>(binary.kind), binary.build_id, "+", frame.offset);
      for (const auto& [function, file, line] : frame.locations) {
        if (function != "[kernel]")
          absl::StrAppend(&key, " ", function.str(), " ", file.str(), ":", line);
      }
    }
    sums[key].first += sample.weight;
    sums[key].second += sample.count;
  }
  return sums;
}

TEST(Pprof, ReadsBackWhatItWrote) {
  Profile profile = RandomProfile(1, 1000);
  for (Sample& sample : profile.samples) sample.count = 1 + sample.weight % 5;
  const absl::StatusOr<Dump> read = ParseAnyProfile(WritePprof(profile, {.raw = true}), "it");
  ASSERT_EQ(read.status(), absl::OkStatus());
  EXPECT_EQ(SumsOf(read->profile), SumsOf(profile));
  const ProfileHeader& header = read->profile.header;
  EXPECT_EQ(header.events[0], profile.header.events[0]);
  EXPECT_EQ(header.host.name, "web1");
  EXPECT_EQ(header.host.labels, (std::map<std::string, std::string>{{"env", "prod"}}));
}

TEST(Pprof, ADamagedFileIsRefusedOrSafeToUse) {
  const Profile profile = RandomProfile(2, 20);
  const std::string whole = EncodePprof(profile, profile.samples, {});
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    const absl::StatusOr<Dump> read = ParseAnyProfile(bytes, "it");
    refused += !read.ok();
    if (!read.ok()) continue;
    TopTable(read->profile, GroupBy::kFunction);
    EncodeOtlp(read->profile, read->profile.samples);
  }
  EXPECT_GT(refused, 200);
  EXPECT_LT(refused, 2000);
}

}  // namespace
}  // namespace wideprof

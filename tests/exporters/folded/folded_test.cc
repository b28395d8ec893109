#include "exporters/folded/folded.h"

#include <gtest/gtest.h>

#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "tests/userspace/profile/random_profile.h"

namespace wideprof {
namespace {

std::string LineOf(const Profile& profile, const Sample& sample) {
  std::string line = profile.threads[sample.thread].process_name;
  if (sample.end == StackEnd::kTruncated) line += ";[truncated]";
  if (IsBroken(sample.end)) line += ";[broken]";
  for (const FrameId id : FramesOf(profile, sample)) {
    const Frame& frame = profile.frames[id];
    if (frame.locations.empty()) {
      line += frame.binary ? ";[kernel]_[k]" : absl::StrFormat(R"(;[a\xff+0x%x])", frame.offset);
    }
    for (auto at = frame.locations.rbegin(); at != frame.locations.rend(); ++at) {
      line += ";" + at->function.str() + (frame.binary ? "_[k]" : "");
    }
  }
  return line;
}

TEST(Folded, HasOneLineForEachDistinctStack) {
  const Profile profile = RandomProfile(3, 10'000);
  std::map<std::string, uint64_t> sums;
  for (const Sample& sample : profile.samples) {
    sums[LineOf(profile, sample)] += sample.event == 0 ? 1 : sample.weight;
  }
  std::vector<std::string> expected;
  expected.reserve(sums.size());
  for (const auto& [line, value] : sums) expected.push_back(absl::StrCat(line, " ", value));

  std::string text;
  ASSERT_TRUE(WriteFolded(profile, [&](absl::string_view piece) {
                absl::StrAppend(&text, piece);
                return absl::OkStatus();
              }).ok());
  std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  std::sort(lines.begin(), lines.end());
  EXPECT_EQ(lines, expected);
}

}  // namespace
}  // namespace wideprof

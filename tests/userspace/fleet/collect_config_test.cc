#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "userspace/fleet/config/config.h"

namespace wideprof::fleet {
namespace {

TEST(CollectConfig, ReadsRoundsAndCampaigns) {
  const CollectConfig config =
      ParseFleetConfig(
          "\xef\xbb\xbf[rounds]\r\nshare = 0.5\r\n[[campaign]]\nname = 'c'\nunit = 'nginx'\n"
          "match = { app = 'web' }\nstart = 2027-01-01T03:00:00+01:00\nduration = '1d'\n",
          "f")
          .value()
          .collect;
  EXPECT_EQ(config.rounds.share, 0.5);
  EXPECT_EQ(config.rounds.events.at(0).name, "cpu");
  EXPECT_EQ(config.campaigns.at(0).start_unix_ns, 1798768800 * kSecondNs);
  EXPECT_EQ(config.campaigns.at(0).duration_ns, 86'400 * kSecondNs);
  EXPECT_EQ(config.campaigns.at(0).match.at("app"), "web");
  EXPECT_TRUE(ParseFleetConfig("", "f")->collect.rounds.events.empty());
}

TEST(CollectConfig, NamesTheLineOfAMistake) {
  const std::pair<const char*, const char*> cases[] = {
      {"[rounds]\nshare = 10", "from 0.0001 to 1"},
      {"[rounds]\nduration = '2m'", "longer than a round"},
      {"[[rounds.event]]\n[[rounds.event]]", "same name"},
      {"[[campaign]]\nstart = 2027-01-01T03:00:00", "with its zone"},
      {"\n[[campaign]]\nname = 'c'", "add its start"},
      {"[collect]\npul = false", "[collect] has pull"},
      {"[credentials]\nca = 'absent.pem'", "can't read"},
      {"[receive]\nlisten = '127.0.0.1:7463'", "only with TLS"},
      {"[[forward]]\nurl = 'http://127.0.0.1/x'", "forward.url"},
  };
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(std::string(ParseFleetConfig(text, "f").status().message()),
                testing::AllOf(testing::StartsWith("f:2: "), testing::HasSubstr(words)));
  }
}

}  // namespace
}  // namespace wideprof::fleet

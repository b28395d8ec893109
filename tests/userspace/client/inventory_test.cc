#include "userspace/client/inventory.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace wideprof::client {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// A line for each host, or the failure.
std::string Read(absl::string_view text) {
  const auto hosts = ParseInventory(text);
  if (!hosts.ok()) return std::string(hosts.status().message());
  std::string lines;
  for (const InventoryHost& host : *hosts)
    absl::StrAppend(&lines, host.url, " ",
                    absl::StrJoin(host.labels, ",", absl::PairFormatter("=")), "\n");
  return lines;
}

constexpr const char* kOneFleet[] = {
    "# all\n\nweb1 zone=\"north 1\" tier=2 # the first\n  db:80\ttier=3\n",
    "HTTPS://Web1:7460/, tier=2, zone='north 1'\ndb:80;tier=3;\nweb1 tier=9",
    R"([
  {"targets": ["web1"], "labels": {"zone": "north 1", "tier": 2, "__meta_x": "y", "none": null}},
	{"labels": {"tier": "3"}, "targets": ["db:80"]}, {"targets": null}
])",
    R"(# made by a tool
---
- targets:
    - web1
  labels:
    zone: north 1
    tier: 2
- {targets: ['db:80'], labels: {tier: "3"}}
- targets:
)",
};

TEST(Inventory, ReadsEveryFormAsPeopleSaveIt) {
  for (const absl::string_view text : kOneFleet) {
    for (const char* end : {"\n", "\r\n", "\r", " \n\n"}) {
      for (const char* start : {"", "\xef\xbb\xbf", "\n"}) {
        EXPECT_EQ(Read(start + absl::StrReplaceAll(text, {{"\n", end}})),
                  "https://web1:7460 tier=2,zone=north 1\nhttps://db:80 tier=3\n")
            << text;
      }
    }
  }
  EXPECT_EQ(Read("[::2]:9\n::1\nhttps://10.0.0.1#x"),
            "https://[::2]:9 \nhttps://[::1]:7460 \nhttps://10.0.0.1:7460 \n");
}

TEST(Inventory, IsEmptyOnlyIfItSaysSo) {
  for (const char* text : {"[]", "[ ]\n", "# none\n[]", "- targets: []"}) EXPECT_EQ(Read(text), "");
  for (const char* text : {"", "# none\n", "---\n"}) EXPECT_NE(Read(text), "") << text;
}

TEST(Inventory, NamesTheBadLine) {
  for (const char* bad : {"http://a", "a b", "a:0", "a:70000", "a/b", "u@a", "a:", ":1", "[a]",
                          "https://", "a,b", "a =b", "a b=\"c", "a b=1 b=2", "a b = c"}) {
    EXPECT_THAT(Read(absl::StrCat("good\n\n", bad)), StartsWith("line 3: ")) << bad;
  }
  const std::pair<const char*, const char*> cases[] = {
      {"[\n{\"targets\": [\"a\",\n\"b c\",\n\"d\"]}]", "\"b c\" is not HOST"},
      {"[\n\n{\"target\": [\"a\"]}]", "\"target\" is unknown"},
      {"[\n\n{\"targets\": \"a\"}]", "as a list"},
      {"[\n{\"targets\": [\"a\"]},\n]", "not JSON"},
      {"[\n{\"targets\": [\"a\"], \"labels\":\n{\"a\": [1]}}]", "value as text"},
      {"[\n\n\"a\"]", "write a group"},
      {"\n\n{\"targets\": [\"a\"]}", "list of groups"},
      {"- targets:\n  - a\n  - b:0\n", "\"b:0\" is not HOST"},
      {"- targets:\n  - a\n\t- b\n", "not YAML"},
      {"- targets: &all [a]\n\n- targets: *all\n", "alias"},
  };
  for (const auto& [text, words] : cases)
    EXPECT_THAT(Read(text), AllOf(StartsWith("line 3: "), HasSubstr(words))) << text;
  EXPECT_THAT(Read(std::string(1 << 20, '[')), StartsWith("line 1: "));
}

TEST(Inventory, GivesOnlyWellFormedHostsWhateverTheDamage) {
  std::mt19937 random(6);
  for (int i = 0; i < 4000; ++i) {
    std::string text = kOneFleet[i % std::size(kOneFleet)];
    for (int n = 0; n < 2; ++n) text[random() % text.size()] = static_cast<char>(random());
    text.resize(text.size() - random() % 3);
    for (const InventoryHost& host : ParseInventory(text).value_or(std::vector<InventoryHost>()))
      EXPECT_THAT(host.url,
                  testing::MatchesRegex(R"(https://([-_.a-z0-9]+|\[[0-9a-f:.]+\]):[0-9]+)"))
          << text;
  }
}

}  // namespace
}  // namespace wideprof::client

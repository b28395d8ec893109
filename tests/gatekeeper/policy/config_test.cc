#include "gatekeeper/policy/config.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gatekeeper/policy/accounts.h"
#include "gatekeeper/policy/caller.h"
#include "tests/gatekeeper/scratch_folder.h"

namespace wideprof {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr char kToken[] = "0123456789abcdef0123456789abcdef";
constexpr char kTls[] = "[remote]\nlisten = '[::1]:7460'\ncertificate = 'a.pem'\nkey = 'a.key'\n";

class ConfigTest : public testing::Test {
 protected:
  ConfigTest() {
    folder_.Write("token", absl::StrCat("\xef\xbb\xbf", kToken, "\r\n"));
    folder_.Write("short", "secret\n");
    folder_.Write("open", kToken, 0644);
    const std::string make = absl::StrCat(
        "cd ", folder_.path(), " && for name in a b; do openssl req -x509 -newkey ed25519 -nodes ",
        "-subj /CN=test -keyout $name.key -out $name.pem 2>/dev/null; done");
    EXPECT_EQ(std::system(make.c_str()), 0);
  }

  absl::StatusOr<DaemonConfig> Parse(const std::string& text) {
    return LoadConfig(folder_.Write("d.toml", text));
  }

  ScratchFolder folder_;
};

TEST_F(ConfigTest, TheShippedFileHoldsTheDefaults) {
  DaemonConfig shipped = LoadConfig(SHIPPED_CONFIG).value();
  EXPECT_TRUE(shipped == Parse("").value());
  // These two come from the machine.
  shipped.subordinate_uids.clear();
  shipped.access.machine.gids.clear();
  EXPECT_TRUE(shipped == DaemonConfig());
}

TEST_F(ConfigTest, ReadsAFileFromWindows) {
  const std::string text = absl::StrCat("\xef\xbb\xbf", R"([access]
machine_groups = [4000, "root"]
machine_users = ["root", "77"]
[[access.grant]]
groups = [5]
of_cgroups = ["/a//b"]
[limits]
max_frequency_hz = 49
max_software_frequency_hz = 9
max_duration = "1m30s"
cpu_budget_percent = 2
[continuous]
events = ["CPU-clock", "faults"]
counters = "cgroup"
retention = "7d"
spool_limit = "1.5 MB"
[labels]
"k.8" = "v"
[metrics]
listen = "localhost:9"
)");
  const DaemonConfig config = Parse(absl::StrReplaceAll(text, {{"\n", "\r\n"}})).value();
  EXPECT_TRUE(config.access.machine == (Grantees{{0, 77}, {4000, 0}}));
  EXPECT_EQ(config.access.machine_group_name, "4000");
  EXPECT_THAT(config.access.grants.at(0).of_cgroups, ElementsAre("/a/b"));
  EXPECT_EQ(config.limits.max_counter_frequency_hz, 49);
  EXPECT_EQ(config.limits.max_software_frequency_hz, 9);
  EXPECT_EQ(config.limits.max_duration_ns, 90 * kSecondNs);
  EXPECT_EQ(config.limits.cpu_budget_percent, 2);
  EXPECT_THAT(config.continuous.events, ElementsAre("cpu", "page-faults"));
  EXPECT_TRUE(config.continuous.counts_cgroups);
  EXPECT_EQ(config.continuous.retention_ns, 604'800 * kSecondNs);
  EXPECT_EQ(config.continuous.spool_limit_bytes, 1'500'000);
  EXPECT_EQ(config.labels.at("k.8"), "v");
  EXPECT_TRUE(config.metrics_listen == (ListenAddress{"127.0.0.1", 9}));
}

TEST_F(ConfigTest, AMistakeNamesItsLineAndCure) {
  const std::string client = absl::StrCat(kTls, "[[remote.client]]\nrights = ['read']\n");
  const std::tuple<std::string, int, const char*> cases[] = {
      {"[limits]\n\nmax_duration = 5m", 3, "not TOML"},
      {"a = " + std::string(100'000, '['), 1, "not TOML"},
      {"\n[limit]", 2, "the sections are access, limits"},
      {"[limits]\nmax_hz = 1", 2, "[limits] has max_frequency_hz"},
      {"[limits]\n\"a\\nb\" = 1", 2, "unknown"},
      {"limits = 1", 1, "write [limits]"},
      {"[limits]\nmax_frequency_hz = '99'", 2, "without quotes"},
      {"[limits]\nmax_frequency_hz = 0", 2, "from 1 to 20000"},
      {"[limits]\ncpu_budget_percent = nan", 2, "from 0.001 to 100"},
      {"[limits]\nmax_duration = 'long'", 2, "write a duration"},
      {"[access]\nown_processes = 1", 2, "true or false"},
      {"[access]\nmachine_users = 'root'", 2, "write a list"},
      {"[access]\nmachine_users = [\n'root',\n'no-such']", 4, "no user \"no-such\""},
      {"[access]\nmachine_users = [-1]", 2, "no user"},
      {"[access]\nmachine_groups = ['no-such']", 2, "no group"},
      {"[access.grant]\nusers = [1]", 1, "write [[access.grant]]"},
      {"\n[[access.grant]]\nusers = [1]", 2, "Add of_users"},
      {"[[access.grant]]\nusers = [1]\nof_user = [2]", 3, "of_user is unknown"},
      {"[[access.grant]]\nusers = [1]\nof_cgroups = ['']", 3, "/proc/PID/cgroup"},
      {"[continuous]\nevents = ['cpus']", 2, "\"cpus\""},
      {"[continuous]\nevents = []", 2, "enabled = false"},
      {"[continuous]\nspool_limit = '1 kmb'", 2, "write a size"},
      {"[continuous]\ncounters = 'all'", 2, "\"cgroup\""},
      {"[metrics]\nlisten = '127.0.0.1:65536'", 2, "and a port"},
      {"[push]\nurl = 'https://localhost'", 2, "Add token_file"},
      {"[push]\nurl = 'http://localhost'", 2, "only over TLS"},
      {"[remote]\nlisten = '127.0.0.1:1'", 2, "only with TLS"},
      {"[remote]\ncertificate = 'a.key'", 2, "no certificate"},
      {"[remote]\ncertificate = 'a.pem'\nkey = 'b.key'", 3, "not the key"},
      {kTls, 2, "Add a [[remote.client]]"},
      {client, 5, "Add token_file or subject"},
      {client + "subject = 'CN=a'", 7, "Add client_ca"},
      {client + "token_file = 'short'", 7, "openssl rand"},
      {client + "token_file = 'open'", 7, "chmod 600"},
      {client + "token_file = 'none'", 7, "No such file"},
      {absl::StrCat(kTls, "[[remote.client]]\nrights = ['all']"), 6, "no right \"all\""},
      {client + "token_file = 'token'\n[[remote.client]]\nrights = ['read']\ntoken_file = 'token'",
       10, "same credentials"},
  };
  for (const auto& [text, line, cure] : cases) {
    EXPECT_THAT(std::string(Parse(text).status().message()),
                AllOf(StartsWith(absl::StrCat(folder_ / "d.toml", ":", line, ": ")),
                      HasSubstr(cure), Not(HasSubstr("\n")), Not(HasSubstr("secret"))));
  }
  EXPECT_FALSE(LoadConfig(folder_ / "missing.toml").ok());
}

TEST_F(ConfigTest, AClientMustShowAllThatItsEntryNames) {
  folder_.Write("second", std::string(32, 'x'));
  const DaemonConfig config = Parse(absl::StrCat(kTls, R"(client_ca = 'b.pem'
client = [{token_file = 'token', rights = ['read']},
          {subject = 'CN=a', rights = ['profile']},
          {name = 'both', subject = 'CN=b', token_file = 'second', rights = ['binaries']}])"))
                                  .value();
  const auto who = [&](absl::string_view token, absl::string_view subject) {
    const absl::StatusOr<Caller> caller = IdentifyClient(config, token, subject);
    return caller.ok() ? caller->account : "nobody";
  };
  EXPECT_EQ(who(kToken, ""), "client token");
  EXPECT_EQ(who("", "CN=a"), "client CN=a");
  EXPECT_EQ(who(std::string(32, 'x'), "CN=b"), "client both");
  EXPECT_EQ(who(std::string(32, 'x'), ""), "nobody");
  EXPECT_EQ(who("", "CN=b"), "nobody");
  EXPECT_EQ(who("", ""), "nobody");
  EXPECT_EQ(who(absl::string_view(kToken, 31), ""), "nobody");
  EXPECT_TRUE(IdentifyClient(config, kToken, "")->remote->rights == Rights{.read = true});
}

TEST(AccountsTest, SubordinateUidsCountAsTheirOwner) {
  const DaemonConfig config = {
      .subordinate_uids = ParseSubordinateUids("# none\n1003:100000:65536\r\nroot:x:1\nroot:9:1")};
  EXPECT_EQ(AccountOfUid(config, 100'000), "uid 1003");
  EXPECT_EQ(AccountOfUid(config, 165'535), "uid 1003");
  EXPECT_EQ(AccountOfUid(config, 165'536), "uid 165536");
  EXPECT_EQ(AccountOfUid(config, 9), "uid 0");
}

}  // namespace
}  // namespace wideprof

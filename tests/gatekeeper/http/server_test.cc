#include <gmock/gmock.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <list>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/gatekeeper/http/toy_daemon.h"

namespace wideprof::http {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr int kCurlPartialFile = 18;

std::string Get(absl::string_view target) {
  return absl::StrCat("GET ", target, " HTTP/1.1\r\nHost: x\r\n\r\n");
}

std::string ReadSome(const Fd& socket) {
  char block[4096];
  return {block,
          static_cast<size_t>(std::max<ssize_t>(0, read(socket.get(), block, sizeof block)))};
}

std::vector<pid_t> ChildrenOf(pid_t pid) {
  std::vector<pid_t> children;
  const std::string line = ReadFirstLine(absl::StrCat("/proc/", pid, "/task/", pid, "/children"));
  for (const absl::string_view word : absl::StrSplit(line, ' ', absl::SkipEmpty()))
    children.push_back(std::stoi(std::string(word)));
  return children;
}

std::string StatusOf(pid_t pid) {
  return ReadFile(absl::StrCat("/proc/", pid, "/status")).value_or("");
}

int64_t PeakKilobytes(pid_t pid) {
  const std::string status = StatusOf(pid);
  return std::stoll(status.substr(status.find("VmHWM:") + 6));
}

TEST(HttpServer, PassesOnTheRequestButNoLocalToken) {
  const ToyDaemon daemon;
  EXPECT_EQ(daemon.Curl("/a%20b?x=1&label=k%3Dv&x=%26&bare", "-X POST -H 'Authorization: Bearer t'")
                .output,
            "POST|/a b|x:1;label:k=v;x:&;bare:|||");
  EXPECT_EQ(daemon.Curl(absl::StrCat("http://127.0.0.1:", daemon.port(Door::kMetrics), "/m"), "-0")
                .output,
            "GET|/m||127.0.0.1||");
  EXPECT_THAT(daemon.Curl("/limit", "-i").output,
              AllOf(StartsWith("HTTP/1.1 429"), HasSubstr("Retry-After: 61\r\n"),
                    HasSubstr("Connection: close\r\n"), testing::EndsWith("\r\ntoo much\n")));
}

TEST(HttpServer, RefusesWhatIsNotASmallRequest) {
  const ToyDaemon daemon;
  EXPECT_THAT(daemon.Curl("/", "-i -d a=1").output,
              AllOf(HasSubstr(" 400 "), HasSubstr("no body")));
  EXPECT_THAT(ReadSome(daemon.Connect(Get("/" + std::string(100'000, 'a')))), HasSubstr(" 414 "));
  std::string many = "/?";
  for (int i = 0; i < 200; ++i) many += "a=1&";
  EXPECT_THAT(daemon.Curl(many).output, HasSubstr("too large"));
  EXPECT_THAT(daemon.Curl("/large", "-0").output, HasSubstr("needs HTTP/1.1"));
}

TEST(HttpServer, StreamsAreWholeOrVisiblyCutShort) {
  const ToyDaemon daemon;
  for (const auto& [path, status] : {std::pair("/large", 0),
                                     {"/cut", kCurlPartialFile},
                                     {"/job", 0},
                                     {"/dying_job", kCurlPartialFile}}) {
    const ShellResult result = daemon.Curl(path);
    EXPECT_EQ(result.status, status) << path;
    EXPECT_EQ(result.output.size(), 3'000'000) << path;
  }
  EXPECT_THAT(daemon.Curl("/drop", "-i").output, StartsWith("HTTP/1.1 500"));
  EXPECT_THAT(daemon.Curl("/large", "-D - -o /dev/null").output,
              HasSubstr("Odd: a\\x0d\\x0aInjected: b\r\n"));
  EXPECT_TRUE(daemon.AwaitCount("others", 0));
}

TEST(HttpServer, AConnectionIsConfinedAndItsVanishingIsNoticed) {
  const ToyDaemon daemon;
  Fd client = daemon.Connect(Get("/hold"));
  shutdown(client.get(), SHUT_WR);  // which is not to vanish
  ASSERT_THAT(ReadSome(client), StartsWith("HTTP/1.1 200"));
  const std::string status = StatusOf(ChildrenOf(ChildrenOf(daemon.pid()).at(0)).at(0));
  EXPECT_THAT(status, AllOf(HasSubstr("Seccomp:\t2"), HasSubstr("NoNewPrivs:\t1"),
                            HasSubstr("CapPrm:\t0000000000000000"), Not(HasSubstr("Uid:\t0\t"))));
  EXPECT_TRUE(daemon.AwaitCount("vanished", 0));
  client.Reset();
  EXPECT_TRUE(daemon.AwaitCount("vanished", 1));
}

TEST(HttpServer, AClientFarBehindIsCutOff) {
  const ToyDaemon daemon;
  const int64_t before = PeakKilobytes(daemon.pid());
  const Fd client = daemon.Connect(Get("/flood"));
  EXPECT_TRUE(daemon.AwaitCount("vanished", 1));
  EXPECT_LT(PeakKilobytes(daemon.pid()) - before, 10'000);
}

TEST(HttpServer, DeadlinesEndIdleAndStalledClientsButNotQuietStreams) {
  const ToyDaemon daemon(false, {.request_s = 1, .stalled_write_s = 1});
  const Fd quiet = daemon.Connect(Get("/hold"));
  const Fd clients[] = {daemon.Connect(""), daemon.Connect("GET / HT"),
                        daemon.Connect(Get("/large")), daemon.Connect(Get("/job"))};
  EXPECT_TRUE(daemon.AwaitCount("others", 5));
  EXPECT_TRUE(daemon.AwaitCount("others", 1));
  usleep(200'000);
  EXPECT_TRUE(daemon.AwaitCount("vanished", 0));
}

TEST(HttpServer, AThousandBadConnectionsLeaveAnotherAccountServed) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const ToyDaemon daemon;
  const int64_t before = PeakKilobytes(daemon.pid());
  const std::string kinds[] = {"",
                               "GET /slow HT",
                               Get("/" + std::string(70'000, 'a')),
                               "\x16\x03\x01 \r\n\r\n",
                               Get("/large"),
                               Get("/hold")};
  std::vector<Fd> clients;
  for (size_t i = 0; i < 1000; ++i) {
    clients.push_back(daemon.Connect(kinds[i % std::size(kinds)]));
    if (i % 7 == 0) clients.pop_back();
  }
  const int64_t start_ns = MonotonicNs();
  EXPECT_THAT(daemon.Curl("/other").output, StartsWith("GET|/other"));
  EXPECT_LT(MonotonicNs() - start_ns, kSecondNs);
  EXPECT_THAT(ReadSome(clients.back()), StartsWith("HTTP/1.1 429"));
  EXPECT_LE(ChildrenOf(ChildrenOf(daemon.pid()).at(0)).size(), 11);
  EXPECT_LT(PeakKilobytes(daemon.pid()) - before,
            40'000);  // /large is 3 MB for each that is let in
  clients.clear();
  EXPECT_TRUE(daemon.AwaitCount("others", 0));
}

TEST(HttpServer, SleepsWhenIdleAndWhenOutOfDescriptors) {
  const ToyDaemon daemon;
  rlimit old{};
  prlimit(daemon.pid(), RLIMIT_NOFILE, nullptr, &old);
  const rlimit none = {0, old.rlim_max};
  ASSERT_EQ(prlimit(daemon.pid(), RLIMIT_NOFILE, &none, nullptr), 0);
  const Fd client = daemon.Connect(Get("/waited"));
  usleep(250'000);
  prlimit(daemon.pid(), RLIMIT_NOFILE, &old, nullptr);
  EXPECT_THAT(ReadSome(client), StartsWith("HTTP/1.1 200"));
  usleep(100'000);
  EXPECT_LT(std::stoi(daemon.Curl("/count/turns").output), 25);
}

TEST(HttpServer, TlsClientsAreKnownByTokenOrVerifiedCertificate) {
  const ToyDaemon daemon(true);
  const auto ask = [&](const std::string& flags) {
    return daemon.Curl(daemon.remote_url(), "--cacert ca.pem " + flags);
  };
  EXPECT_EQ(ask("-H 'authorization: bearer  s3cret'").output, "GET|/||127.0.0.1|s3cret|");
  for (const char* version : {"--tlsv1.3", "--tls-max 1.2"}) {
    EXPECT_EQ(ask(absl::StrCat(version, " --cert alice.pem --key alice.key")).output,
              "GET|/||127.0.0.1||CN=alice,O=Test");
  }
  for (const char* name : {"stranger", "expired", "server_only"}) {
    EXPECT_THAT(ask(absl::StrCat("-i --cert ", name, ".pem --key ", name, ".key")).output,
                AllOf(HasSubstr(" 401 "), HasSubstr("certificate is refused")));
  }
  EXPECT_NE(ask("--tls-max 1.1 --ciphers DEFAULT@SECLEVEL=0").status, 0);
  EXPECT_NE(daemon.Curl(absl::StrCat("http://127.0.0.1:", daemon.port(Door::kRemote))).status, 0);
  EXPECT_EQ(daemon.Curl(daemon.remote_url() + "/job", "--cacert ca.pem").output.size(), 3'000'000);
  EXPECT_EQ(daemon.Curl(daemon.remote_url() + "/cut", "--cacert ca.pem").status, kCurlPartialFile);
  daemon.Curl(daemon.remote_url() + "/hold", "--cacert ca.pem -m 0.3");
  EXPECT_TRUE(daemon.AwaitCount("vanished", 1));

  EXPECT_THAT(daemon.Curl("/reload?c=renewed.pem&k=alice.key").output, HasSubstr("do not match"));
  EXPECT_EQ(ask("").status, 0);
  EXPECT_EQ(daemon.Curl("/reload?c=renewed.pem&k=renewed.key").output, "");
  EXPECT_NE(ask("").status, 0);
  EXPECT_EQ(ask("--cacert other_ca.pem").status, 0);

  std::list<Fd> idle;
  for (int i = 0; i < 50; ++i) idle.push_back(daemon.Connect("", Door::kRemote, "127.0.0.2"));
  EXPECT_EQ(ask("--cacert other_ca.pem").status, 0);
  for (int i = 3; i < 60; ++i)
    idle.push_back(daemon.Connect("", Door::kRemote, absl::StrCat("127.0.0.", i).c_str()));
  EXPECT_TRUE(daemon.AwaitCount("others", 32));
}

TEST(Listener, ReplacesOnlyAStaleSocket) {
  const auto loop = *EventLoop::Create();
  const ToyDaemon daemon;
  const auto listen = [&](const char* name) {
    return Listener::OnPath(*loop, daemon.path(name), [](Fd) {});
  };
  EXPECT_THAT(listen("socket").status().message(), HasSubstr("another daemon"));
  Shell("touch " + daemon.path("file"));
  EXPECT_THAT(listen("file").status().message(), HasSubstr("not a socket"));
  ASSERT_EQ(mknod(daemon.path("stale").c_str(), S_IFSOCK | 0600, 0), 0);
  {
    const auto listener = listen("stale");
    ASSERT_TRUE(listener.ok());
    EXPECT_EQ(std::filesystem::status(daemon.path("stale")).permissions(),
              std::filesystem::perms{0666});
  }
  EXPECT_FALSE(std::filesystem::exists(daemon.path("stale")));
  for (const char* address : {"localhost:1", "127.0.0.1", "127.0.0.1:70000"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Listener::OnAddress(*loop, address, nullptr).status()))
        << address;
  }
}

TEST(Listener, SharesAPortOnlyWithTheOneThatItReplaces) {
  const auto loop = *EventLoop::Create();
  const auto old = *Listener::OnAddress(*loop, "127.0.0.1:0", nullptr);
  const std::string address = absl::StrCat("127.0.0.1:", old->port());
  const auto renewed = Listener::OnAddress(*loop, address, nullptr, old.get());
  EXPECT_TRUE(renewed.ok());
  EXPECT_FALSE(Listener::OnAddress(*loop, address, nullptr).ok());
}

TEST(Admission, KeepsRoomForRootAndForModestAccounts) {
  Admission door({.total = 12,
                  .per_account = 4,
                  .for_root = 1,
                  .per_account_per_second = 100,
                  .total_per_second = 100});
  const auto fill = [&](const char* account, bool is_root = false) {
    int count = 0;
    while (door.Enter(account, is_root, 0).ok()) ++count;
    return count;
  };
  EXPECT_THAT((std::vector{fill("a"), fill("b"), fill("c"), fill("d"), fill("e"), fill("f"),
                           fill("", true)}),
              testing::ElementsAre(4, 2, 2, 2, 2, 0, 1));
  door.Leave("a", false);
  EXPECT_EQ(fill("a"), 0);
  EXPECT_EQ(fill("f"), 1);
}

TEST(Admission, BoundsTheRateAndItsOwnMemory) {
  Admission door(
      {.total = 10, .per_account = 4, .per_account_per_second = 10, .total_per_second = 50});
  int admitted = 0;
  for (int64_t ms = 0; ms < 10'000; ++ms) {
    if (door.Enter("a", false, ms * kMillisecondNs).ok()) {
      ++admitted;
      door.Leave("a", false);
    }
  }
  EXPECT_NEAR(admitted, 20 + 100, 1);
  for (int64_t ms = 10'000; ms < 20'000; ++ms) {
    if (door.Enter(absl::StrCat(ms), false, ms * kMillisecondNs).ok())
      door.Leave(absl::StrCat(ms), false);
    ASSERT_LE(door.remembered_accounts(), 110);
  }
}

TEST(Messages, ADamagedRequestIsRefusedOrStaysWithinItsBytes) {
  const std::string whole =
      Encode(ParsedRequest{{"GET", "/path", {{"a", "b"}, {"", "c"}}}, "token", "CN=x"});
  EXPECT_EQ(Encode(DecodeRequest(whole).value()), whole);
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string damaged = whole.substr(0, 1 + random() % (2 * whole.size()));
    damaged[random() % damaged.size()] = static_cast<char>(random());
    if (const auto request = DecodeRequest(damaged)) {
      ASSERT_EQ(Encode(*request), damaged);
    }
  }
}

}  // namespace
}  // namespace wideprof::http

#include "userspace/client/client.h"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "exporters/dump/writer.h"
#include "tests/gatekeeper/http/toy_daemon.h"
#include "userspace/client/dump_tally.h"

namespace wideprof::client {
namespace {

using http::ToyDaemon;
using testing::HasSubstr;

absl::StatusOr<std::string> Get(const Endpoint& endpoint, const char* path) {
  return Fetch(endpoint, {"GET", path}, 5 * kSecondNs);
}

TEST(Client, SendsAnyTextAndTellsHowAnAnswerEnded) {
  const ToyDaemon daemon;
  setenv("ALL_PROXY", "http://127.0.0.1:1", 1);
  const absl::Cleanup restore = [] { unsetenv("ALL_PROXY"); };
  const Endpoint local = {daemon.path("socket")};
  EXPECT_EQ(Fetch(local, {"POST", "/a?b", {{"k", "+&=% \xff\n"}}}, 5 * kSecondNs).value(),
            "POST|/a?b|k:+&=% \xff\n|||");
  EXPECT_EQ(Get(local, "/large").value().size(), 3'000'000);
  EXPECT_THAT(Get(local, "/cut").status().message(), HasSubstr("cut short"));
  const absl::Status limited = Get(local, "/limit").status();
  EXPECT_TRUE(absl::IsResourceExhausted(limited));
  EXPECT_EQ(limited.message(), "too much");
  EXPECT_THAT(Fetch(local, {"GET", "/hold"}, 200 * kMillisecondNs).status().message(),
              HasSubstr("timed out"));
  EXPECT_TRUE(daemon.AwaitCount("vanished", 1));
  EXPECT_TRUE(absl::IsFailedPrecondition(Get({daemon.path("none")}, "/").status()));
}

TEST(Client, WaitsWhileTheDaemonsQueueIsFull) {
  const ToyDaemon daemon;
  kill(daemon.pid(), SIGSTOP);
  sockaddr_un address = {AF_UNIX};
  daemon.path("socket").copy(address.sun_path, sizeof address.sun_path - 1);
  while (connect(Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)).get(),
                 reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
  }
  const std::jthread resume([&] {
    usleep(100'000);
    kill(daemon.pid(), SIGCONT);
  });
  EXPECT_EQ(Get({daemon.path("socket")}, "/x").status(), absl::OkStatus());
}

TEST(Client, ChecksTheServerAndShowsItsCredentials) {
  const ToyDaemon daemon(true);
  const auto ask = [&](const Credentials& credentials) {
    return Get({.url = daemon.remote_url(), .credentials = credentials}, "/x");
  };
  const std::string ca = daemon.path("ca.pem");
  EXPECT_EQ(ask({.ca = ca, .token = "t"}).value(), "GET|/x||127.0.0.1|t|");
  EXPECT_THAT(ask({ca, daemon.path("alice.pem"), daemon.path("alice.key")}).value(),
              HasSubstr("CN=alice"));
  EXPECT_TRUE(absl::IsPermissionDenied(
      ask({ca, daemon.path("expired.pem"), daemon.path("expired.key")}).status()));
  EXPECT_THAT(ask({daemon.path("other_ca.pem")}).status().message(), HasSubstr("--ca"));
  const std::string plain = absl::StrCat("http://127.0.0.1:", daemon.port(http::Door::kMetrics));
  EXPECT_FALSE(Get({.url = plain}, "/x").ok());
}

TEST(Client, DistrustsAnotherUsersSocketUnlessItIsNamed) {
  if (geteuid() != 0) GTEST_SKIP() << "listening as another user needs root";
  const std::string path = absl::StrCat(testing::TempDir(), "other-user-", getpid());
  const absl::Cleanup remove = [&] { unlink(path.c_str()); };
  const Fd other(socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address = {AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(bind(other.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  ASSERT_EQ(seteuid(61000), 0);
  listen(other.get(), 4);
  ASSERT_EQ(seteuid(0), 0);
  EXPECT_THAT(Get({path}, "/").status().message(), HasSubstr("uid 61000"));
  EXPECT_EQ(ReadAll(Fd(accept(other.get(), nullptr, nullptr)).get(), 1000).value(), "");
  EXPECT_FALSE(Fetch({path, true}, {"GET", "/"}, 50 * kMillisecondNs).ok());
  EXPECT_THAT(ReadAll(Fd(accept(other.get(), nullptr, nullptr)).get(), 1000).value(),
              HasSubstr("GET /"));
}

TEST(DumpTally, CountsADumpInPiecesOfAnySize) {
  DumpWriter writer({.target = "all", .events = {{"cpu"}}});
  const ThreadId thread = writer.AddThread({});
  std::string bytes;
  for (int i = 1; i <= 90'000; ++i) {
    writer.AddSample({.time_us = i,
                      .thread = thread,
                      .end = i % 3 == 0 ? StackEnd::kTruncated : StackEnd::kComplete},
                     {});
    if (i % 40'000 == 0) bytes += writer.TakeChunk({});
  }
  bytes += writer.TakeLastChunk({.duration_ns = 7});
  for (const size_t piece : {size_t{1}, size_t{37}, bytes.size()}) {
    DumpTally dump;
    for (size_t at = 0; at < bytes.size(); at += piece) {
      ASSERT_FALSE(dump.tally().is_whole);
      ASSERT_TRUE(dump.Add(bytes.substr(at, piece)).ok());
    }
    const Tally& tally = dump.tally();
    EXPECT_EQ(tally.header->target, "all");
    EXPECT_EQ(tally.samples, 90'000);
    EXPECT_EQ(tally.complete_samples, 60'000);
    EXPECT_EQ(tally.totals.duration_ns, 7);
    EXPECT_TRUE(tally.is_whole);
  }
  EXPECT_FALSE(DumpTally().Add("<html>").ok());
}

}  // namespace
}  // namespace wideprof::client

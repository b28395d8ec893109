#include "userspace/push/pusher.h"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <thread>

#include "tests/userspace/profile/random_profile.h"

namespace wideprof::push {
namespace {

// On loopback. The kernel takes its connections, and nobody reads them until it recovers.
class DeafReceiver {
 public:
  DeafReceiver() : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    auto* const any = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    EXPECT_EQ(bind(socket_.get(), any, size), 0);
    EXPECT_EQ(listen(socket_.get(), 128), 0);
    getsockname(socket_.get(), any, &size);
  }
  ~DeafReceiver() { shutdown(socket_.get(), SHUT_RDWR); }

  std::string url() const { return absl::StrCat("http://127.0.0.1:", ntohs(address_.sin_port)); }

  void Recover() {
    server_ = std::jthread([this] {
      for (Fd client; (client = Fd(accept(socket_.get(), nullptr, nullptr))).valid();) {
        constexpr absl::string_view kAnswer =
            "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
        char block[4096];
        if (recv(client.get(), block, sizeof block, 0) <= 0) continue;
        send(client.get(), kAnswer.data(), kAnswer.size(), MSG_NOSIGNAL);
        while (recv(client.get(), block, sizeof block, 0) > 0) {
        }
      }
    });
  }

 private:
  Fd socket_;
  sockaddr_in address_ = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  std::jthread server_;
};

TEST(Pusher, StaysBoundedWhileTheReceiverNeverReadsAndThenCatchesUp) {
  DeafReceiver receiver;
  const auto loop = EventLoop::Create().value();
  constexpr size_t kMaxBytes = 200'000;
  const auto pusher = Pusher::Create(*loop, ParseReceiver(receiver.url(), Protocol::kOtlp).value(),
                                     {.max_queue_bytes = kMaxBytes,
                                      .request_limit_ns = 100 * kMillisecondNs,
                                      .first_wait_ns = kMillisecondNs,
                                      .longest_wait_ns = 10 * kMillisecondNs})
                          .value();
  const PushCounts& counts = pusher->counts();
  const Profile profile = RandomProfile(1, 500);
  uint64_t added = 0;
  for (; added < 50'000 || counts.retries < 2; added += profile.samples.size()) {
    pusher->Add(profile);
    ASSERT_LE(pusher->queued_bytes(), kMaxBytes);
    loop->RunOnce(MonotonicNs() + kMillisecondNs);
  }
  const uint64_t dropped = counts.samples_dropped;
  EXPECT_EQ(counts.samples_sent, 0);
  EXPECT_GT(dropped, 40'000);
  EXPECT_EQ(dropped, 500 * counts.profiles_dropped);

  receiver.Recover();
  while (!pusher->idle()) loop->RunOnce(INT64_MAX);
  EXPECT_EQ(counts.samples_dropped, dropped);
  EXPECT_EQ(counts.samples_sent, added - dropped);
  EXPECT_EQ(pusher->queued_bytes(), 0);
}

// Nothing is sent: only the text of the URL is judged.
TEST(PushReceiver, KnowsWhenCredentialsWouldBeExposed) {
  const auto exposes = [](const char* url, const char* header) {
    Receiver receiver = ParseReceiver(url, Protocol::kOtlp).value();
    receiver.headers = {{header, "x"}};
    return ExposesCredentials(receiver);
  };
  EXPECT_TRUE(exposes("http://collector.invalid:4318", "Authorization"));
  EXPECT_TRUE(exposes("http://127.0.0.1.invalid", "api-key"));
  EXPECT_FALSE(exposes("http://collector.invalid:4318", "X-Scope-OrgID"));
  EXPECT_FALSE(exposes("https://collector.invalid", "Authorization"));
  EXPECT_FALSE(exposes("http://[::1]:4318/", "Authorization"));
}

}  // namespace
}  // namespace wideprof::push

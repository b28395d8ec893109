#include "userspace/fleet/listener/listener.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>

#include "userspace/client/client.h"

namespace wideprof::fleet {
namespace {

std::unique_ptr<Listener> StartEcho(int64_t patience_ns) {
  return Listener::Start(
             {.address = {"127.0.0.1", 0}, .max_body_bytes = 100'000, .patience_ns = patience_ns},
             [](const HttpRequest& request) {
               return HttpResponse(
                   {.body = absl::StrCat(request.method, " ", request.path, " ",
                                         request.Parameter("a b"), " ", request.Header("x-mine"),
                                         " ", request.bearer_token, " ", request.body.size())});
             })
      .value();
}

TEST(FleetListener, HandsOverAllThatTheClientSent) {
  const auto listener = StartEcho(30 * kSecondNs);
  client::WebRequest request = {"PUT",
                                listener->url() + "/a%20path?x=1",
                                {{"a b", "c&d"}},
                                {{"X-Mine", "yes"}},
                                std::string(100'000, '\0'),
                                {.token = "secret"}};
  EXPECT_EQ(client::Fetch(request, 30 * kSecondNs).value(), "PUT /a path c&d yes secret 100000");
  request.body += "!";
  EXPECT_EQ(client::HttpStatusOf(client::Fetch(request, 30 * kSecondNs).status()), 413);
  request.headers = {{"X-Mine", "yes\r\nX-Other: no"}};
  EXPECT_TRUE(absl::IsInvalidArgument(client::Fetch(request, 30 * kSecondNs).status()));
}

TEST(FleetListener, CutsOffAClientThatDripsItsRequest) {
  const auto listener = StartEcho(200 * kMillisecondNs);
  const Fd client(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address = {AF_INET, htons(listener->port()), {htonl(INADDR_LOOPBACK)}};
  ASSERT_EQ(connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  int drips = 0;
  for (pollfd end = {client.get(), POLLIN}; drips < 400 && poll(&end, 1, 50) == 0; ++drips)
    send(client.get(), "G", 1, MSG_NOSIGNAL);
  EXPECT_LT(drips, 400);
}

}  // namespace
}  // namespace wideprof::fleet

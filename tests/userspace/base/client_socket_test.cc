#include "userspace/base/client_socket.h"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "userspace/base/clock.h"

namespace wideprof {
namespace {

// A connection to `listener` with bytes that nobody will read, whose close waits 20 s for that.
Fd LingeringSocket(const Fd& listener) {
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  Fd client(socket(AF_INET, SOCK_STREAM, 0));
  EXPECT_TRUE(bind(listener.get(), generic, size) == 0 && listen(listener.get(), 1) == 0 &&
              getsockname(listener.get(), generic, &size) == 0 &&
              connect(client.get(), generic, size) == 0);
  const std::string bytes(1 << 20, 'x');
  while (send(client.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) > 0) {
  }
  const linger wait = {1, 20};
  setsockopt(client.get(), SOL_SOCKET, SO_LINGER, &wait, sizeof wait);
  return client;
}

void SendDescriptor(const Fd& through, const Fd& sent) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  char byte = 0;
  iovec payload = {&byte, 1};
  const msghdr message = {.msg_iov = &payload,
                          .msg_iovlen = 1,
                          .msg_control = control,
                          .msg_controllen = sizeof control};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int fd = sent.get();
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  ASSERT_EQ(sendmsg(through.get(), &message, 0), 1);
}

TEST(CloseWithoutWaiting, IsNotHeldUpByADescriptorInTheQueue) {
  const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
  auto [ours, theirs] = SocketPair(SOCK_STREAM).value();
  SendDescriptor(theirs, LingeringSocket(listener));
  const int64_t start_ns = MonotonicNs();
  CloseWithoutWaiting(std::move(ours));
  EXPECT_LT(MonotonicNs() - start_ns, 5 * kSecondNs);
}

}  // namespace
}  // namespace wideprof

#include "gatekeeper/http/listener.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "userspace/base/clock.h"

namespace wideprof::http {
namespace {

constexpr int kSocketType = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int kAcceptsPerTurn = 16;  // then the rest of the loop has its turn
constexpr int64_t kPauseNs = 100 * kMillisecondNs;
#ifndef SO_PASSRIGHTS
constexpr int SO_PASSRIGHTS = 83;  // since Linux 6.16
#endif

// Accepted sockets inherit these.
void SetOption(const Fd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

absl::Status RemoveStaleSocket(const sockaddr_un& address) {
  struct stat status{};
  if (lstat(address.sun_path, &status) != 0) return absl::OkStatus();
  if (!S_ISSOCK(status.st_mode))
    return absl::AlreadyExistsError("it is there already, and is not a socket");
  const Fd probe(socket(AF_UNIX, kSocketType, 0));
  if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno == EAGAIN) {
    return absl::AlreadyExistsError("another daemon is listening there");
  }
  if (errno == ECONNREFUSED) unlink(address.sun_path);
  return absl::OkStatus();
}

std::string FormatAddress(int family, const void* address) {
  char text[INET6_ADDRSTRLEN] = {};
  inet_ntop(family, address, text, sizeof text);
  return text;
}

union InternetAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

}  // namespace

absl::StatusOr<Fd> ListenOn(const std::string& address, const Fd* replaced) {
  const std::string failure = absl::StrCat("can't listen on ", address);
  const size_t colon = address.rfind(':');
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const std::string port = colon == std::string::npos ? "" : address.substr(colon + 1);
  const addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV | AI_PASSIVE,
                          .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (uint32_t number = 0;
      !absl::SimpleAtoi(port, &number) || number > UINT16_MAX ||
      getaddrinfo(host.empty() ? nullptr : host.c_str(), port.c_str(), &hints, &found) != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(failure, ": it is not an address and port such as 0.0.0.0:7460 or [::]:7460"));
  }
  const absl::Cleanup release = [found] { freeaddrinfo(found); };

  Fd fd(socket(found->ai_family, kSocketType, 0));
  if (!fd.valid()) return ErrnoError(failure);
  SetOption(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  // A host that goes without a word is noticed within half a minute.
  SetOption(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(fd, IPPROTO_TCP, TCP_KEEPIDLE, 10);
  SetOption(fd, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  SetOption(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 30'000);
  const auto share_port = [&](int is_shared) {
    if (replaced == nullptr) return;
    SetOption(fd, SOL_SOCKET, SO_REUSEPORT, is_shared);
    SetOption(*replaced, SOL_SOCKET, SO_REUSEPORT, is_shared);
  };
  share_port(1);
  absl::Cleanup stop_sharing = [&] { share_port(0); };
  if (bind(fd.get(), found->ai_addr, found->ai_addrlen) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    return ErrnoError(failure);
  }
  std::move(stop_sharing).Invoke();
  return fd;
}

int PortOf(int socket) {
  InternetAddress address{};
  socklen_t size = sizeof address;
  getsockname(socket, &address.any, &size);
  return ntohs(address.any.sa_family == AF_INET6 ? address.v6.sin6_port : address.v4.sin_port);
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::OnPath(EventLoop& loop, const std::string& path,
                                                           OnAccept on_accept) {
  const std::string failure = absl::StrCat("can't listen on ", path);
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return ErrnoError(failure, ENAMETOOLONG);
  path.copy(address.sun_path, path.size());
  RETURN_IF_ERROR(WithContext(RemoveStaleSocket(address), failure));

  std::unique_ptr<Listener> listener(new Listener(loop, std::move(on_accept)));
  const Fd& fd = listener->socket_ = Fd(socket(AF_UNIX, kSocketType, 0));
  // Closing a socket closes the descriptors in its queue, and a client could send one that blocks.
  SetOption(fd, SOL_SOCKET, SO_PASSRIGHTS, 0);
  // The mode comes from the mask, since chmod would follow a link that was put there meanwhile.
  const mode_t mask = umask(0111);
  const int bound = bind(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address);
  umask(mask);
  if (bound != 0) return ErrnoError(failure);
  listener->path_ = path;
  if (listen(fd.get(), SOMAXCONN) != 0) return ErrnoError(failure);
  RETURN_IF_ERROR(listener->Watch());
  return listener;
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::OnAddress(EventLoop& loop,
                                                              const std::string& address,
                                                              OnAccept on_accept,
                                                              const Listener* replaced) {
  std::unique_ptr<Listener> listener(new Listener(loop, std::move(on_accept)));
  ASSIGN_OR_RETURN(listener->socket_,
                   ListenOn(address, replaced == nullptr ? nullptr : &replaced->socket_));
  RETURN_IF_ERROR(listener->Watch());
  return listener;
}

Listener::~Listener() {
  if (!path_.empty()) unlink(path_.c_str());
}

absl::Status Listener::Watch() {
  ASSIGN_OR_RETURN(watch_, loop_.WatchReadable(socket_.get(), [this] { AcceptSome(); }));
  return absl::OkStatus();
}

void Listener::AcceptSome() {
  for (int count = 0; count < kAcceptsPerTurn; ++count) {
    Fd client(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (client.valid()) {
      on_accept_(std::move(client));
    } else if (errno != ECONNABORTED) {
      // Out of descriptors or memory, the socket stays readable, and watching it would spin.
      if (errno != EAGAIN) Pause();
      return;
    }
  }
}

void Listener::Pause() {
  watch_ = loop_.At(MonotonicNs() + kPauseNs, [this] {
    if (!Watch().ok()) Pause();
  });
}

Source SourceOf(int socket) {
  InternetAddress peer{};
  socklen_t size = sizeof peer;
  getpeername(socket, &peer.any, &size);
  if (peer.any.sa_family != AF_INET && peer.any.sa_family != AF_INET6) return {};
  in6_addr& v6 = peer.v6.sin6_addr;
  if (peer.any.sa_family == AF_INET || IN6_IS_ADDR_V4MAPPED(&v6)) {
    const std::string address = FormatAddress(
        AF_INET, peer.any.sa_family == AF_INET ? &peer.v4.sin_addr.s_addr : &v6.s6_addr32[3]);
    return {address, address};
  }
  std::string address = FormatAddress(AF_INET6, &v6);
  v6.s6_addr32[2] = v6.s6_addr32[3] = 0;
  return {std::move(address), FormatAddress(AF_INET6, &v6) + "/64"};
}

}  // namespace wideprof::http

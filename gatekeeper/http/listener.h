// A listening socket on the event loop.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>

#include "userspace/base/event_loop.h"

namespace wideprof::http {

enum class Door { kLocal, kRemote, kMetrics };  // a Unix socket, TLS, and plain TCP
inline constexpr size_t kDoorCount = 3;

// A TCP socket that does not block. It may share its port with `replaced`, and with no other.
absl::StatusOr<Fd> ListenOn(const std::string& address, const Fd* replaced = nullptr);
int PortOf(int socket);

class Listener {
 public:
  using OnAccept = std::function<void(Fd socket)>;

  // The socket has mode 0666. A stale one is replaced; a live one, or another kind of file, is not.
  static absl::StatusOr<std::unique_ptr<Listener>> OnPath(EventLoop& loop, const std::string& path,
                                                          OnAccept on_accept);
  static absl::StatusOr<std::unique_ptr<Listener>> OnAddress(EventLoop& loop,
                                                             const std::string& address,
                                                             OnAccept on_accept,
                                                             const Listener* replaced = nullptr);
  ~Listener();

  int port() const { return PortOf(socket_.get()); }

 private:
  Listener(EventLoop& loop, OnAccept on_accept) : loop_(loop), on_accept_(std::move(on_accept)) {}
  absl::Status Watch();
  void AcceptSome();
  void Pause();

  EventLoop& loop_;
  const OnAccept on_accept_;
  std::string path_;  // to remove at the end
  Fd socket_;
  EventLoop::Watch watch_;
};

// Where a TCP client is. Both are empty for a Unix socket.
struct Source {
  std::string address;
  std::string network;  // the address again or, as one IPv6 host may have them all, its /64
};
Source SourceOf(int socket);

}  // namespace wideprof::http

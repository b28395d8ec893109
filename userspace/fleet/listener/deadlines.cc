#include "userspace/fleet/listener/deadlines.h"

#include <sys/socket.h>

#include "userspace/base/clock.h"

namespace wideprof::fleet {

SocketDeadlines::SocketDeadlines()
    : thread_([this](const std::stop_token& stop) { Watch(stop); }) {}

void SocketDeadlines::Set(int socket, int64_t deadline_ns) {
  const std::scoped_lock lock(mutex_);
  if (deadlines_ns_.empty()) changed_.notify_one();
  deadlines_ns_[socket] = deadline_ns;
}

void SocketDeadlines::Clear(int socket) {
  const std::scoped_lock lock(mutex_);
  deadlines_ns_.erase(socket);
}

void SocketDeadlines::Watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !deadlines_ns_.empty(); }) &&
         !stop.stop_requested()) {
    changed_.wait_for(lock, stop, std::chrono::milliseconds(250), [] { return false; });
    const int64_t now_ns = MonotonicNs();
    for (const auto& [socket, deadline_ns] : deadlines_ns_) {
      if (deadline_ns < now_ns) shutdown(socket, SHUT_RDWR);
    }
  }
}

}  // namespace wideprof::fleet

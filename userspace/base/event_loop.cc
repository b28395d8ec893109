#include "userspace/base/event_loop.h"

#include <sys/epoll.h>

#include <algorithm>
#include <climits>

#include "userspace/base/clock.h"

namespace wideprof {

EventLoop::Watch& EventLoop::Watch::operator=(Watch&& other) noexcept {
  std::swap(loop_, other.loop_);
  std::swap(fd_, other.fd_);
  std::swap(id_, other.id_);
  return *this;
}

EventLoop::Watch::~Watch() {
  if (loop_ == nullptr) return;
  epoll_ctl(loop_->epoll_.get(), EPOLL_CTL_DEL, fd_, nullptr);
  loop_->callbacks_.erase(id_);
}

absl::StatusOr<std::unique_ptr<EventLoop>> EventLoop::Create() {
  Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll.valid()) return ErrnoError("can't make an event loop");
  return std::unique_ptr<EventLoop>(new EventLoop(std::move(epoll)));
}

absl::StatusOr<EventLoop::Watch> EventLoop::WatchReadable(int fd,
                                                          std::function<void()> on_readable) {
  epoll_event event = {.events = EPOLLIN, .data = {.u64 = ++next_id_}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    return ErrnoError("can't wait on a descriptor");
  }
  callbacks_[next_id_] = std::move(on_readable);
  Watch watch;
  watch.loop_ = this;
  watch.fd_ = fd;
  watch.id_ = next_id_;
  return watch;
}

void EventLoop::RunOnce(int64_t deadline_ns) {
  const int64_t wait_ms = (deadline_ns - MonotonicNs() - 1) / kMillisecondNs + 1;
  epoll_event events[64];
  const int ready = epoll_wait(epoll_.get(), events, std::size(events),
                               static_cast<int>(std::clamp<int64_t>(wait_ms, 0, INT_MAX)));
  for (int i = 0; i < ready; ++i) {
    const auto found = callbacks_.find(uint64_t{events[i].data.u64});
    if (found == callbacks_.end()) continue;
    const std::function<void()> callback = found->second;  // it may destroy its own watch
    callback();
  }
}

}  // namespace wideprof

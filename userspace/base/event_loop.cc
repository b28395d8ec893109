#include "userspace/base/event_loop.h"

#include <sys/epoll.h>

#include <algorithm>
#include <climits>

#include "userspace/base/clock.h"

namespace wideprof {

EventLoop::Watch& EventLoop::Watch::operator=(Watch&& other) noexcept {
  std::swap(loop_, other.loop_);
  std::swap(fd_, other.fd_);
  std::swap(time_ns_, other.time_ns_);
  std::swap(id_, other.id_);
  return *this;
}

EventLoop::Watch::~Watch() {
  if (loop_ == nullptr) return;
  if (fd_ < 0) {
    // The callback is destroyed after the map has changed, since it may own other timers.
    const auto removed = loop_->timers_.extract({time_ns_, id_});
    return;
  }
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
  return WatchFor(EPOLLIN, fd, std::move(on_readable));
}

absl::StatusOr<EventLoop::Watch> EventLoop::WatchWritable(int fd,
                                                          std::function<void()> on_writable) {
  return WatchFor(EPOLLOUT, fd, std::move(on_writable));
}

absl::StatusOr<EventLoop::Watch> EventLoop::WatchFor(uint32_t events, int fd,
                                                     std::function<void()> callback) {
  epoll_event event = {.events = events, .data = {.u64 = ++next_id_}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    return ErrnoError("can't wait on a descriptor");
  }
  callbacks_[next_id_] = std::move(callback);
  Watch watch;
  watch.loop_ = this;
  watch.fd_ = fd;
  watch.id_ = next_id_;
  return watch;
}

EventLoop::Watch EventLoop::At(int64_t time_ns, std::function<void()> on_time) {
  Watch watch;
  watch.loop_ = this;
  watch.time_ns_ = time_ns;
  watch.id_ = ++next_id_;
  timers_[{time_ns, watch.id_}] = std::move(on_time);
  return watch;
}

void EventLoop::RunTimers() {
  // Those that are set meanwhile wait for the next turn, so that none can hold the loop.
  const uint64_t last_id = next_id_;
  while (!timers_.empty() && timers_.begin()->first.first <= MonotonicNs() &&
         timers_.begin()->first.second <= last_id) {
    timers_.extract(timers_.begin()).mapped()();
  }
}

void EventLoop::RunOnce(int64_t deadline_ns) {
  if (!timers_.empty()) deadline_ns = std::min(deadline_ns, timers_.begin()->first.first);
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
  RunTimers();
}

}  // namespace wideprof

// Waits on descriptors for one thread, and calls back those that are ready.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/file.h"

namespace wideprof {

class EventLoop {
 public:
  // Calls back for as long as it lives. Destroy it before its descriptor is closed.
  class Watch {
   public:
    Watch() = default;
    Watch(Watch&& other) noexcept { *this = std::move(other); }
    Watch& operator=(Watch&& other) noexcept;
    ~Watch();

   private:
    friend class EventLoop;
    EventLoop* loop_ = nullptr;
    int fd_ = -1;
    uint64_t id_ = 0;
  };

  static absl::StatusOr<std::unique_ptr<EventLoop>> Create();

  // `on_readable` may add and destroy watches, its own too.
  absl::StatusOr<Watch> WatchReadable(int fd, std::function<void()> on_readable);

  // Sleeps until something is ready or `deadline_ns` (on MonotonicNs's clock), and calls back.
  void RunOnce(int64_t deadline_ns);

 private:
  explicit EventLoop(Fd epoll) : epoll_(std::move(epoll)) {}

  Fd epoll_;
  uint64_t next_id_ = 0;
  absl::flat_hash_map<uint64_t, std::function<void()>> callbacks_;
};

}  // namespace wideprof

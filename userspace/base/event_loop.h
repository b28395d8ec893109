// Waits on descriptors for one thread, and calls back those that are ready.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/container/btree_map.h"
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
    int fd_ = -1;  // or -1 for a timer
    int64_t time_ns_ = 0;
    uint64_t id_ = 0;
  };

  static absl::StatusOr<std::unique_ptr<EventLoop>> Create();

  // `on_readable` may add and destroy watches, its own too.
  absl::StatusOr<Watch> WatchReadable(int fd, std::function<void()> on_readable);
  // The same, for room to write. A descriptor can have only one watch at a time.
  absl::StatusOr<Watch> WatchWritable(int fd, std::function<void()> on_writable);
  // Calls back once, at `time_ns` on MonotonicNs's clock; with 0, at the end of this or the next
  // turn.
  [[nodiscard]] Watch At(int64_t time_ns, std::function<void()> on_time);

  // Sleeps until something is ready or `deadline_ns` (on MonotonicNs's clock), and calls back.
  void RunOnce(int64_t deadline_ns);

 private:
  explicit EventLoop(Fd epoll) : epoll_(std::move(epoll)) {}
  absl::StatusOr<Watch> WatchFor(uint32_t events, int fd, std::function<void()> callback);
  void RunTimers();

  Fd epoll_;
  uint64_t next_id_ = 0;
  absl::flat_hash_map<uint64_t, std::function<void()>> callbacks_;
  absl::btree_map<std::pair<int64_t, uint64_t>, std::function<void()>> timers_;  // by time and id
};

}  // namespace wideprof

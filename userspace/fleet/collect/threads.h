// How work passes between the collector's event loop and its other threads.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "userspace/base/event_loop.h"

namespace wideprof::fleet {

// Runs functions on the loop's thread, for any other.
class Mailbox {
 public:
  static absl::StatusOr<std::unique_ptr<Mailbox>> Create(EventLoop& loop);

  void Post(std::function<void()> function);
  // Waits for it. Fails, without running it, once the mailbox is closed.
  absl::Status Call(const std::function<void()>& function);
  // Drops what waits, and all that comes later.
  void Close();

 private:
  Mailbox() = default;
  std::deque<std::function<void()>> TakeAll();

  Fd bell_;
  EventLoop::Watch watch_;
  std::mutex mutex_;
  std::deque<std::function<void()>> functions_;
  bool is_closed_ = false;
};

// Runs functions that may block, in the order in which they come.
class Workers {
 public:
  // `name` is what ps and profiles show.
  Workers(int threads, const char* name);

  void Add(std::function<void()> function);
  // Waits for the functions that run, and starts no more.
  void Stop() { threads_.clear(); }

 private:
  void Work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::function<void()>> functions_;
  std::vector<std::jthread> threads_;
};

}  // namespace wideprof::fleet

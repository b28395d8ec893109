// Runs jobs (job.h) in the background of an event loop, a bounded number at a time.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <list>
#include <optional>
#include <type_traits>

#include "userspace/base/event_loop.h"
#include "userspace/base/job.h"

namespace wideprof {

class JobPool {
 public:
  struct Order {
    JobFunction function;
    std::string request;
    std::vector<int> files;
    int64_t time_limit_ns;
    std::function<void(absl::string_view)> on_reply;
    std::function<void(bool succeeded)> on_end;
    int64_t first_reply_limit_ns = 0;  // if not 0, a job that is silent for so long has failed
  };

  JobPool(EventLoop& loop, JobRunner& runner, size_t capacity)
      : loop_(loop), runner_(runner), capacity_(capacity) {}

  // Returns false, and calls nothing, if the pool is full or the job could not start.
  bool Start(Order order);
  // Ends the jobs that are past their deadline.
  void Expire(int64_t now_ns);

  bool idle() const { return running_.empty(); }
  bool full() const { return running_.size() >= capacity_; }
  // Grows whenever a job replies or ends, so that those who wait know when to look again.
  uint64_t progress() const { return progress_; }

 private:
  struct Running {
    Order order;
    Job job;
    EventLoop::Watch watch;
    int64_t silence_deadline_ns = INT64_MAX;
  };

  void Receive(std::list<Running>::iterator running);

  EventLoop& loop_;
  JobRunner& runner_;
  const size_t capacity_;
  std::list<Running> running_;
  uint64_t progress_ = 0;
};

// A job is the same program as its caller, so their messages are plain structs, each followed by
// any bytes.
template <typename Head>
std::string JobMessage(const Head& head, absl::string_view tail = "") {
  static_assert(std::is_trivially_copyable_v<Head>);
  std::string message(reinterpret_cast<const char*>(&head), sizeof head);
  message.append(tail.data(), tail.size());
  return message;
}

// Takes the struct off the front of `message`.
template <typename Head>
std::optional<Head> TakeJobMessageHead(absl::string_view& message) {
  if (message.size() < sizeof(Head)) return std::nullopt;
  Head head;
  std::memcpy(&head, message.data(), sizeof head);
  message.remove_prefix(sizeof head);
  return head;
}

}  // namespace wideprof

#include "userspace/base/job_pool.h"

#include <algorithm>

#include "userspace/base/clock.h"

namespace wideprof {

bool JobPool::Start(Order order) {
  if (full()) return false;
  absl::StatusOr<Job> job =
      runner_.Run(order.function, order.request, order.files, order.time_limit_ns);
  if (!job.ok()) return false;
  const auto running = running_.insert(running_.end(), {std::move(order), *std::move(job)});
  absl::StatusOr<EventLoop::Watch> watch =
      loop_.WatchReadable(running->job.fd(), [this, running] { Receive(running); });
  if (!watch.ok()) {
    running_.erase(running);
    return false;
  }
  running->watch = *std::move(watch);
  if (const int64_t limit_ns = running->order.first_reply_limit_ns; limit_ns != 0) {
    running->silence_deadline_ns = MonotonicNs() + limit_ns;
  }
  return true;
}

void JobPool::Receive(std::list<Running>::iterator running) {
  ++progress_;
  const Job::State state = running->job.Receive([&running](absl::string_view reply) {
    running->silence_deadline_ns = INT64_MAX;
    running->order.on_reply(reply);
  });
  if (state == Job::State::kRunning && MonotonicNs() < running->silence_deadline_ns) return;
  const std::function<void(bool)> on_end = std::move(running->order.on_end);
  running_.erase(running);
  on_end(state == Job::State::kDone);
}

void JobPool::Expire(int64_t now_ns) {
  for (auto next = running_.begin(); next != running_.end();) {
    const auto running = next++;
    if (std::min(running->job.deadline_ns(), running->silence_deadline_ns) <= now_ns)
      Receive(running);
  }
}

}  // namespace wideprof

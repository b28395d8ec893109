#include "userspace/base/job_pool.h"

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
  return true;
}

void JobPool::Receive(std::list<Running>::iterator running) {
  ++progress_;
  const Job::State state = running->job.Receive(running->order.on_reply);
  if (state == Job::State::kRunning) return;
  const std::function<void(bool)> on_end = std::move(running->order.on_end);
  running_.erase(running);
  on_end(state == Job::State::kDone);
}

void JobPool::Expire(int64_t now_ns) {
  for (auto next = running_.begin(); next != running_.end();) {
    const auto running = next++;
    if (running->job.deadline_ns() <= now_ns) Receive(running);
  }
}

}  // namespace wideprof

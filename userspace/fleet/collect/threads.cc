#include "userspace/fleet/collect/threads.h"

#include <sys/eventfd.h>

#include <future>

namespace wideprof::fleet {

absl::StatusOr<std::unique_ptr<Mailbox>> Mailbox::Create(EventLoop& loop) {
  std::unique_ptr<Mailbox> mailbox(new Mailbox);
  mailbox->bell_.Reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  ASSIGN_OR_RETURN(mailbox->watch_,
                   loop.WatchReadable(mailbox->bell_.get(), [self = mailbox.get()] {
                     eventfd_t rings = 0;
                     eventfd_read(self->bell_.get(), &rings);
                     for (const auto& function : self->TakeAll()) function();
                   }));
  return mailbox;
}

std::deque<std::function<void()>> Mailbox::TakeAll() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(functions_, {});
}

void Mailbox::Post(std::function<void()> function) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return;
  functions_.push_back(std::move(function));
  eventfd_write(bell_.get(), 1);
}

absl::Status Mailbox::Call(const std::function<void()>& function) {
  auto promise = std::make_shared<std::promise<void>>();
  const std::future<void> done = promise->get_future();
  bool has_run = false;
  // The future is ready once the promise is destroyed, whether this was run or dropped.
  Post([&function, &has_run, promise = std::move(promise)] {
    function();
    has_run = true;
  });
  done.wait();
  return has_run ? absl::OkStatus() : absl::UnavailableError("the collector is stopping");
}

void Mailbox::Close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  TakeAll();
}

Workers::Workers(int threads, const char* name) {
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
    pthread_setname_np(threads_.back().native_handle(), name);
  }
}

void Workers::Add(std::function<void()> function) {
  const std::scoped_lock lock(mutex_);
  functions_.push_back(std::move(function));
  added_.notify_one();
}

void Workers::Work(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    added_.wait(lock, stop, [this] { return !functions_.empty(); });
    if (stop.stop_requested()) return;
    const std::function<void()> function = std::move(functions_.front());
    functions_.pop_front();
    lock.unlock();
    function();
  }
}

}  // namespace wideprof::fleet

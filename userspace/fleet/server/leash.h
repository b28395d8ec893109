// Stops a request's work when its client goes or its time is up.
#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <thread>

#include "userspace/base/file.h"

namespace wideprof::fleet {

class Leash {
 public:
  // `socket` must stay open for as long as this lives.
  Leash(int socket, int64_t time_limit_ns);
  ~Leash();

  std::stop_token token() const { return stop_.get_token(); }
  bool ran_out_of_time() const { return ran_out_of_time_; }

 private:
  const Fd done_;
  std::stop_source stop_;
  std::atomic<bool> ran_out_of_time_ = false;
  std::thread watcher_;
};

}  // namespace wideprof::fleet

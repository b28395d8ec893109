// Cuts off clients that send their request a byte at a time. The HTTP library itself notices only
// those that send nothing.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "absl/container/flat_hash_map.h"

namespace wideprof::fleet {

class SocketDeadlines {
 public:
  SocketDeadlines();

  // The socket is shut down within a quarter of a second of then, on MonotonicNs's clock.
  void Set(int socket, int64_t deadline_ns);
  // Call it before the socket is closed.
  void Clear(int socket);

 private:
  void Watch(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  absl::flat_hash_map<int, int64_t> deadlines_ns_;
  std::jthread thread_;
};

}  // namespace wideprof::fleet

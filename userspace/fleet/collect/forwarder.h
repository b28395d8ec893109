// Sends each new dump on to Pyroscope or OTLP receivers, with its names, labels and weight, from a
// thread of its own. The store is the record: what a receiver is away too long for is dropped.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "gatekeeper/api/metrics_text.h"
#include "userspace/fleet/collect/intake.h"
#include "userspace/push/pusher.h"

namespace wideprof::fleet {

class Forwarder {
 public:
  struct Parts {
    const CollectConfig& config;
    const Intake& intake;
    JobRunner& runner;
    std::function<void(absl::string_view)> log;
    bool is_once;
  };

  static absl::StatusOr<std::unique_ptr<Forwarder>> Start(Parts parts);

  // These are for any thread. A dump waits a while for the binaries that the store lacks.
  void Add(const Delivery& delivery, const Inspection& inspection);
  void AddMetrics(MetricsText& text);
  // Waits until all is sent or dropped, and fails if any was dropped.
  absl::Status Finish(const std::stop_token& stop);

 private:
  struct Waiting {
    std::string id;
    std::vector<std::string> missing_binaries;
    int64_t latest_ns = 0;
  };

  explicit Forwarder(Parts parts) : parts_(std::move(parts)) {}
  void Run(const std::stop_token& stop);
  std::optional<std::string> TakeReady();
  absl::StatusOr<Profile> Prepare(const std::string& id) const;

  const Parts parts_;
  // The thread's own.
  std::unique_ptr<EventLoop> loop_;
  std::vector<std::unique_ptr<push::Pusher>> pushers_;

  std::mutex mutex_;                         // for the next five
  std::multimap<int64_t, Waiting> waiting_;  // by when to look at each again
  std::vector<push::PushCounts> counts_;
  uint64_t skipped_dumps_ = 0;
  bool is_finishing_ = false;
  bool is_idle_ = true;
  std::jthread thread_;
};

}  // namespace wideprof::fleet

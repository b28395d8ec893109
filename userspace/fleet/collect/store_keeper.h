// Ingests what has arrived and keeps the store in order, on a thread of its own, so that the
// network never waits for either.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "gatekeeper/api/metrics_text.h"
#include "userspace/fleet/ingest/store_writer.h"

namespace wideprof::fleet {

class StoreKeeper {
 public:
  // What arrives within `interval_ns` is ingested together, which makes for fewer files.
  StoreKeeper(std::unique_ptr<StoreWriter> writer, Retention retention, int64_t interval_ns,
              std::function<void(absl::string_view)> log);

  void Stop() { thread_ = {}; }
  // Stops the thread, and does on the caller's what is left to do.
  absl::Status Finish(const std::stop_token& stop);
  // For any thread.
  void AddMetrics(MetricsText& text);

 private:
  void Run(const std::stop_token& stop);
  absl::Status Work(bool keeps_up, const std::stop_token& stop);

  const std::unique_ptr<StoreWriter> writer_;
  const Retention retention_;
  const int64_t interval_ns_;
  const std::function<void(absl::string_view)> log_;

  std::mutex mutex_;  // for the counts
  uint64_t dumps_ = 0;
  uint64_t rejected_dumps_ = 0;
  uint64_t samples_ = 0;
  uint64_t failures_ = 0;
  UpkeepReport upkeep_;
  std::jthread thread_;
};

}  // namespace wideprof::fleet

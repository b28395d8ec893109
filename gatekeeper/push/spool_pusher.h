// [push]: sends the spool's windows to a collector, oldest first. The spool is the only queue, so a
// collector that is away costs no memory, and a window is dropped only when the spool drops it.
#pragma once

#include <functional>
#include <string>

#include "gatekeeper/api/metrics_text.h"
#include "gatekeeper/push/push_job.h"
#include "gatekeeper/spool/spool.h"

namespace wideprof {

class SpoolPusher {
 public:
  struct Folders {
    std::string state;
    std::string binary_cache;
  };

  SpoolPusher(EventLoop& loop, JobRunner& runner, const Spool& spool, Folders folders,
              std::function<void(absl::string_view)> log);

  void Apply(const PushConfig& config);
  // Call it whenever the loop is awake, and by next_work_ns.
  void Work();
  int64_t next_work_ns() const;

  void AddMetrics(MetricsText& text) const;

 private:
  void SkipDroppedWindows();
  void OnNews(const std::string& url, const SpoolCursor& window, absl::string_view reply);
  void OnFailure(absl::string_view cause);

  JobPool jobs_;
  const Spool& spool_;
  const std::function<void(absl::string_view)> log_;
  PushOrder order_;
  SpoolCursor cursor_;  // every window up to here was sent or dropped
  bool awaits_dump_ = false;
  uint32_t failures_in_a_row_ = 0;
  int64_t retry_ns_ = 0;  // 0 unless it waits

  uint64_t sent_ = 0;
  uint64_t dropped_ = 0;
  uint64_t failures_ = 0;
  uint64_t binaries_sent_ = 0;
  uint64_t binaries_failed_ = 0;
};

}  // namespace wideprof

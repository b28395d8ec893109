// Continuous mode's dumps, one for each window, in STATE_DIR/spool. This is the event loop's view:
// after Open it never waits for the disk, which jobs write (upkeep.h) and read (reading.h,
// history.h, binaries.h).
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "gatekeeper/spool/upkeep.h"
#include "userspace/base/job_pool.h"

namespace wideprof {

class Spool {
 public:
  // Makes the folders, and takes the lock that keeps a second daemon out. One that exists opens on
  // a full disk too.
  static absl::StatusOr<std::unique_ptr<Spool>> Open(EventLoop& loop, JobRunner& runner,
                                                     const std::string& state_dir,
                                                     SpoolLimits limits);

  // Takes a whole dump. It is listed once it is durable. If the disk is far behind, the oldest that
  // waits is lost, and shows as a gap.
  void Add(std::string dump);
  void SetLimits(SpoolLimits limits);
  // Expires windows while none are added, and gives up on a job that hangs. Call it whenever the
  // loop is awake anyway: it costs nothing unless there is work.
  void Tick();

  // Nothing waits to be written. Run the loop until then before exiting.
  bool idle() const { return jobs_.idle() && queue_.empty(); }
  const SpoolIndex& index() const { return index_; }
  // The dumps that were added and may not be in the folder yet, for history.
  std::vector<std::string> unstored_dumps() const { return {queue_.begin(), queue_.end()}; }

  // For the functions that read it in a job.
  const std::string& folder() const { return folder_; }
  // 32 hex digits that stay the same for as long as STATE_DIR does.
  const std::string& host_id() const { return host_id_; }
  // Since Open.
  const SpoolCounters& counters() const { return counters_; }
  // The latest failure, until a window is written again.
  const absl::Status& health() const { return health_; }

 private:
  Spool(EventLoop& loop, JobRunner& runner) : jobs_(loop, runner, 1) {}

  void StartUpkeep();
  void EndUpkeep(bool had_dump, bool succeeded);

  JobPool jobs_;
  Fd lock_;
  std::string folder_;
  std::string host_id_;
  SpoolLimits limits_;
  SpoolIndex index_;
  std::deque<std::string> queue_;  // a running job has the first
  std::string reply_;
  uint64_t unreported_losses_ = 0;
  int64_t next_upkeep_ms_ = 0;  // since boot
  SpoolCounters counters_;
  absl::Status health_;
};

}  // namespace wideprof

// Pulls every listed host's spool, a bounded number of hosts at a time. A cursor moves past a
// window only once the store has it.
#pragma once

#include <deque>

#include "userspace/fleet/collect/core.h"

namespace wideprof::fleet {

class Puller {
 public:
  explicit Puller(Core& core) : core_(core) {}

  // Begins with the hosts that are new in the inventory.
  void AddListedHosts();

  // Of the hosts that are due.
  size_t waiting() const { return healthy_.size() + failing_.size(); }
  size_t running() const { return running_; }

 private:
  // A host's turns, for as long as it is listed.
  struct Pull {
    HostPointer host;
    EventLoop::Watch timer;
    bool was_failing = false;
    Listing listing;
    size_t next_window = 0;
    uint32_t tries_of_window = 0;
    size_t backlog_windows = 0;  // pulled since it last had no more
  };

  void Queue(Pull& pull);
  void QueueAt(int64_t time_ns, Pull& pull);
  void StartTurns();
  void OnListing(Pull& pull, const SpoolCursor& asked_after, absl::StatusOr<Listing> listing);
  bool WasCountedByRounds(const Pull& pull, const SpoolWindow& window) const;
  void FetchNext(Pull& pull);
  void OnDump(Pull& pull, const absl::StatusOr<BodyPointer>& dump);
  void Pass(Pull& pull, bool is_missed);
  void EndTurn(Pull& pull, const absl::Status& status, bool has_more = false);

  Core& core_;
  std::map<std::string, Pull> pulls_;  // by URL
  std::deque<Pull*> healthy_;
  std::deque<Pull*> failing_;
  size_t running_ = 0;
  size_t running_failing_ = 0;
};

}  // namespace wideprof::fleet

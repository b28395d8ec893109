// Asks hosts for the profiles that the schedule orders, and stores them with their weights.
#pragma once

#include "userspace/fleet/collect/core.h"
#include "userspace/fleet/schedule/profile_schedule.h"

namespace wideprof::fleet {

class Profiler {
 public:
  Profiler(Core& core, int64_t start_unix_ns)
      : core_(core), schedule_(core.config, start_unix_ns) {}

  // Once the inventory has been read.
  void Start();
  const ProfileSchedule& schedule() const { return schedule_; }

 private:
  struct Visit {
    ProfileOrder order;
    HostPointer host;
    std::vector<std::string> spooled_events;  // which reach the store from its spool
  };
  using VisitPointer = std::shared_ptr<Visit>;

  std::vector<Candidate> Candidates() const;
  void WakeAt(int64_t unix_ns);
  void Work();
  void Begin(const VisitPointer& visit);
  void OnListing(const VisitPointer& visit, const absl::StatusOr<Listing>& listing);
  void Record(const VisitPointer& visit);
  void Keep(const VisitPointer& visit, const BodyPointer& dump);
  void Finish(Visit& visit, ProfileOutcome outcome, const absl::Status& failure = absl::OkStatus());

  Core& core_;
  ProfileSchedule schedule_;
  EventLoop::Watch timer_;
};

}  // namespace wideprof::fleet

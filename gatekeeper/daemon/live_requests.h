// The profiles and counts that clients are taking now. Each passes the same gate, in this order:
// access, limits, the tasks that it names, and only then the kernel.
#pragma once

#include <list>
#include <memory>
#include <string>

#include "gatekeeper/daemon/call.h"
#include "gatekeeper/daemon/measurement.h"
#include "gatekeeper/daemon/stored_requests.h"

namespace wideprof {

class LiveRequests {
 public:
  LiveRequests(Core& core, StoredRequests& stored) : core_(core), stored_(stored) {}

  void Handle(Call call, const api::ProfileRequest& request);
  void Handle(Call call, const api::PprofRequest& request);
  void Handle(Call call, const api::StatRequest& request);
  void Handle(Call call, const api::EndRequest& request);

  void Work();
  int64_t next_work_ns() const;

  // Ends those that the present config would not grant as they are.
  void EndRevoked();
  void EndAll();
  size_t size() const { return requests_.size(); }

 private:
  using Starter =
      std::function<absl::StatusOr<std::unique_ptr<Measurement>>(const Ticket&, Permit)>;
  struct Live {
    uint64_t id;
    Call call;
    TargetRequest target;
    Visibility visibility;
    Ticket ticket;
    std::optional<GatheredDump> gathered;      // where the bytes go, if not to the client
    std::unique_ptr<Measurement> measurement;  // null while its tasks are looked up
    int64_t end_ns = INT64_MAX;
    bool is_dropped = false;
  };
  struct Wish {
    TargetRequest target;
    bool is_command = false;
    Demand demand;
    Starter start;
    std::optional<GatheredDump> gathered;
  };

  void AdmitProfile(Call call, const api::ProfileRequest& request,
                    std::optional<GatheredDump> gathered);
  void Admit(Call call, const Wish& wish);
  absl::Status Begin(Live& live, const Wish& wish, Target target);
  void End(Live& live);
  void Finish(Live& live);

  Core& core_;
  StoredRequests& stored_;
  std::list<std::shared_ptr<Live>> requests_;
  uint64_t last_id_ = 0;
};

}  // namespace wideprof

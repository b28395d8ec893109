// What a live request streams: a profile, or counters.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gatekeeper/api/requests.h"
#include "gatekeeper/daemon/core.h"
#include "userspace/profile/visibility.h"

namespace wideprof {

class Measurement {
 public:
  virtual ~Measurement() = default;
  // Both may write.
  virtual void Work() = 0;
  virtual void End() = 0;
  virtual int64_t next_work_ns() const = 0;
  // After End: all has been written.
  virtual bool is_done() const = 0;
  virtual const char* content_type() const = 0;
  // What can't be measured here, and why.
  virtual std::vector<std::string> notices() const = 0;
};

// What was allowed, and where the bytes go.
struct Permit {
  Target target;
  Visibility visibility;
  bool is_reserved = false;
  std::function<void(absl::string_view)> write;
};

absl::StatusOr<std::unique_ptr<Measurement>> StartProfile(Core& core,
                                                          const api::ProfileRequest& request,
                                                          std::vector<SampledEvent> events,
                                                          Permit permit);

absl::StatusOr<std::unique_ptr<Measurement>> StartStat(Core& core, const api::StatRequest& request,
                                                       Permit permit);

}  // namespace wideprof

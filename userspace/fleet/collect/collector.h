// Fills a store from a fleet, on threads of its own. docs/fleet.md says how.
//
//   ASSIGN_OR_RETURN(auto runner, JobRunner::Start());  // before any thread or secret
//   ASSIGN_OR_RETURN(auto collector, Collector::Start({store, config, PrintNotice}, *runner));
//   ...
//   RETURN_IF_ERROR(collector->Stop());
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "userspace/base/job.h"
#include "userspace/fleet/config/config.h"

namespace wideprof::fleet {

struct CollectorOptions {
  std::string store;
  FleetConfig config;
  // Takes one line. Called on any of its threads.
  std::function<void(absl::string_view)> log;
  // Pulls what the spools hold now, takes one round, ingests all that, and is then finished.
  bool is_once = false;
};

class Collector {
 public:
  // Fails if the store has a collector already, or the inventory's file is wrong. Its threads
  // inherit the caller's signal mask. `runner` must outlive it.
  static absl::StatusOr<std::unique_ptr<Collector>> Start(CollectorOptions options,
                                                          JobRunner& runner);
  // Stops it, if that has not been done.
  virtual ~Collector() = default;

  // Readable once it has finished by itself.
  virtual int finished_fd() const = 0;
  // Abandons what is under way, which loses nothing that a spool holds. With `is_once`, it fails if
  // any host did.
  virtual absl::Status Stop() = 0;
  // In Prometheus's text format. For any thread.
  virtual absl::StatusOr<std::string> Metrics() = 0;
};

}  // namespace wideprof::fleet

// wideprofd's privileged core: one thread that identifies callers, routes their requests, and
// turns the loop. docs/security.md says what runs where.
#pragma once

#include <memory>
#include <string>

#include "gatekeeper/daemon/continuous.h"
#include "gatekeeper/daemon/live_requests.h"
#include "gatekeeper/daemon/stored_requests.h"
#include "gatekeeper/daemon/vitals.h"

namespace wideprof {

struct DaemonPaths {
  std::string config;  // empty for the default, which need not exist
  std::string socket = api::kDefaultSocket;
  std::string state_dir = "/var/lib/wideprof";
};

class Daemon {
 public:
  // Serves until SIGTERM or SIGINT. `runner` was started before any secret was read.
  static absl::Status Run(const DaemonPaths& paths, JobRunner& runner);

 private:
  Daemon(DaemonPaths paths, Core& core);

  absl::Status Serve();
  absl::Status Apply(DaemonConfig config, bool is_first);
  void Reload();
  void OnSignal(int number);
  void Turn(int64_t deadline_ns);
  void Stop();

  absl::StatusOr<http::Peer> Identify(int socket, http::Door door) const;
  void Route(const http::Request& request, http::Exchange exchange);

  const DaemonPaths paths_;
  Core& core_;
  Vitals vitals_;
  Continuous continuous_;
  http::Server server_;
  StoredRequests stored_;
  LiveRequests live_;
  std::optional<absl::Status> exit_status_;
};

}  // namespace wideprof

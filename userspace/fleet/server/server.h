// A store's web pages, their JSON API, and its symbols over the debuginfod protocol.
//
//   ASSIGN_OR_RETURN(auto runner, JobRunner::Start());  // before any thread or secret
//   ASSIGN_OR_RETURN(auto server, StartServer(store, config.serve, *runner));
//   PrintNotice(server->url());
#pragma once

#include <memory>
#include <string>

#include "userspace/base/job.h"
#include "userspace/fleet/config/serve_config.h"
#include "userspace/fleet/listener/listener.h"

namespace wideprof::fleet {

// `runner` must outlive it. Destroying it cancels the queries that run.
absl::StatusOr<std::unique_ptr<Listener>> StartServer(const std::string& store,
                                                      const ServeConfig& config, JobRunner& runner);

}  // namespace wideprof::fleet

// What the daemon's parts share. All of it belongs to the one thread of the event loop.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "gatekeeper/policy/config.h"
#include "gatekeeper/policy/limits.h"
#include "gatekeeper/push/spool_pusher.h"
#include "gatekeeper/spool/spool.h"
#include "userspace/base/job_pool.h"
#include "userspace/counters/host_counters.h"
#include "userspace/sampler/sampler.h"

namespace wideprof {

// Since the start. The keys are few, and none is chosen by a client.
struct RequestCounts {
  std::map<int, uint64_t> by_status;
  std::map<std::string, uint64_t> refusals_by_limit;
};

struct Core {
  EventLoop& loop;
  JobRunner& runner;
  DaemonConfig config;
  std::string binary_cache_folder;
  std::unique_ptr<Sampler> sampler;
  std::unique_ptr<Spool> spool;
  std::optional<SpoolPusher> pusher;
  std::optional<HostCounters> host_counters;
  Ledger ledger;
  RequestCounts requests;
  // The ledger bounds how many run for all but root.
  JobPool request_jobs{loop, runner, 32};
};

}  // namespace wideprof

// A measurement that a daemon makes for us, from the request to the end of its answer.
#pragma once

#include <functional>

#include "gatekeeper/api/requests.h"
#include "userspace/cli/measured_run.h"
#include "userspace/client/endpoint.h"

namespace wideprof {

// A failure of any of them abandons the request, and is returned.
struct StreamSink {
  std::function<absl::Status(const api::Grant&)> on_grant;  // measuring has begun
  std::function<absl::Status(absl::string_view)> on_bytes;
  // After each turn of the loop, once granted. Returns the time by which it wants the next.
  std::function<absl::StatusOr<int64_t>()> on_turn;
};

enum class StreamEnd {
  kAsAsked,
  kTimeIsUp,  // that of the grant
  kEarly,     // the daemon is stopping, or our access has changed
};

inline constexpr char kEndedEarly[] =
    "the daemon ended it early: it is stopping, or your access has changed";

// Once `run` is over, it asks the daemon to end the stream, so that it ends whole.
absl::StatusOr<StreamEnd> StreamFromDaemon(const client::Endpoint& daemon,
                                           const api::Request& request, MeasuredRun& run,
                                           const StreamSink& sink);

// The same for a request that has run's duration. It starts COMMAND after on_grant, and says so if
// the daemon ends the stream sooner than was asked.
absl::Status MeasureThroughDaemon(const client::Endpoint& daemon, const api::Request& request,
                                  MeasuredRun& run, StreamSink sink);

// "pid 42 and descendants", or "... on https://HOST:PORT".
std::string DescribeGrantedTarget(const api::Grant& grant, const client::Endpoint& daemon);

}  // namespace wideprof

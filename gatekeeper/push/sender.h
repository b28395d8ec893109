// One request to the collector, made by a child process with no privileges. Only that child
// resolves names and speaks TLS and HTTP.
#pragma once

#include <string>

#include "gatekeeper/spool/reading.h"
#include "userspace/client/client.h"

namespace wideprof {

struct SenderAnswer {
  bool succeeded = false;
  int refusal_status = 0;  // HTTP's, if the collector refused
  std::string text;        // the body or the failure, as untrusted as the network
};

// Sends what `produce` gives as the body, a piece at a time. It forks and waits: call it in a job.
SenderAnswer SendUnprivileged(client::WebRequest request, int64_t time_limit_ns,
                              absl::FunctionRef<absl::Status(ByteSink)> produce);

}  // namespace wideprof

// One request, with who made it. Whatever answers it writes its line in the audit log.
#pragma once

#include <string>

#include "gatekeeper/daemon/core.h"
#include "gatekeeper/http/server.h"

namespace wideprof {

// Prints "wideprofd: <text>" on stderr, as one line whatever the text holds.
void Log(absl::string_view text);

class Call {
 public:
  // `who` is for the log, also where `caller` could not be identified.
  Call(Core& core, const http::Request& request, Caller caller, const std::string& who,
       http::Exchange exchange);

  const Caller& caller() const { return caller_; }
  http::Exchange& exchange() { return exchange_; }

  void Respond(const api::Response& response);
  void Fail(const absl::Status& failure);
  // For a request that is answered through exchange(). Again with the same status, it does nothing.
  void Audit(int status, absl::string_view outcome);

 private:
  Core& core_;
  Caller caller_;
  std::string description_;  // empty for the metrics door, which tells nothing of anyone
  int audited_status_ = 0;
  http::Exchange exchange_;
};

}  // namespace wideprof

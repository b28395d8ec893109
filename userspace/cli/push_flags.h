// export --push: its flags, and the sending.
#pragma once

#include <string>
#include <vector>

#include "userspace/cli/daemon_flags.h"
#include "userspace/profile/profile.h"
#include "userspace/push/receiver.h"

namespace wideprof {

class PushFlags {
 public:
  void AppendTo(std::vector<Flag>& flags);

  // Whether any of them is.
  bool is_given() const { return !url_.empty() || !headers_file_.empty() || !credentials_.empty(); }
  // `format` is the value of -f, if there is one.
  absl::StatusOr<push::Receiver> ParseReceiver(absl::string_view format) const;
  absl::StatusOr<int64_t> ParseTimeoutNs() const;

 private:
  std::string url_;
  std::string headers_file_;
  std::string timeout_ = "1m";
  bool allows_plain_http_ = false;
  CredentialFlags credentials_;
};

// Says on stderr what was sent, and returns the exit status. Gives up when one request has failed
// for `timeout_ns`.
absl::StatusOr<int> PushAndReport(push::Receiver receiver, int64_t timeout_ns, Profile profile);

}  // namespace wideprof

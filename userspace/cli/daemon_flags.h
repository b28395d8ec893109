// The flags that choose a daemon, shared by the commands that can ask one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/cli/command.h"
#include "userspace/client/endpoint.h"

namespace wideprof {

// What a server is shown, and whom we trust.
class CredentialFlags {
 public:
  // `server` is for the help, such as "that daemon".
  void AppendTo(std::vector<Flag>& flags, absl::string_view server);

  absl::StatusOr<client::Credentials> Parse() const;
  bool empty() const {
    return ca_.empty() && certificate_.empty() && key_.empty() && token_file_.empty();
  }

 private:
  std::string ca_, certificate_, key_, token_file_;
};

class DaemonFlags {
 public:
  void AppendTo(std::vector<Flag>& flags);

  // The daemon to ask; nothing if none is named and we can measure by ourselves.
  absl::StatusOr<std::optional<client::Endpoint>> Choose() const;
  // For what only a daemon has.
  absl::StatusOr<client::Endpoint> ParseEndpoint() const;
  absl::StatusOr<client::Credentials> ParseCredentials() const { return credentials_.Parse(); }
  bool has_host_or_socket() const { return !host_.empty() || !socket_.empty(); }

 private:
  std::string socket_, host_;
  CredentialFlags credentials_;
};

// Adds the cures to a failure that says that no daemon is there. Without root that is a denial.
absl::Status WithCuresIfAbsent(const absl::Status& failure);

}  // namespace wideprof

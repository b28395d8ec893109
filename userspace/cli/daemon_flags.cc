#include "userspace/cli/daemon_flags.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "gatekeeper/api/protocol.h"
#include "userspace/sampler/host.h"

namespace wideprof {

void DaemonFlags::AppendTo(std::vector<Flag>& flags) {
  flags.insert(
      flags.end(),
      {
          {"--socket", "PATH",
           absl::StrCat(
               "Ask the daemon there, even as root (default: $WIDEPROF_SOCKET; without root, ",
               api::kDefaultSocket, ")"),
           &socket_},
          {"--host", "URL", "Ask another machine's daemon: HOST, HOST:PORT or https://HOST:PORT",
           &host_},
      });
  credentials_.AppendTo(flags, "that daemon");
}

void CredentialFlags::AppendTo(std::vector<Flag>& flags, absl::string_view server) {
  flags.insert(
      flags.end(),
      {
          {"--ca", "FILE", absl::StrCat("The authority that signed ", server, "'s certificate"),
           &ca_},
          {"--cert", "FILE", "Our certificate for it", &certificate_},
          {"--key", "FILE", "The key of our certificate", &key_},
          {"--token-file", "FILE", "Our token for it, in place of a certificate", &token_file_},
      });
}

absl::StatusOr<client::Credentials> CredentialFlags::Parse() const {
  if (certificate_.empty() && !key_.empty())
    return absl::InvalidArgumentError("--key needs --cert");
  for (const std::string& path : {ca_, certificate_, key_}) {
    if (!path.empty() && access(path.c_str(), R_OK) != 0)
      return ErrnoError(absl::StrCat("can't read ", path));
  }
  client::Credentials credentials = {ca_, certificate_, key_};
  if (!token_file_.empty()) {
    ASSIGN_OR_RETURN(credentials.token, client::ReadTokenFile(token_file_));
  }
  return credentials;
}

absl::StatusOr<client::Endpoint> DaemonFlags::ParseEndpoint() const {
  client::Endpoint endpoint;
  if (!host_.empty()) {
    if (!socket_.empty()) return absl::InvalidArgumentError("give only one of --host and --socket");
    const absl::StatusOr<std::string> url = client::ParseHost(host_);
    RETURN_IF_ERROR(WithContext(url.status(), "--host"));
    endpoint.url = *url;
    ASSIGN_OR_RETURN(endpoint.credentials, ParseCredentials());
    return endpoint;
  }
  if (!credentials_.empty()) {
    return absl::InvalidArgumentError("--ca, --cert, --key and --token-file go with --host");
  }
  const std::string named(socket_.empty() ? absl::NullSafeStringView(std::getenv("WIDEPROF_SOCKET"))
                                          : socket_);
  return client::Endpoint{named.empty() ? api::kDefaultSocket : named, !named.empty()};
}

absl::StatusOr<std::optional<client::Endpoint>> DaemonFlags::Choose() const {
  ASSIGN_OR_RETURN(client::Endpoint endpoint, ParseEndpoint());
  const bool is_named = !endpoint.url.empty() || endpoint.trusts_any_server;
  if (!is_named && CheckPrivileges().ok()) return std::nullopt;
  return endpoint;
}

absl::Status WithCuresIfAbsent(const absl::Status& failure) {
  if (!absl::IsFailedPrecondition(failure)) return failure;
  const absl::Status privileges = CheckPrivileges();
  if (privileges.ok())
    return absl::UnavailableError(absl::StrCat(failure.message(), ". Start wideprofd"));
  return absl::PermissionDeniedError(
      absl::StrCat(privileges.message(), ", or have root start wideprofd: ", failure.message()));
}

}  // namespace wideprof

// Where a daemon is, and what we show it.
#pragma once

#include <string>

#include "userspace/base/file.h"

namespace wideprof::client {

struct Credentials {
  // Paths of PEM files. Without `ca`, the system's authorities are trusted.
  std::string ca;
  std::string certificate;
  std::string key;
  std::string token;
  // In place of the paths, for a process that can't open them.
  std::string ca_pem;
  std::string certificate_pem;
  std::string key_pem;
};

struct Endpoint {
  // Either this machine's daemon,
  std::string socket_path;
  bool trusts_any_server = false;  // else it must run as root, or as we do
  // or another's, as ParseHost gives it.
  std::string url;
  Credentials credentials;

  const std::string& name() const { return url.empty() ? socket_path : url; }
};

// Makes "https://HOST:PORT" of a name or address, with or without the scheme and the port.
absl::StatusOr<std::string> ParseHost(absl::string_view text);

absl::StatusOr<std::string> ReadTokenFile(const std::string& path);

// Whether the process at the other end of a connected Unix socket may be believed.
absl::Status CheckLocalServer(const Endpoint& endpoint, int socket);

}  // namespace wideprof::client

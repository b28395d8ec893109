// Where profiles are pushed, and what the server is shown.
#pragma once

#include <optional>
#include <string>

#include "gatekeeper/api/protocol.h"
#include "userspace/client/endpoint.h"

namespace wideprof::push {

enum class Protocol { kOtlp, kPyroscope };

// "otlp" or "pyroscope", which is also called "pprof", in any case.
std::optional<Protocol> ParseProtocol(absl::string_view name);

struct Receiver {
  Protocol protocol = Protocol::kOtlp;
  std::string url;  // with its path
  api::Headers headers;
  client::Credentials credentials;
  // For profiles that have no label "service".
  std::string service = "wideprof";
};

// The protocol's usual path is added to a URL that does not end in it. Without `protocol`, the path
// must say which it is.
absl::StatusOr<Receiver> ParseReceiver(absl::string_view url, std::optional<Protocol> protocol);

// "Name: value" on each line, with comments after a "#" at the start. Failures do not quote it.
absl::StatusOr<api::Headers> ReadHeadersFile(const std::string& path);

// Fills in what `receiver` lacks from its protocol's standard variables; docs/exports.md lists
// them.
absl::Status AddFromEnvironment(Receiver& receiver);

// Whether a password or a token would cross a network unencrypted.
bool ExposesCredentials(const Receiver& receiver);

}  // namespace wideprof::push

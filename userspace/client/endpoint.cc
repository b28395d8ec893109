#include "userspace/client/endpoint.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "gatekeeper/api/protocol.h"

namespace wideprof::client {
namespace {

constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";

bool IsIpv6(absl::string_view text) {
  in6_addr address{};
  return !absl::StrContains(text, '\0') &&
         inet_pton(AF_INET6, std::string(text).c_str(), &address) == 1;
}

bool IsHost(absl::string_view text) {
  if (absl::ConsumePrefix(&text, "[")) return absl::ConsumeSuffix(&text, "]") && IsIpv6(text);
  return !text.empty() && text.size() <= 253 && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_.", c);
  });
}

}  // namespace

absl::StatusOr<std::string> ParseHost(absl::string_view text) {
  const auto refuse = [text](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat("\"", text.substr(0, 80), "\" ", why));
  };
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view host = absl::StripPrefix(lower, "https://");
  if (absl::StrContains(host, "://"))
    return refuse("is not https, and a daemon speaks nothing else");
  absl::ConsumeSuffix(&host, "/");
  int port = api::kDefaultPort;
  if (IsIpv6(host)) return absl::StrCat("https://[", host, "]:", port);
  if (const size_t colon = host.rfind(':'); colon != host.npos && host.back() != ']') {
    if (!absl::SimpleAtoi(host.substr(colon + 1), &port)) port = 0;
    host = host.substr(0, colon);
  }
  if (!IsHost(host) || port < 1 || port > UINT16_MAX)
    return refuse("is not HOST, HOST:PORT or https://HOST:PORT");
  return absl::StrCat("https://", host, ":", port);
}

absl::StatusOr<std::string> ReadTokenFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, 4096));
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, kByteOrderMark));
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(absl::StrCat(path, " must hold a token, and nothing else"));
  }
  return std::string(token);
}

absl::Status CheckLocalServer(const Endpoint& endpoint, int socket) {
  const std::string& path = endpoint.socket_path;
  ucred server = {.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof server;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &server, &size);
  if (server.uid != 0 && server.uid != geteuid() && !endpoint.trusts_any_server) {
    return absl::PermissionDeniedError(absl::StrCat(
        path, " is served by uid ", server.uid,
        ", not by root. If you trust it, as in a user namespace, name it: --socket ", path));
  }
  return absl::OkStatus();
}

}  // namespace wideprof::client

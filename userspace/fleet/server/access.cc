#include "userspace/fleet/server/access.h"

#include <arpa/inet.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "userspace/config/credentials.h"

namespace wideprof::fleet {
namespace {

bool IsLoopback(const std::string& ip) {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, ip.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  return inet_pton(AF_INET6, ip.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

// The port is not checked anywhere, since a tunnel or a proxy changes it.
std::string NameIn(absl::string_view authority) {
  const char end = absl::ConsumePrefix(&authority, "[") ? ']' : ':';
  return absl::AsciiStrToLower(absl::StripSuffix(authority.substr(0, authority.find(end)), "."));
}

bool IsListed(const ServeConfig& config, const std::string& name) {
  return std::ranges::count(config.host_names, name) != 0;
}

bool IsOwnName(const ServeConfig& config, const std::string& name) {
  if (name == "localhost" || IsLoopback(name) || IsListed(config, name)) return true;
  // There the browser checks the name against the certificate.
  return config.host_names.empty() && !IsLoopback(config.listen.ip);
}

bool IsOwnOrigin(const ServeConfig& config, absl::string_view origin, absl::string_view host) {
  const bool is_tls = absl::ConsumePrefix(&origin, "https://");
  if (!is_tls && (!config.key_pem.empty() || !absl::ConsumePrefix(&origin, "http://")))
    return false;
  // A proxy may have put its own Host.
  return absl::EqualsIgnoreCase(origin, host) || IsListed(config, absl::AsciiStrToLower(origin));
}

}  // namespace

absl::Status CheckExposure(const ServeConfig& config) {
  if (IsLoopback(config.listen.ip) || (!config.key_pem.empty() && !config.users.empty()))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "other machines can reach ", config.listen.ToString(),
      ", so it needs TLS and authentication. In --config FILE, give [serve] a certificate and a "
      "key, and add a [[serve.user]]"));
}

bool IsOpen(const ServeConfig& config) {
  return IsLoopback(config.listen.ip) &&
         std::ranges::none_of(config.users, [](const ServedUser& user) {
           return user.Has(Right::kView) || user.Has(Right::kSql) || user.Has(Right::kSymbols);
         });
}

absl::Status CheckSite(const ServeConfig& config, const HttpRequest& request) {
  const absl::string_view host = request.Header("Host");
  if (!IsOwnName(config, NameIn(host))) {
    return absl::PermissionDeniedError(
        "this server does not go by that name. Use localhost, or add the name to host_names in "
        "[serve]");
  }
  const absl::string_view origin = request.Header("Origin");
  const absl::string_view site = request.Header("Sec-Fetch-Site");
  const bool follows_link =
      request.method == "GET" && request.Header("Sec-Fetch-Dest") == "document";
  if ((origin.empty() || IsOwnOrigin(config, origin, host)) &&
      (site.empty() || site == "same-origin" || site == "none" || follows_link)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      "another site's page may not use this server. Behind a proxy, add its name to host_names in "
      "[serve]");
}

absl::Status Authorize(const ServeConfig& config, const HttpRequest& request, Right right) {
  if (right != Right::kUpload && IsOpen(config)) return absl::OkStatus();
  const std::string token = request.bearer_token.empty()
                                ? api::BasicPasswordOf(request.Header("Authorization"))
                                : request.bearer_token;
  const std::string token_sha256 = HashOfToken(token);
  const std::string& subject = request.certificate_subject;
  bool is_known = false;
  bool is_granted = false;
  for (const ServedUser& user : config.users) {
    is_granted |= user.Has(right);
    if (!user.token_sha256.empty() && user.token_sha256 != token_sha256) continue;
    if (!user.subject.empty() && (user.subject == "*" ? subject.empty() : user.subject != subject))
      continue;
    if (user.Has(right)) return absl::OkStatus();
    is_known = true;
  }
  if (is_known || !is_granted) {
    return absl::PermissionDeniedError(
        absl::StrCat("that needs a [[serve.user]] with \"", NameOf(right),
                     "\" in its rights, in the server's --config FILE"));
  }
  return absl::UnauthenticatedError(
      "sign in with a token that the server knows, as the password or a bearer token, or with a "
      "client certificate");
}

}  // namespace wideprof::fleet

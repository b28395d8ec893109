#include "userspace/push/receiver.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "userspace/base/file.h"

namespace wideprof::push {
namespace {

constexpr absl::string_view kOtlpPath = "/v1development/profiles";
constexpr absl::string_view kPyroscopePath = "/ingest";

struct UrlParts {
  absl::string_view origin;  // with the scheme
  absl::string_view authority;
  absl::string_view path;   // with no slash at its end
  absl::string_view query;  // with its "?"
};

UrlParts Split(absl::string_view url) {
  const size_t start = url.find("://") + 3;
  const size_t query = std::min(url.find_first_of("?#", start), url.size());
  const size_t path = std::min(url.find('/', start), query);
  return {url.substr(0, path), url.substr(start, path - start),
          absl::StripSuffix(url.substr(path, query - path), "/"), url.substr(query)};
}

std::string Variable(absl::string_view name) {
  return std::string(absl::NullSafeStringView(std::getenv(std::string(name).c_str())));
}

// The one for profiles, or else the one for all signals.
std::string OtlpVariable(absl::string_view suffix) {
  const std::string own = Variable(absl::StrCat("OTEL_EXPORTER_OTLP_PROFILES_", suffix));
  return own.empty() ? Variable(absl::StrCat("OTEL_EXPORTER_OTLP_", suffix)) : own;
}

std::string PercentDecoded(absl::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      decoded += absl::HexStringToBytes(text.substr(i + 1, 2));
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

std::optional<std::pair<std::string, std::string>> ParseHeader(absl::string_view text,
                                                               char separator) {
  const size_t at = text.find(separator);
  if (at == absl::string_view::npos) return std::nullopt;
  const absl::string_view name = absl::StripAsciiWhitespace(text.substr(0, at));
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (name.empty() || !std::ranges::all_of(name, is_allowed)) return std::nullopt;
  return std::pair(std::string(name), std::string(absl::StripAsciiWhitespace(text.substr(at + 1))));
}

bool HasHeader(const Receiver& receiver, absl::string_view name) {
  if (absl::EqualsIgnoreCase(name, "Authorization") && !receiver.credentials.token.empty()) {
    return true;
  }
  return std::ranges::any_of(receiver.headers, [&](const auto& header) {
    return absl::EqualsIgnoreCase(header.first, name);
  });
}

void AddIfAbsent(absl::string_view name, absl::string_view value, Receiver& receiver) {
  if (!value.empty() && !HasHeader(receiver, name)) receiver.headers.emplace_back(name, value);
}

absl::Status AddOtlpVariables(Receiver& receiver) {
  const std::string headers = OtlpVariable("HEADERS");
  for (const absl::string_view pair : absl::StrSplit(headers, ',', absl::SkipWhitespace())) {
    const auto header = ParseHeader(pair, '=');
    if (!header) {
      return absl::InvalidArgumentError(
          "OTEL_EXPORTER_OTLP_HEADERS, or its _PROFILES_ form, is not NAME=VALUE,NAME=VALUE");
    }
    AddIfAbsent(header->first, PercentDecoded(header->second), receiver);
  }
  client::Credentials& credentials = receiver.credentials;
  if (credentials.ca.empty()) credentials.ca = OtlpVariable("CERTIFICATE");
  if (credentials.certificate.empty()) {
    credentials.certificate = OtlpVariable("CLIENT_CERTIFICATE");
    credentials.key = OtlpVariable("CLIENT_KEY");
  }
  if (std::string name = Variable("OTEL_SERVICE_NAME"); !name.empty()) {
    receiver.service = std::move(name);
  }
  return absl::OkStatus();
}

void AddPyroscopeVariables(Receiver& receiver) {
  if (const std::string user = Variable("PYROSCOPE_BASIC_AUTH_USER"); !user.empty()) {
    const std::string pair = absl::StrCat(user, ":", Variable("PYROSCOPE_BASIC_AUTH_PASSWORD"));
    AddIfAbsent("Authorization", "Basic " + absl::Base64Escape(pair), receiver);
  }
  if (const std::string token = Variable("PYROSCOPE_AUTH_TOKEN"); !token.empty()) {
    AddIfAbsent("Authorization", "Bearer " + token, receiver);
  }
  AddIfAbsent("X-Scope-OrgID", Variable("PYROSCOPE_TENANT_ID"), receiver);
  if (std::string name = Variable("PYROSCOPE_APPLICATION_NAME"); !name.empty()) {
    receiver.service = std::move(name);
  }
}

bool IsLoopback(absl::string_view authority) {
  if (absl::StartsWith(authority, "[::1]")) return true;
  const std::string host(authority.substr(0, authority.find(':')));
  in_addr address{};
  return absl::EqualsIgnoreCase(host, "localhost") ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

}  // namespace

std::optional<Protocol> ParseProtocol(absl::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  if (lower == "otlp") return Protocol::kOtlp;
  if (lower == "pyroscope" || lower == "pprof") return Protocol::kPyroscope;
  return std::nullopt;
}

absl::StatusOr<Receiver> ParseReceiver(absl::string_view url, std::optional<Protocol> protocol) {
  const bool has_scheme =
      absl::StartsWithIgnoreCase(url, "http://") || absl::StartsWithIgnoreCase(url, "https://");
  if (!has_scheme || Split(url).authority.empty()) {
    return absl::InvalidArgumentError("a receiver's URL is http://HOST:PORT or https://HOST:PORT");
  }
  const UrlParts parts = Split(url);
  if (absl::StrContains(parts.authority, "@")) {
    return absl::InvalidArgumentError(
        "other users can see a password in a URL: put it in a file of headers, or the environment");
  }
  const bool is_ingest = absl::EndsWith(parts.path, kPyroscopePath);
  if (!protocol && is_ingest) protocol = Protocol::kPyroscope;
  if (!protocol && absl::EndsWith(parts.path, kOtlpPath)) protocol = Protocol::kOtlp;
  if (!protocol) {
    return absl::InvalidArgumentError(
        absl::StrCat("choose the format, otlp or pprof (for Pyroscope), or end the URL in ",
                     kOtlpPath, " or ", kPyroscopePath));
  }
  absl::string_view added;
  if (protocol == Protocol::kPyroscope && !is_ingest) added = kPyroscopePath;
  if (protocol == Protocol::kOtlp && !absl::EndsWith(parts.path, "/profiles")) added = kOtlpPath;
  return Receiver{*protocol, absl::StrCat(parts.origin, parts.path, added, parts.query)};
}

absl::StatusOr<api::Headers> ReadHeadersFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, 64 << 10));
  api::Headers headers;
  size_t number = 0;
  for (absl::string_view line : absl::StrSplit(absl::StripPrefix(text, "\xef\xbb\xbf"), '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line[0] == '#') continue;
    const auto header = ParseHeader(line, ':');
    if (!header) {
      return absl::InvalidArgumentError(
          absl::StrCat(path, ", line ", number, ", is not \"Name: value\""));
    }
    headers.push_back(*header);
  }
  return headers;
}

absl::Status AddFromEnvironment(Receiver& receiver) {
  if (receiver.protocol == Protocol::kOtlp) return AddOtlpVariables(receiver);
  AddPyroscopeVariables(receiver);
  return absl::OkStatus();
}

bool ExposesCredentials(const Receiver& receiver) {
  if (absl::StartsWithIgnoreCase(receiver.url, "https://")) return false;
  const auto is_secret = [](const auto& header) {
    return !absl::EqualsIgnoreCase(header.first, "X-Scope-OrgID");
  };
  return !IsLoopback(Split(receiver.url).authority) &&
         (!receiver.credentials.token.empty() || std::ranges::any_of(receiver.headers, is_secret));
}

}  // namespace wideprof::push

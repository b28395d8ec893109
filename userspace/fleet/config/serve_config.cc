#include "userspace/fleet/config/serve_config.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "userspace/config/credentials.h"

namespace wideprof::fleet {
namespace {

// In the order of Right.
constexpr std::array<absl::string_view, 4> kRightNames = {"view", "sql", "symbols", "upload"};

absl::StatusOr<Right> ParseRight(const std::string& text) {
  const auto* name = std::ranges::find(kRightNames, absl::AsciiStrToLower(text));
  if (name == kRightNames.end()) return Wrong(R"(write "view", "sql", "symbols" or "upload")");
  return static_cast<Right>(name - kRightNames.begin());
}

absl::StatusOr<std::string> ParseSubject(const std::string& text) {
  if (text == "*" || absl::StrContains(text, '=')) return text;
  return Wrong(R"(write "*", or what this prints: openssl x509 -noout -subject -nameopt RFC2253)");
}

absl::StatusOr<std::string> ParseHostName(const std::string& text) {
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("-._", c); };
  if (!text.empty() && std::ranges::all_of(text, fits)) return absl::AsciiStrToLower(text);
  return Wrong(R"(write a name with no scheme or port, such as "profiles.example.com")");
}

void ReadUser(ConfigSection& in, const ServeConfig& config, ServedUser& user) {
  in.Path("token_file", Into(user.token_sha256, ReadTokenHash));
  in.Text("subject", Into(user.subject, ParseSubject));
  if (in.Has("rights")) user.rights.clear();
  in.List("rights", Onto(user.rights, ParseRight));
  in.Require(in.Has("token_file") || in.Has("subject"), "token_file",
             "anybody could be this user. Add token_file or subject");
  in.Require(user.subject.empty() || !config.client_ca_pem.empty(), "subject",
             "nothing vouches for it. Add client_ca to [serve]");
}

}  // namespace

absl::string_view NameOf(Right right) { return kRightNames[static_cast<size_t>(right)]; }

bool ServedUser::Has(Right right) const { return std::ranges::count(rights, right) != 0; }

void ReadServe(ConfigSection& in, ServeConfig& config) {
  const auto read_key = [&](const auto& path) { return ReadKey(path, config.certificate_pem); };
  in.Text("listen", Into(config.listen, ParseListenAddress));
  in.Path("certificate", Into(config.certificate_pem, ReadCertificate));
  in.Path("key", Into(config.key_pem, read_key));
  in.Path("client_ca", Into(config.client_ca_pem, ReadCertificate));
  in.List("host_names", Onto(config.host_names, ParseHostName));
  in.Text("query_timeout", Into(config.query_timeout_ns, DurationBetween("100ms", "1h")));
  in.Text("sql_timeout", Into(config.sql_timeout_ns, DurationBetween("100ms", "1h")));
  in.Text("sql_memory", Into(config.sql_memory_bytes, SizeBetween("64MiB", "1000GiB")));
  in.Text("max_upload", Into(config.max_upload_bytes, SizeBetween("1kB", "16GiB")));
  in.RepeatedSection("user",
                     [&](auto& user) { ReadUser(user, config, config.users.emplace_back()); });
  in.Require(in.Has("certificate") == in.Has("key"), "certificate",
             "TLS needs both certificate and key");
  in.Require(in.Has("key") || !in.Has("client_ca"), "client_ca",
             "it needs TLS. Add certificate and key");
  in.Require(
      !in.Has("client_ca") ||
          std::ranges::any_of(config.users, [](auto& user) { return !user.subject.empty(); }),
      "client_ca", "it admits nobody by itself. Add a [[serve.user]] with a subject");
}

}  // namespace wideprof::fleet

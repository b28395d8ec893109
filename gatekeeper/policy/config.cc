#include "gatekeeper/policy/config.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "gatekeeper/policy/accounts.h"
#include "gatekeeper/policy/config_section.h"
#include "gatekeeper/policy/credentials.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/sampler/event_names.h"

namespace wideprof {
namespace {

constexpr int64_t kMaxFrequencyHz = 20'000;
constexpr int64_t kMaxPeriod = 1'000'000'000'000;
constexpr size_t kMaxConfigBytes = 1 << 20;
constexpr size_t kMaxLabels = 64;
constexpr char kUsualGroup[] = "wideprof";

using Folder = std::filesystem::path;

absl::Status Wrong(const auto&... words) {
  return absl::FailedPreconditionError(absl::StrCat(words...));
}

// These two turn a function from text to a StatusOr into a ConfigSection::TextParser.
auto Into(auto& value, auto parse) {
  return [&value, parse](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(value, parse(text));
    return absl::OkStatus();
  };
}
auto Onto(auto& list, auto parse) {
  return [&list, parse](const std::string& text) { return Into(list.emplace_back(), parse)(text); };
}

absl::StatusOr<int64_t> ParseDurationOrDays(absl::string_view text) {
  const bool is_days = absl::ConsumeSuffix(&text, "d");
  return ParseDurationNs(text, is_days ? 86'400 * kSecondNs : kSecondNs);
}

auto DurationBetween(const char* min, const char* max) {
  return [=](const std::string& text) -> absl::StatusOr<int64_t> {
    const int64_t ns = ParseDurationOrDays(text).value_or(0);
    if (ns >= *ParseDurationOrDays(min) && ns <= *ParseDurationOrDays(max)) return ns;
    return Wrong("write a duration from \"", min, "\" to \"", max, "\"");
  };
}

absl::StatusOr<uint64_t> ParseSpoolLimit(const std::string& text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view number = lower;
  const bool is_binary = absl::ConsumeSuffix(&number, "ib") || !absl::ConsumeSuffix(&number, "b");
  double unit = 1;
  double larger = 1;
  for (const char* prefix : {"k", "m", "g", "t"}) {
    larger *= is_binary ? 1024 : 1000;
    if (unit == 1 && absl::ConsumeSuffix(&number, prefix)) unit = larger;
  }
  double count = 0;
  if (absl::SimpleAtod(number, &count) && count * unit >= 0x1p13 && count * unit <= 0x1p44) {
    return static_cast<uint64_t>(count * unit);
  }
  return Wrong(R"(write a size from "8KiB" to "16TiB", such as "500MB")");
}

absl::StatusOr<ListenAddress> ParseListenAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  absl::string_view host = absl::string_view(text).substr(0, colon);
  const bool is_v6 = absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  const std::string ip(host == "localhost" ? "127.0.0.1" : host);
  in6_addr parsed;
  uint32_t port = 0;
  if (colon == std::string::npos ||
      inet_pton(is_v6 ? AF_INET6 : AF_INET, ip.c_str(), &parsed) != 1 ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Wrong(R"(write an IP address and a port, such as "127.0.0.1:7460" or "[::]:7460")");
  }
  return ListenAddress{ip, static_cast<uint16_t>(port)};
}

absl::StatusOr<std::string> ParseCgroup(const std::string& text) {
  if (!absl::StartsWith(text, "/") || absl::StartsWith(text, "/sys/fs/cgroup") ||
      absl::StrContains(text, '*')) {
    return Wrong(R"(write a path as /proc/PID/cgroup shows it: "/system.slice/nginx.service")");
  }
  return Folder(text).lexically_normal().string();
}

absl::StatusOr<std::string> ParseEvent(const std::string& text) {
  ASSIGN_OR_RETURN(NamedEvent event, FindEvent(text));
  return std::move(event.name);
}

// The usual group is in the defaults, which must work before anybody has made it.
absl::Status AddMachineGroup(const std::string& name, AccessConfig& access) {
  if (access.machine_group_name.empty()) access.machine_group_name = name;
  const absl::StatusOr<uint32_t> gid = FindGroup(name);
  if (gid.ok()) access.machine.gids.push_back(*gid);
  return name == kUsualGroup ? absl::OkStatus() : gid.status();
}

void ReadGrant(ConfigSection& in, Grant& grant) {
  in.List("groups", Onto(grant.to.gids, FindGroup));
  in.List("users", Onto(grant.to.uids, FindUser));
  in.List("of_users", Onto(grant.of_uids, FindUser));
  in.List("of_cgroups", Onto(grant.of_cgroups, ParseCgroup));
  in.Require(grant.to != Grantees(), "groups", "it is for nobody. Add groups or users");
  in.Require(!grant.of_uids.empty() || !grant.of_cgroups.empty(), "of_users",
             "it opens nothing. Add of_users or of_cgroups");
}

void ReadAccess(ConfigSection& in, AccessConfig& access) {
  if (in.Has("machine_groups")) access = {.machine_group_name = ""};
  in.Flag("own_processes", access.own_processes);
  in.Flag("kernel_stacks", access.kernel_stacks);
  in.List("machine_groups", [&](const auto& name) { return AddMachineGroup(name, access); });
  in.List("machine_users", Onto(access.machine.uids, FindUser));
  in.RepeatedSection("grant", [&](auto& grant) { ReadGrant(grant, access.grants.emplace_back()); });
}

void ReadLimits(ConfigSection& in, LimitsConfig& limits) {
  in.Integer("max_frequency_hz", 1, kMaxFrequencyHz, limits.max_frequency_hz);
  // Who lowers the one cap means all kinds of event.
  limits.max_counter_frequency_hz = limits.max_software_frequency_hz = limits.max_frequency_hz;
  in.Integer("max_counter_frequency_hz", 1, kMaxFrequencyHz, limits.max_counter_frequency_hz);
  in.Integer("max_software_frequency_hz", 1, kMaxFrequencyHz, limits.max_software_frequency_hz);
  in.Integer("min_counter_period", 1, kMaxPeriod, limits.min_counter_period);
  in.Integer("min_software_period", 1, kMaxPeriod, limits.min_software_period);
  in.Text("max_duration", Into(limits.max_duration_ns, DurationBetween("1s", "24h")));
  in.Integer("max_concurrent_per_user", 1, 1000, limits.max_concurrent_per_user);
  in.Integer("max_concurrent", 1, 24, limits.max_concurrent);
  in.Integer("max_concurrent_reads_per_user", 1, 1000, limits.max_concurrent_reads_per_user);
  in.Integer("max_concurrent_reads", 1, 64, limits.max_concurrent_reads);
  in.Integer("seconds_per_hour_per_user", 1, 100'000'000, limits.seconds_per_hour_per_user);
  in.Real("cpu_budget_percent", 0.001, 100, limits.cpu_budget_percent);
}

void ReadContinuous(ConfigSection& in, ContinuousConfig& continuous) {
  in.Flag("enabled", continuous.enabled);
  if (in.Has("events")) continuous.events.clear();
  in.List("events", Onto(continuous.events, ParseEvent));
  in.Text("counters", [&](const std::string& text) {
    continuous.counts_cgroups = text == "cgroup";
    return text == "cgroup" || text == "host" ? absl::OkStatus()
                                              : Wrong(R"(write "host" or "cgroup")");
  });
  in.Integer("frequency_hz", 1, kMaxFrequencyHz, continuous.frequency_hz);
  in.Text("window", Into(continuous.window_ns, DurationBetween("100ms", "1h")));
  in.Text("retention", Into(continuous.retention_ns, DurationBetween("1s", "366d")));
  in.Text("spool_limit", Into(continuous.spool_limit_bytes, ParseSpoolLimit));
  in.Require(!continuous.events.empty(), "events", "there are no events. Write enabled = false");
}

void ReadLabels(ConfigSection& in, std::map<std::string, std::string>& labels) {
  for (const std::string& key : in.keys()) {
    in.Text(key.c_str(), [&](const std::string& text) {
      labels[key] = text;
      return labels.size() <= kMaxLabels ? absl::OkStatus()
                                         : Wrong("write at most ", kMaxLabels, " labels");
    });
  }
}

absl::Status AddRight(const std::string& name, Rights& rights) {
  bool* right = name == "read"       ? &rights.read
                : name == "profile"  ? &rights.profile
                : name == "binaries" ? &rights.binaries
                                     : nullptr;
  if (right == nullptr) {
    return Wrong("there is no right \"", name, R"(". Write "read", "profile" or "binaries")");
  }
  *right = true;
  return absl::OkStatus();
}

void ReadClient(ConfigSection& in, const Folder& folder, RemoteConfig& remote) {
  RemoteClient client;
  in.Text("token_file", Into(client.token_sha256, [&](const std::string& name) {
            client.name = Folder(name).filename();
            return ReadTokenHash(folder / name);
          }));
  in.Text("subject", [&](const std::string& text) {
    client.name = client.subject = text;
    return absl::StrContains(text, '=') && text[0] != '/'
               ? absl::OkStatus()
               : Wrong("write it as this prints it: openssl x509 -noout -subject -nameopt RFC2253");
  });
  in.Text("name", [&](const std::string& text) {
    client.name = text;
    return text.empty() ? Wrong("write a name, or leave the key out") : absl::OkStatus();
  });
  in.List("rights", [&](const std::string& name) { return AddRight(name, client.rights); });
  in.Require(!client.token_sha256.empty() || !client.subject.empty(), "token_file",
             "anybody could be this client. Add token_file or subject");
  in.Require(client.subject.empty() || !remote.client_ca_pem.empty(), "subject",
             "nothing vouches for a subject. Add client_ca to [remote]");
  in.Require(client.rights != Rights(), "rights", R"(it has no rights. Add rights = ["read"])");
  for (const RemoteClient& other : remote.clients) {
    in.Require(other.token_sha256 != client.token_sha256 || other.subject != client.subject,
               "token_file", "an earlier client has the same credentials. Give each its own");
    in.Require(other.name != client.name, "name",
               absl::StrCat("an earlier client is called \"", client.name, "\". Set another name"));
  }
  remote.clients.push_back(std::move(client));
}

void ReadRemote(ConfigSection& in, const Folder& folder, RemoteConfig& remote) {
  const auto read_certificate = [&](const auto& name) { return ReadCertificate(folder / name); };
  const auto read_key = [&](const auto& name) {
    return ReadKey(folder / name, remote.certificate_pem);
  };
  in.Text("listen", Into(remote.listen, ParseListenAddress));
  in.Text("certificate", Into(remote.certificate_pem, read_certificate));
  in.Text("key", Into(remote.key_pem, read_key));
  in.Text("client_ca", Into(remote.client_ca_pem, read_certificate));
  in.RepeatedSection("client", [&](auto& client) { ReadClient(client, folder, remote); });
  if (!remote.listen) return;
  in.Require(!remote.certificate_pem.empty() && !remote.key_pem.empty(), "listen",
             "it listens only with TLS. Add certificate and key");
  in.Require(!remote.clients.empty(), "listen",
             "nobody could connect. Add a [[remote.client]] with token_file or subject");
}

void ReadSections(ConfigSection& top, const Folder& folder, DaemonConfig& config) {
  top.Section("access", [&](auto& in) { ReadAccess(in, config.access); });
  top.Section("limits", [&](auto& in) { ReadLimits(in, config.limits); });
  top.Section("continuous", [&](auto& in) { ReadContinuous(in, config.continuous); });
  top.Section("labels", [&](auto& in) { ReadLabels(in, config.labels); });
  top.Section("metrics", [&](ConfigSection& in) {
    in.Text("listen", Into(config.metrics_listen, ParseListenAddress));
  });
  top.Section("push", [](ConfigSection& in) {
    in.Text("url", [](const std::string&) {
      return Wrong("this version can't push. Remove it, and let a collector pull from [remote]");
    });
  });
  top.Section("remote", [&](auto& in) { ReadRemote(in, folder, config.remote); });
  top.RefuseUnknownKeys();
}

}  // namespace

absl::StatusOr<DaemonConfig> ParseConfig(absl::string_view text, const std::string& path) {
  ConfigFile file = {path};
  DaemonConfig config;
  RETURN_IF_ERROR(AddMachineGroup(kUsualGroup, config.access));
  try {
    const toml::table table = toml::parse(std::string_view(text.data(), text.size()));
    ConfigSection top(file, table, "");
    ReadSections(top, Folder(path).parent_path(), config);
  } catch (const toml::parse_error& error) {
    file.Fail(error.source(),
              absl::StrCat("this is not TOML: ", error.what(),
                           R"(. Write [section] or key = value, with "text" in quotes)"));
  }
  RETURN_IF_ERROR(file.mistake);
  config.subordinate_uids = ParseSubordinateUids(ReadFile("/etc/subuid").value_or(""));
  return config;
}

absl::StatusOr<DaemonConfig> LoadConfig(const std::string& path) {
  const std::string chosen = path.empty() ? kDefaultConfigPath : path;
  if (path.empty() && access(kDefaultConfigPath, F_OK) != 0 && errno == ENOENT) {
    return ParseConfig("", chosen);
  }
  const absl::StatusOr<std::string> text = ReadFile(chosen, kMaxConfigBytes);
  if (!text.ok()) return Wrong(Printable(text.status().message()));
  return ParseConfig(*text, chosen);
}

}  // namespace wideprof

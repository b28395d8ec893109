#include "gatekeeper/policy/config.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gatekeeper/policy/accounts.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/config/credentials.h"
#include "userspace/sampler/event_names.h"

namespace wideprof {
namespace {

constexpr int64_t kMaxFrequencyHz = 20'000;
constexpr int64_t kMaxPeriod = 1'000'000'000'000;
constexpr size_t kMaxConfigBytes = 1 << 20;
constexpr char kUsualGroup[] = "wideprof";

using Folder = std::filesystem::path;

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
  in.Text("spool_limit", Into(continuous.spool_limit_bytes, SizeBetween("8KiB", "16TiB")));
  in.Require(!continuous.events.empty(), "events", "there are no events. Write enabled = false");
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

void ReadClient(ConfigSection& in, RemoteConfig& remote) {
  RemoteClient client;
  in.Path("token_file", Into(client.token_sha256, [&](const std::string& name) {
            client.name = Folder(name).filename();
            return ReadTokenHash(name);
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

void ReadRemote(ConfigSection& in, RemoteConfig& remote) {
  const auto read_key = [&](const auto& name) { return ReadKey(name, remote.certificate_pem); };
  in.Text("listen", Into(remote.listen, ParseListenAddress));
  in.Path("certificate", Into(remote.certificate_pem, ReadCertificate));
  in.Path("key", Into(remote.key_pem, read_key));
  in.Path("client_ca", Into(remote.client_ca_pem, ReadCertificate));
  in.RepeatedSection("client", [&](auto& client) { ReadClient(client, remote); });
  if (!remote.listen) return;
  in.Require(!remote.certificate_pem.empty() && !remote.key_pem.empty(), "listen",
             "it listens only with TLS. Add certificate and key");
  in.Require(!remote.clients.empty(), "listen",
             "nobody could connect. Add a [[remote.client]] with token_file or subject");
}

void ReadPush(ConfigSection& in, PushConfig& push) {
  const auto read_key = [&](const auto& name) { return ReadKey(name, push.certificate_pem); };
  in.Text("url", Into(push.url, ParseWebUrl));
  in.Path("ca", Into(push.ca_pem, ReadCertificate));
  in.Path("token_file", Into(push.token, ReadToken));
  in.Path("certificate", Into(push.certificate_pem, ReadCertificate));
  in.Path("key", Into(push.key_pem, read_key));
  in.Flag("binaries", push.sends_binaries);
  in.Text("timeout", Into(push.timeout_ns, DurationBetween("100ms", "1h")));
  if (push.url.empty()) return;
  in.Require(absl::StartsWithIgnoreCase(push.url, "https://"), "url",
             "it pushes only over TLS. Write https://");
  in.Require(push.certificate_pem.empty() == push.key_pem.empty(), "certificate",
             "give both certificate and key");
  in.Require(!push.token.empty() || !push.key_pem.empty(), "url",
             "the collector would not know this host. Add token_file, or certificate and key");
}

void ReadSections(ConfigSection& top, DaemonConfig& config) {
  top.Section("access", [&](auto& in) { ReadAccess(in, config.access); });
  top.Section("limits", [&](auto& in) { ReadLimits(in, config.limits); });
  top.Section("continuous", [&](auto& in) { ReadContinuous(in, config.continuous); });
  top.Section("labels", [&](auto& in) { ReadLabels(in, config.labels); });
  top.Section("metrics", [&](ConfigSection& in) {
    in.Text("listen", Into(config.metrics_listen, ParseListenAddress));
  });
  top.Section("push", [&](auto& in) { ReadPush(in, config.push); });
  top.Section("remote", [&](auto& in) { ReadRemote(in, config.remote); });
}

}  // namespace

absl::StatusOr<DaemonConfig> ParseConfig(absl::string_view text, const std::string& path) {
  DaemonConfig config;
  RETURN_IF_ERROR(AddMachineGroup(kUsualGroup, config.access));
  RETURN_IF_ERROR(ReadToml(text, path, [&](ConfigSection& top) { ReadSections(top, config); }));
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

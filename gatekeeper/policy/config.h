// The daemon's settings. gatekeeper/wideprofd.toml explains each, and holds the same defaults.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "userspace/base/clock.h"
#include "userspace/config/values.h"

namespace wideprof {

inline constexpr char kDefaultConfigPath[] = "/etc/wideprof/wideprofd.toml";

// Whom a rule is for.
struct Grantees {
  std::vector<uint32_t> uids;
  std::vector<uint32_t> gids;
  bool operator==(const Grantees&) const = default;
};

struct Grant {
  Grantees to;
  std::vector<uint32_t> of_uids;
  std::vector<std::string> of_cgroups;
  bool operator==(const Grant&) const = default;
};

struct AccessConfig {
  bool own_processes = true;
  bool kernel_stacks = false;
  Grantees machine;
  // The group to ask for, as it was written. It may not exist yet; empty if there is none.
  std::string machine_group_name = "wideprof";
  std::vector<Grant> grants;
  bool operator==(const AccessConfig&) const = default;
};

struct LimitsConfig {
  uint32_t max_frequency_hz = 199;
  uint32_t max_counter_frequency_hz = 199;
  uint32_t max_software_frequency_hz = 199;
  uint64_t min_counter_period = 10'000'000;
  uint64_t min_software_period = 50;
  int64_t max_duration_ns = 300 * kSecondNs;
  uint32_t max_concurrent_per_user = 2;
  uint32_t max_concurrent = 16;
  uint32_t max_concurrent_reads_per_user = 2;
  uint32_t max_concurrent_reads = 8;
  uint32_t seconds_per_hour_per_user = 900;
  double cpu_budget_percent = 1.0;
  bool operator==(const LimitsConfig&) const = default;
};

struct ContinuousConfig {
  bool enabled = true;
  std::vector<std::string> events = {"cpu"};
  bool counts_cgroups = false;  // counters = "cgroup"
  uint32_t frequency_hz = 19;
  int64_t window_ns = 60 * kSecondNs;
  int64_t retention_ns = 48 * (3600 * kSecondNs);
  uint64_t spool_limit_bytes = uint64_t{1} << 30;
  bool operator==(const ContinuousConfig&) const = default;
};

struct Rights {
  bool read = false;
  bool profile = false;
  bool binaries = false;
  bool operator==(const Rights&) const = default;
};

// One that has both a token and a subject must show both.
struct RemoteClient {
  std::string name;
  std::string token_sha256;  // raw bytes; empty if it has no token
  std::string subject;       // as RFC 2253 prints it: "CN=collector,O=Example"
  Rights rights;
  bool operator==(const RemoteClient&) const = default;
};

struct RemoteConfig {
  std::optional<ListenAddress> listen;
  std::string certificate_pem;
  std::string key_pem;
  std::string client_ca_pem;  // empty if clients show only tokens
  std::vector<RemoteClient> clients;
  bool operator==(const RemoteConfig&) const = default;
};

struct PushConfig {
  std::string url;     // empty: it does not push
  std::string ca_pem;  // empty: the system's authorities
  std::string certificate_pem;
  std::string key_pem;
  std::string token;
  bool sends_binaries = true;
  int64_t timeout_ns = 30 * kSecondNs;
  bool operator==(const PushConfig&) const = default;
};

// A line of /etc/subuid.
struct SubordinateUids {
  uint32_t owner = 0;
  uint32_t first = 0;
  uint32_t count = 0;
  bool operator==(const SubordinateUids&) const = default;
};

struct DaemonConfig {
  AccessConfig access;
  LimitsConfig limits;
  ContinuousConfig continuous;
  std::map<std::string, std::string> labels;
  std::optional<ListenAddress> metrics_listen;
  PushConfig push;
  RemoteConfig remote;
  std::vector<SubordinateUids> subordinate_uids;
  bool operator==(const DaemonConfig&) const = default;
};

// Both look up users and groups, and read the files that the settings name, so they can wait for a
// disk or a directory service. A failure is kFailedPrecondition, and one line that starts with
// "FILE:LINE: ".
//
// With an empty `path`, reads kDefaultConfigPath if it exists, and else gives the defaults.
absl::StatusOr<DaemonConfig> LoadConfig(const std::string& path);
// Relative names of files count from the folder of `path`.
absl::StatusOr<DaemonConfig> ParseConfig(absl::string_view text, const std::string& path);

}  // namespace wideprof

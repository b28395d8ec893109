// The collector's sections of the settings file.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gatekeeper/api/requests.h"
#include "userspace/client/endpoint.h"
#include "userspace/config/values.h"
#include "userspace/push/receiver.h"

namespace wideprof::fleet {

// An event, and how often it is sampled.
struct EventRate {
  std::string name = "cpu";
  uint32_t frequency_hz = 99;
  int64_t period = 0;  // a sample for so many events, in place of the frequency
};

struct RoundsConfig {
  std::vector<EventRate> events;  // empty: there are no rounds
  double share = 0.1;
  int64_t interval_ns = 60 * kSecondNs;
  int64_t duration_ns = 10 * kSecondNs;  // for each event
  uint32_t events_at_once = 1;
  uint64_t seed = 0;

  // How long a picked host is profiled, with its events in turn.
  int64_t VisitNs() const {
    return duration_ns *
           static_cast<int64_t>((events.size() + events_at_once - 1) / events_at_once);
  }
};

struct BreakerConfig {
  double failure_rate = 0.5;
  uint32_t window = 20;  // the latest profiles that the rate is taken over
  int64_t probe_interval_ns = 30 * kSecondNs;
  uint32_t probes = 3;  // that must succeed in a row
};

struct Campaign {
  std::string name;
  std::map<std::string, std::string> match;  // inventory labels, all of which a host must have
  TargetRequest target;
  EventRate event = {.frequency_hz = 199};
  int64_t start_unix_ns = 0;
  int64_t duration_ns = 0;
  int64_t window_ns = 60 * kSecondNs;
};

// A host that pushes, and is known by a token.
struct PushingHost {
  std::string name;
  std::string token_sha256;
};

struct ReceiveConfig {
  std::optional<ListenAddress> listen;
  std::string certificate_pem;
  std::string key_pem;
  std::string client_ca_pem;  // any host that it vouches for may push, under its common name
  std::vector<PushingHost> hosts;
};

struct CollectConfig {
  client::Credentials credentials;  // for daemons
  std::string inventory;            // a path, or the URL of an http_sd service
  client::Credentials inventory_credentials;
  uint16_t inventory_port = 0;  // if not 0, in place of the ports that the inventory gives
  int64_t inventory_interval_ns = 30 * kSecondNs;
  bool pulls = true;
  int64_t pull_interval_ns = 60 * kSecondNs;
  bool fetches_binaries = true;
  uint32_t max_pulls = 64;
  uint32_t max_profiles = 500;
  int64_t timeout_ns = 30 * kSecondNs;
  int64_t max_backoff_ns = 600 * kSecondNs;
  uint64_t max_dump_bytes = 16 << 20;
  uint64_t max_binary_bytes = uint64_t{2} << 30;
  RoundsConfig rounds;
  BreakerConfig breaker;
  std::vector<Campaign> campaigns;
  ReceiveConfig receive;
  std::optional<ListenAddress> metrics_listen;
  std::vector<push::Receiver> forwards;
};

void ReadCollectSections(ConfigSection& top, CollectConfig& config);

}  // namespace wideprof::fleet

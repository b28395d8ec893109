#include "userspace/fleet/config/collect_config.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "userspace/config/credentials.h"

namespace wideprof::fleet {
namespace {

absl::StatusOr<std::string> ParseName(const std::string& text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_.", c);
  };
  if (!text.empty() && text.size() <= 253 && std::ranges::all_of(text, is_plain)) return text;
  return Wrong(R"(write a name of letters, digits, "-", "_" and ".")");
}

absl::StatusOr<int64_t> ParseMoment(const std::string& text) {
  absl::Time time;
  if (absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) && time > absl::UnixEpoch() &&
      time < absl::FromUnixSeconds(int64_t{1} << 33)) {
    return absl::ToUnixNanos(time);
  }
  return Wrong("write a time with its zone, such as 2027-01-01T02:30:00Z");
}

void ReadCredentials(ConfigSection& in, client::Credentials& credentials) {
  in.Path("ca", Into(credentials.ca, ReadablePath));
  in.Path("certificate", Into(credentials.certificate, ReadablePath));
  in.Path("key", Into(credentials.key, ReadablePath));
  in.Path("token_file", Into(credentials.token, ReadToken));
  in.Require(credentials.key.empty() || !credentials.certificate.empty(), "key",
             "a key needs its certificate");
}

void ReadInventory(ConfigSection& in, CollectConfig& config) {
  in.Path("file", Into(config.inventory, NonEmptyText));
  in.Text("url", Into(config.inventory, ParseWebUrl));
  in.Text("interval", Into(config.inventory_interval_ns, DurationBetween("100ms", "24h")));
  in.Integer("port", 1, UINT16_MAX, config.inventory_port);
  ReadCredentials(in, config.inventory_credentials);
  in.Require(!in.Has("file") || !in.Has("url"), "url", "give only one of file and url");
}

void ReadCollect(ConfigSection& in, CollectConfig& config) {
  in.Flag("pull", config.pulls);
  in.Text("interval", Into(config.pull_interval_ns, DurationBetween("100ms", "24h")));
  in.Flag("binaries", config.fetches_binaries);
  in.Integer("max_pulls", 1, 10'000, config.max_pulls);
  in.Integer("max_profiles", 1, 10'000, config.max_profiles);
  in.Text("timeout", Into(config.timeout_ns, DurationBetween("100ms", "1h")));
  in.Text("max_backoff", Into(config.max_backoff_ns, DurationBetween("100ms", "24h")));
  in.Text("max_dump_size", Into(config.max_dump_bytes, SizeBetween("1KiB", "1GiB")));
  in.Text("max_binary_size", Into(config.max_binary_bytes, SizeBetween("1KiB", "16GiB")));
}

void ReadRate(ConfigSection& in, const char* name_key, EventRate& event) {
  in.Text(name_key, Into(event.name, NonEmptyText));
  in.Integer("frequency_hz", 1, api::kMaxFrequencyHz, event.frequency_hz);
  in.Integer("period", 1, api::kMaxPeriod, event.period);
}

void ReadRounds(ConfigSection& in, RoundsConfig& rounds) {
  in.Real("share", 0.0001, 1, rounds.share);
  in.Text("interval", Into(rounds.interval_ns, DurationBetween("1s", "24h")));
  in.Text("duration", Into(rounds.duration_ns, DurationBetween("100ms", "1h")));
  in.Integer("events_at_once", 1, api::kMaxEvents, rounds.events_at_once);
  in.Integer("seed", 0, INT64_MAX, rounds.seed);
  absl::flat_hash_set<std::string> names;
  in.RepeatedSection("event", [&](ConfigSection& event) {
    ReadRate(event, "name", rounds.events.emplace_back());
    event.Require(names.insert(rounds.events.back().name).second, "name",
                  "an earlier one has the same name, and both would be counted");
  });
  if (rounds.events.empty()) rounds.events.emplace_back();
  in.Require(rounds.VisitNs() <= rounds.interval_ns, "duration",
             "a host's events take longer than a round. Shorten duration, or raise interval or "
             "events_at_once");
}

void ReadBreaker(ConfigSection& in, BreakerConfig& breaker) {
  in.Real("failure_rate", 0, 1, breaker.failure_rate);
  in.Integer("window", 1, 10'000, breaker.window);
  in.Text("probe_interval", Into(breaker.probe_interval_ns, DurationBetween("100ms", "24h")));
  in.Integer("probes", 1, 1000, breaker.probes);
}

void ReadCampaign(ConfigSection& in, std::vector<Campaign>& campaigns) {
  Campaign campaign;
  in.Text("name", Into(campaign.name, ParseName));
  in.Section("match", [&](ConfigSection& labels) { ReadLabels(labels, campaign.match); });
  in.Text("unit", Into(campaign.target.unit, NonEmptyText));
  in.Text("cgroup", Into(campaign.target.cgroup, NonEmptyText));
  ReadRate(in, "event", campaign.event);
  in.Text("start", Into(campaign.start_unix_ns, ParseMoment));
  in.Text("duration", Into(campaign.duration_ns, DurationBetween("1s", "30d")));
  in.Text("window", Into(campaign.window_ns, DurationBetween("1s", "5m")));
  for (const char* key : {"name", "start", "duration"})
    in.Require(in.Has(key), key, absl::StrCat("add its ", key));
  in.Require(!in.Has("unit") || !in.Has("cgroup"), "cgroup", "give only one of unit and cgroup");
  in.Require(std::ranges::count(campaigns, campaign.name, &Campaign::name) == 0, "name",
             "an earlier campaign has the same name");
  campaigns.push_back(std::move(campaign));
}

void ReadReceive(ConfigSection& in, ReceiveConfig& receive) {
  const auto read_key = [&](const auto& path) { return ReadKey(path, receive.certificate_pem); };
  in.Text("listen", Into(receive.listen, ParseListenAddress));
  in.Path("certificate", Into(receive.certificate_pem, ReadCertificate));
  in.Path("key", Into(receive.key_pem, read_key));
  in.Path("client_ca", Into(receive.client_ca_pem, ReadCertificate));
  absl::flat_hash_set<std::string> tokens;
  in.RepeatedSection("host", [&](ConfigSection& section) {
    PushingHost& host = receive.hosts.emplace_back();
    section.Text("name", Into(host.name, ParseName));
    section.Path("token_file", Into(host.token_sha256, ReadTokenHash));
    section.Require(section.Has("name") && section.Has("token_file"), "name",
                    "give it a name and a token_file");
    section.Require(tokens.insert(host.token_sha256).second, "token_file",
                    "an earlier host has the same token. Give each its own");
  });
  if (!receive.listen) return;
  in.Require(!receive.certificate_pem.empty() && !receive.key_pem.empty(), "listen",
             "it listens only with TLS. Add certificate and key");
  in.Require(!receive.hosts.empty() || !receive.client_ca_pem.empty(), "listen",
             "nobody could push. Add client_ca, or a [[receive.host]]");
}

void ReadForward(ConfigSection& in, push::Receiver& receiver) {
  std::optional<push::Protocol> protocol;
  bool allows_plain_http = false;
  in.Text("format", [&](const std::string& text) {
    protocol = push::ParseProtocol(text);
    return protocol ? absl::OkStatus() : Wrong(R"(write "pyroscope" or "otlp")");
  });
  in.Text("url",
          Into(receiver, [&](const auto& url) { return push::ParseReceiver(url, protocol); }));
  in.Path("headers_file", Into(receiver.headers, push::ReadHeadersFile));
  ReadCredentials(in, receiver.credentials);
  in.Flag("allow_plain_http", allows_plain_http);
  in.Require(in.Has("url"), "url", "give it a url");
  in.Require(allows_plain_http || receiver.url.empty() || !push::ExposesCredentials(receiver),
             "url",
             "the headers or the token would cross the network unencrypted. Write https://, or "
             "allow_plain_http = true");
}

}  // namespace

void ReadCollectSections(ConfigSection& top, CollectConfig& config) {
  top.Section("credentials", [&](auto& in) { ReadCredentials(in, config.credentials); });
  top.Section("inventory", [&](auto& in) { ReadInventory(in, config); });
  top.Section("collect", [&](auto& in) { ReadCollect(in, config); });
  top.Section("rounds", [&](auto& in) { ReadRounds(in, config.rounds); });
  top.Section("breaker", [&](auto& in) { ReadBreaker(in, config.breaker); });
  top.RepeatedSection("campaign", [&](auto& in) { ReadCampaign(in, config.campaigns); });
  top.Section("receive", [&](auto& in) { ReadReceive(in, config.receive); });
  top.Section("metrics", [&](ConfigSection& in) {
    in.Text("listen", Into(config.metrics_listen, ParseListenAddress));
  });
  top.RepeatedSection("forward",
                      [&](auto& in) { ReadForward(in, config.forwards.emplace_back()); });
}

}  // namespace wideprof::fleet

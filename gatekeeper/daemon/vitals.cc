#include "gatekeeper/daemon/vitals.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "gatekeeper/api/metrics_text.h"
#include "userspace/sampler/interrupt_cost.h"

namespace wideprof {
namespace {

constexpr int64_t kMaxSilenceNs = 5 * kSecondNs;

double Seconds(uint64_t ns) { return static_cast<double>(ns) / kSecondNs; }

// Unscaled, since only then do they never fall. The two are counted over the same time.
void AddCounters(const std::vector<CounterTotal>& counters, MetricsText& text) {
  for (const char* name : {"cycles", "instructions"}) {
    bool has_family = false;
    for (const CounterTotal& counter : counters) {
      if (counter.name != name || counter.running_ns == 0) continue;
      if (!std::exchange(has_family, true)) {
        text.Family(absl::StrCat(name, "_total"), "As the hardware counted them, on all CPUs.",
                    "core_type");
      }
      text.Value(counter.core_type, counter.value);
    }
  }
}

}  // namespace

Vitals::Vitals(Core& core)
    : core_(core), interrupt_ns_(MeasureInterruptCostNs()), last_firing_seen_ns_(MonotonicNs()) {}

uint64_t Vitals::Firings() const {
  const auto firings = core_.sampler->firings();
  return std::accumulate(firings.begin(), firings.end(), uint64_t{0});
}

void Vitals::Work() {
  const int64_t now_ns = MonotonicNs();
  const Subscriptions::Rates rates = core_.sampler->subscriptions().rates();
  if (rates == rates_ && now_ns < last_tick_ns_ + kSecondNs) return;
  rates_ = rates;
  last_tick_ns_ = now_ns;
  is_governing_ = rates.wanted_hz > rates.reserved_hz;
  const uint64_t firings = Firings();
  // Only the clock is sure to fire, also on an idle machine.
  const ContinuousConfig& continuous = core_.config.continuous;
  const bool must_fire = continuous.enabled && std::ranges::count(continuous.events, "cpu") != 0;
  if (std::exchange(firings_, firings) != firings || !must_fire) last_firing_seen_ns_ = now_ns;
  const uint64_t cost_ns = core_.sampler->sampling_cost_ns() + firings * interrupt_ns_;
  core_.sampler->subscriptions().Throttle(governor_.Tick(
      {now_ns, core_.sampler->host().cpus, cost_ns, firings, rates.wanted_hz, rates.reserved_hz},
      core_.config.limits.cpu_budget_percent));
}

absl::Status Vitals::Health() {
  if (Firings() == firings_ && MonotonicNs() - last_firing_seen_ns_ > kMaxSilenceNs) {
    return absl::UnavailableError("sampling has stopped: no event has fired for 5 s");
  }
  if (core_.spool->health().ok()) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("dumps can't be stored: ", core_.spool->health().message()));
}

std::string Vitals::Metrics(size_t live_requests, uint64_t refused_connections) {
  MetricsText text;
  text.Family("healthy", "1 while samples come and dumps are stored.").Value(Health().ok() ? 1 : 0);
  AddCounters(core_.host_counters->Read(), text);

  const auto firings = core_.sampler->firings();
  text.Family("firings_total", "Firings of sampled events that lost nothing.", "outcome")
      .Value("sampled", firings[WP_OUTCOME_SENT])
      .Value("idle", firings[WP_OUTCOME_IDLE])
      .Value("filtered", firings[WP_OUTCOME_FILTERED]);
  text.Family("lost_samples_total", "Firings that should have given a sample.", "reason")
      .Value("buffer_full", firings[WP_OUTCOME_BUFFER_FULL])
      .Value("skipped_by_kernel", firings[WP_OUTCOME_SKIPPED]);
  const Cost cost = core_.sampler->cost();
  text.Family("own_cpu_seconds_total", "What profiling has cost.", "part")
      .Value("bpf", Seconds(cost.bpf_ns))
      .Value("processes", Seconds(cost.process_ns))
      .Value("interrupts", Seconds(Firings() * interrupt_ns_));
  text.Family("rate_factor", "The share of users' rates that the CPU budget allows.")
      .Value(governor_.factor());
  text.Family("sampling_hertz", "Firings a second on each CPU, over all events.")
      .Value(std::max(rates_.reserved_hz, rates_.wanted_hz * governor_.factor()));

  text.Family("live_requests", "Profiles and counts being taken for clients.").Value(live_requests);
  text.Family("requests_total", "Requests, by their HTTP status.", "status");
  for (const auto& [status, count] : core_.requests.by_status) text.Value(status, count);
  text.Family("refusals_total", "Requests and connections over a limit.", "limit")
      .Value("connections", refused_connections);
  for (const auto& [limit, count] : core_.requests.refusals_by_limit) text.Value(limit, count);

  const SpoolCounters& spool = core_.spool->counters();
  text.Family("spool_bytes", "Disk space that the spool takes.")
      .Value(core_.spool->index().bytes());
  text.Family("spool_windows_total", "What has become of windows.", "fate")
      .Value("written", spool.written)
      .Value("lost", spool.lost)
      .Value("thinned", spool.thinned)
      .Value("expired", spool.expired)
      .Value("dropped", spool.dropped);
  text.Family("spool_disk_full_total", "Times that a window did not fit on the disk.")
      .Value(spool.disk_full);
  core_.pusher->AddMetrics(text);
  return text.text();
}

}  // namespace wideprof

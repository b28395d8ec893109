#include "userspace/fleet/collect/metrics.h"

namespace wideprof::fleet {
namespace {

void AddHosts(const HostTable& hosts, MetricsText& text) {
  std::map<std::string, int> by_state = {{"up", 0}, {"failing", 0}, {"unasked", 0}, {"pushing", 0}};
  int skewed = 0;
  for (const auto& [key, host] : hosts.all()) {
    if (!host->is_listed && !host->pushes()) continue;
    const bool is_failing = !host->pull_error.empty() || !host->profile_error.empty();
    ++by_state[host->pushes()                    ? "pushing"
               : is_failing                      ? "failing"
               : host->last_contact_unix_ns == 0 ? "unasked"
                                                 : "up"];
    skewed += host->clock_skew_s != 0 ? 1 : 0;
  }
  text.Family("collector_hosts", "Hosts that are listed, or push.", "state");
  for (const auto& [state, count] : by_state) text.Value(state, count);
  text.Family("collector_skewed_hosts", "Hosts whose clock is far from ours.").Value(skewed);
}

}  // namespace

void AddMetrics(const Core& core, const Puller& puller, const ProfileSchedule& schedule,
                MetricsText& text) {
  const CollectCounts& counts = core.counts;
  AddHosts(core.hosts, text);
  text.Family("collector_dumps_total", "Dumps that were new to the store.", "road");
  for (size_t road = 0; road < kRoadNames.size(); ++road)
    text.Value(kRoadNames[road], counts.dumps[road]);
  text.Family("collector_failures_total", "Requests to and from hosts that failed.", "road");
  for (size_t road = 0; road < kRoadNames.size(); ++road)
    text.Value(kRoadNames[road], counts.failures[road]);
  text.Family("collector_dump_bytes_total", "The size of the new dumps.").Value(counts.dump_bytes);
  text.Family("collector_duplicate_dumps_total", "Dumps that the store had already.")
      .Value(counts.duplicates);
  text.Family("collector_missed_windows_total", "Windows that never reached the store.")
      .Value(counts.missed_windows);
  text.Family("collector_missed_picks_total", "Profiles of rounds that were never taken.")
      .Value(schedule.missed());
  text.Family("collector_pulls", "Hosts whose spool is due.", "state")
      .Value("running", puller.running())
      .Value("waiting", puller.waiting());
  text.Family("collector_profiles_running", "For rounds and campaigns.").Value(schedule.running());
  text.Family("collector_breaker_open", "1 while no profile is started but probes.")
      .Value(schedule.breaker().is_open() ? 1 : 0);
  text.Family("collector_breaker_trips_total", "Times that the breaker opened.")
      .Value(schedule.breaker().trips());
  text.Family("collector_binaries_total", "Binaries that hosts were asked for.", "fate")
      .Value("stored", counts.binaries)
      .Value("failed", counts.binary_failures);
  text.Family("collector_wanted_binaries", "Binaries that are yet to come.")
      .Value(core.wanted.size());
  text.Family("collector_buffered_bytes", "Of dumps on their way.").Value(Body::BytesHeld());
  text.Family("collector_store_failures_total", "Writes to the store that failed.")
      .Value(counts.store_failures);
  text.Family("collector_inventory_failures_total", "Readings of the inventory that failed.")
      .Value(counts.inventory_failures);
}

}  // namespace wideprof::fleet

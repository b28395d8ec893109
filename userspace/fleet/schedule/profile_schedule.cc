#include "userspace/fleet/schedule/profile_schedule.h"

#include <algorithm>

namespace wideprof::fleet {
namespace {

using Purpose = ProfileOrder::Purpose;

constexpr uint32_t kTries = 4;
constexpr int64_t kProbeNs = 200 * kMillisecondNs;

api::ProfileRequest RequestFor(const EventRate& event, int64_t duration_ns) {
  return {duration_ns, event.frequency_hz, event.period, {event.name}};
}

int64_t EndOf(const Campaign& campaign) { return campaign.start_unix_ns + campaign.duration_ns; }

int64_t WindowStart(const Campaign& campaign, int64_t now_ns) {
  return now_ns - (now_ns - campaign.start_unix_ns) % campaign.window_ns;
}

}  // namespace

uint32_t FailuresAfter(uint32_t failures, const ProfileOrder& order, ProfileOutcome outcome) {
  if (outcome == ProfileOutcome::kSucceeded) return 0;
  const bool has_given_up = outcome == ProfileOutcome::kFailed && order.tries_left == 1;
  return failures + (has_given_up ? 1 : 0);
}

ProfileSchedule::ProfileSchedule(const CollectConfig& config, int64_t start_ns)
    : config_(config),
      start_ns_(start_ns),
      breaker_(config.breaker),
      next_round_ns_(config.rounds.events.empty() ? INT64_MAX : start_ns) {
  for (const Campaign& campaign : config.campaigns)
    next_window_ns_.push_back(campaign.start_unix_ns);
}

void ProfileSchedule::AddRound(int64_t round, absl::Span<const Candidate> hosts,
                               std::optional<int64_t> at_ns) {
  const RoundsConfig& rounds = config_.rounds;
  for (const Pick& pick : PlanRound(rounds, round, hosts)) {
    if (!at_ns && pick.start_unix_ns < start_ns_) continue;
    const int64_t start_ns = at_ns.value_or(pick.start_unix_ns);
    const Candidate& host = hosts[pick.host];
    for (const EventRate& event : rounds.events) {
      unfinished_ns_.insert(start_ns);
      waiting_.emplace(
          start_ns,
          ProfileOrder{
              .url = std::string(host.url),
              .key = absl::StrCat("round/", round * rounds.interval_ns, "/", host.url, "/",
                                  event.name),
              .request = RequestFor(event, rounds.duration_ns),
              .weight = pick.weight * static_cast<double>(rounds.interval_ns) /
                        static_cast<double>(rounds.duration_ns),
              .planned_ns = start_ns,
              .latest_ns = at_ns ? INT64_MAX : start_ns + rounds.interval_ns + rounds.VisitNs(),
              .tries_left = at_ns ? 1 : kTries});
    }
  }
}

void ProfileSchedule::AddCampaignWindow(const Campaign& campaign, int64_t now_ns,
                                        absl::Span<const Candidate> hosts) {
  if (now_ns < campaign.start_unix_ns || now_ns >= EndOf(campaign)) return;
  const int64_t start_ns = WindowStart(campaign, now_ns);
  const int64_t end_ns = std::min(start_ns + campaign.window_ns, EndOf(campaign));
  for (const Candidate& host : hosts) {
    if (!std::ranges::includes(*host.labels, campaign.match)) continue;
    ProfileOrder order = {
        .purpose = Purpose::kCampaign,
        .url = std::string(host.url),
        .key = absl::StrCat("campaign/", campaign.name, "/", start_ns, "/", host.url),
        .campaign = campaign.name,
        .request = RequestFor(campaign.event, end_ns - start_ns),
        .planned_ns = start_ns,
        .latest_ns = end_ns - api::kMinIntervalNs,
        .tries_left = is_once_ ? 1 : kTries};
    order.request.target = campaign.target;
    waiting_.emplace(start_ns, std::move(order));
  }
}

void ProfileSchedule::PlanOnce(int64_t now_ns, Candidates candidates) {
  is_once_ = true;
  const std::vector<Candidate> hosts = candidates();
  if (!config_.rounds.events.empty()) AddRound(now_ns / config_.rounds.interval_ns, hosts, now_ns);
  for (const Campaign& campaign : config_.campaigns) AddCampaignWindow(campaign, now_ns, hosts);
  next_round_ns_ = INT64_MAX;
  std::ranges::fill(next_window_ns_, INT64_MAX);
}

void ProfileSchedule::Plan(int64_t now_ns, Candidates candidates) {
  const int64_t interval_ns = config_.rounds.interval_ns;
  while (next_round_ns_ <= now_ns) {
    // After a pause, or a step of the clock, older rounds' orders would be too late.
    const int64_t round = std::max(next_round_ns_, now_ns - interval_ns) / interval_ns;
    AddRound(round, candidates(), std::nullopt);
    next_round_ns_ = (round + 1) * interval_ns;
  }
  for (size_t i = 0; i < next_window_ns_.size(); ++i) {
    if (next_window_ns_[i] > now_ns) continue;
    const Campaign& campaign = config_.campaigns[i];
    AddCampaignWindow(campaign, now_ns, candidates());
    const int64_t next_ns = WindowStart(campaign, now_ns) + campaign.window_ns;
    next_window_ns_[i] = next_ns < EndOf(campaign) ? next_ns : INT64_MAX;
  }
}

// Of a few hosts at random, the one that has failed least, so that dead ones do not keep it open.
ProfileOrder ProfileSchedule::MakeProbe(int64_t now_ns, absl::Span<const Candidate> hosts) const {
  const Candidate* host = nullptr;
  for (const char* toss : {"a", "b", "c", "d"}) {
    const Candidate& drawn = hosts[Draw(config_.rounds.seed, now_ns, toss) % hosts.size()];
    if (host == nullptr || drawn.failures < host->failures) host = &drawn;
  }
  return {.purpose = Purpose::kProbe,
          .url = std::string(host->url),
          .request = RequestFor({.frequency_hz = 19}, kProbeNs)};
}

std::vector<ProfileOrder> ProfileSchedule::TakeDue(int64_t now_ns, Candidates candidates) {
  last_turn_ns_ = now_ns;
  Plan(now_ns, candidates);
  std::vector<ProfileOrder> due;
  if (!is_once_ && breaker_.next_probe_ns() <= now_ns) {
    const std::vector<Candidate> hosts = candidates();
    breaker_.StartProbe();
    hosts.empty() ? breaker_.CountProbe(false, now_ns) : due.push_back(MakeProbe(now_ns, hosts));
  }
  for (auto next = waiting_.begin(); next != waiting_.end() && next->first <= now_ns;) {
    ProfileOrder& order = next->second;
    if (order.latest_ns < now_ns || (is_once_ && breaker_.is_open())) {
      Drop(order, true);
      next = waiting_.erase(next);
      continue;
    }
    if (breaker_.is_open() || running_ >= config_.max_profiles) break;
    uint32_t& on_host = running_by_url_and_campaign_[{order.url, order.campaign}];
    if (on_host >= (order.campaign.empty() ? config_.rounds.events_at_once : 1)) {
      ++next;
      continue;
    }
    ++on_host;
    ++running_;
    // A campaign's window ends on time, however late it starts.
    if (!order.campaign.empty())
      order.request.duration_ns = order.latest_ns + api::kMinIntervalNs - now_ns;
    due.push_back(std::move(order));
    next = waiting_.erase(next);
  }
  return due;
}

void ProfileSchedule::Finish(ProfileOrder order, ProfileOutcome outcome, int64_t now_ns) {
  const bool succeeded = outcome == ProfileOutcome::kSucceeded;
  if (order.purpose == Purpose::kProbe) return breaker_.CountProbe(succeeded, now_ns);
  --running_;
  const auto on_host = running_by_url_and_campaign_.find(std::pair(order.url, order.campaign));
  if (--on_host->second == 0) running_by_url_and_campaign_.erase(on_host);
  if (!order.is_retry && (succeeded || outcome == ProfileOutcome::kFailed))
    breaker_.Count(succeeded, now_ns);
  if (succeeded || outcome == ProfileOutcome::kNotNeeded) return Drop(order, false);
  if (--order.tries_left == 0) return Drop(order, true);
  order.is_retry = true;
  const int64_t retry_ns = now_ns + (order.latest_ns - order.planned_ns) / (2 * kTries);
  waiting_.emplace(retry_ns, std::move(order));
}

void ProfileSchedule::Drop(const ProfileOrder& order, bool is_missed) {
  if (order.purpose != Purpose::kRound) return;
  unfinished_ns_.erase(unfinished_ns_.find(order.planned_ns));
  missed_ += is_missed ? 1 : 0;
}

int64_t ProfileSchedule::next_ns() const {
  int64_t next_ns = std::min(next_round_ns_, is_once_ ? INT64_MAX : breaker_.next_probe_ns());
  for (const int64_t window_ns : next_window_ns_) next_ns = std::min(next_ns, window_ns);
  // Those that were due by the last turn wait for another to finish.
  const auto order = waiting_.upper_bound(last_turn_ns_);
  return order == waiting_.end() ? next_ns : std::min(next_ns, order->first);
}

int64_t ProfileSchedule::FinishedUntilNs(int64_t now_ns) const {
  return std::min(
      {now_ns, next_round_ns_, unfinished_ns_.empty() ? now_ns : *unfinished_ns_.begin()});
}

}  // namespace wideprof::fleet

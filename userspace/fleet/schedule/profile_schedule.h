// Decides which profiles to start: for rounds, campaigns and the breaker's probes. It reads no
// clock and touches no network, so a fleet can be simulated with it. Times are Unix nanoseconds.
//
//   for (ProfileOrder& order : schedule.TakeDue(now, candidates)) ...ask the host...
//   schedule.Finish(order, outcome, now);
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "userspace/fleet/schedule/breaker.h"
#include "userspace/fleet/schedule/rounds.h"

namespace wideprof::fleet {

struct ProfileOrder {
  enum class Purpose { kRound, kCampaign, kProbe };

  Purpose purpose = Purpose::kRound;
  std::string url;
  std::string key;  // the dump's, in the store. A probe's dump is not kept
  std::string campaign;
  api::ProfileRequest request;
  // Of a dump that lasts as long as was asked: 1 / the chance that a moment of a host is in it.
  double weight = 1;
  int64_t planned_ns = 0;
  int64_t latest_ns = 0;  // to start by
  uint32_t tries_left = 1;
  bool is_retry = false;
};

enum class ProfileOutcome {
  kSucceeded,
  kFailed,
  kNotNeeded,  // the store has it, a spool holds that event, or the target is not on the host
  kNotStored,  // through no fault of the host
};

// A host's Candidate::failures, once an order has ended so.
uint32_t FailuresAfter(uint32_t failures, const ProfileOrder& order, ProfileOutcome outcome);

class ProfileSchedule {
 public:
  using Candidates = absl::FunctionRef<std::vector<Candidate>()>;

  // Plans nothing for before `start_ns`. `config` must outlive it.
  ProfileSchedule(const CollectConfig& config, int64_t start_ns);
  // In place of a plan over time: all of the present round and campaign windows at once, and no
  // more.
  void PlanOnce(int64_t now_ns, Candidates candidates);

  std::vector<ProfileOrder> TakeDue(int64_t now_ns, Candidates candidates);
  // For every order that was taken. A failed one is tried again, with its weight, a few times.
  void Finish(ProfileOrder order, ProfileOutcome outcome, int64_t now_ns);
  // When TakeDue next has something to do, unless an order is finished first.
  int64_t next_ns() const;

  bool idle() const { return waiting_.empty() && running_ == 0; }
  // Where another schedule would have to start, to finish this one's work.
  int64_t FinishedUntilNs(int64_t now_ns) const;
  const Breaker& breaker() const { return breaker_; }
  uint32_t running() const { return running_; }
  // Rounds' orders that came to nothing, which leave the totals short.
  uint64_t missed() const { return missed_; }

 private:
  void Plan(int64_t now_ns, Candidates candidates);
  void AddRound(int64_t round, absl::Span<const Candidate> hosts, std::optional<int64_t> at_ns);
  void AddCampaignWindow(const Campaign& campaign, int64_t now_ns,
                         absl::Span<const Candidate> hosts);
  ProfileOrder MakeProbe(int64_t now_ns, absl::Span<const Candidate> hosts) const;
  void Drop(const ProfileOrder& order, bool is_missed);

  const CollectConfig& config_;
  const int64_t start_ns_;
  Breaker breaker_;
  bool is_once_ = false;
  int64_t last_turn_ns_ = 0;
  int64_t next_round_ns_;
  std::vector<int64_t> next_window_ns_;           // for each campaign
  std::multimap<int64_t, ProfileOrder> waiting_;  // by when each is due
  std::multiset<int64_t> unfinished_ns_;          // when each order of a round was planned for
  uint32_t running_ = 0;
  absl::flat_hash_map<std::pair<std::string, std::string>, uint32_t> running_by_url_and_campaign_;
  uint64_t missed_ = 0;
};

}  // namespace wideprof::fleet

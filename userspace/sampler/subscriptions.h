// Who wants which samples. Tells the kernel and the events, hands each sample to those that it is
// for, and keeps each one's account of the firings that gave it none.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "userspace/base/job_pool.h"
#include "userspace/sampler/event_sources.h"
#include "userspace/sampler/target.h"
#include "userspace/tracker/stack_resolver.h"

namespace wideprof {

struct SubscriptionConfig {
  std::vector<SampledEvent> events;
  Target target;
  // Its rates hold when the others' are lowered.
  bool is_reserved = true;
  // Gets each sample with its index in `events`, and its weight at this subscription's rate.
  // Returns false for one that it counts as outside its target.
  std::function<bool(const ResolvedSample&, EventId, uint64_t weight)> sink;
};

class Subscriptions;

// Gets the samples taken from its start until End. Must not outlive its sampler.
class Subscription {
 public:
  ~Subscription();

  // Samples taken before `end_ns` may still come.
  void End(int64_t end_ns);

  // For each event. With thinning, the share of its firings that would have been this one's.
  std::vector<Unsampled> unsampled();
  // The lowest rate at which it got a sample, if that was below the one that it asked for.
  std::optional<uint32_t> lowered_hz() const { return lowered_hz_; }
  uint64_t stacks_finished_late() const { return stacks_finished_late_; }

 private:
  friend class Subscriptions;
  using Outcomes = std::array<uint64_t, WP_OUTCOME_COUNT>;
  struct Account {
    int slot = 0;
    Outcomes settled{};  // the slot's, when they were last added to `share`
    std::array<double, WP_OUTCOME_COUNT> share{};
    uint64_t taken = 0;
  };

  Subscription(Subscriptions& all, SubscriptionConfig config, int number, int64_t start_ns)
      : all_(all), config_(std::move(config)), number_(number), start_ns_(start_ns) {}

  bool is_open() const { return end_ns_ == INT64_MAX; }
  Outcomes Count(const Account& account) const;
  void Settle();
  void Take(const ResolvedSample& sample);

  Subscriptions& all_;
  const SubscriptionConfig config_;
  const int number_;
  const int64_t start_ns_;
  int64_t end_ns_ = INT64_MAX;
  std::vector<Account> accounts_;
  std::shared_ptr<BpfLink> fork_link_;
  std::optional<uint32_t> lowered_hz_;
  uint64_t stacks_finished_late_ = 0;
};

class Subscriptions {
 public:
  // Firings a second on one CPU, over all events.
  struct Rates {
    double wanted_hz = 0;
    double reserved_hz = 0;
    bool operator==(const Rates&) const = default;
  };

  Subscriptions(SamplerPrograms& programs, JobPool& jobs)
      : programs_(programs), jobs_(jobs), sources_(programs) {}

  // It gets the samples taken from `start_ns` on, which is now or just before.
  absl::StatusOr<std::unique_ptr<Subscription>> Add(SubscriptionConfig config, int64_t start_ns);

  void Deliver(const ResolvedSample& sample);

  // Lowers the real rates to `factor` of what is wanted, but not below what is reserved.
  void Throttle(double factor);
  Rates rates() const { return rates_; }

  // For CPUs that have come online.
  absl::Status Reopen(const CpuList& cpus);

 private:
  friend class Subscription;

  absl::Status FollowProcesses(Subscription& subscription, const wp_mark& mark);
  EventSources::Demand DemandOn(int slot, const CpuList& online, uint32_t& subscribers);
  // Brings the kernel and the events in line with the open subscriptions.
  absl::Status Apply();

  SamplerPrograms& programs_;
  JobPool& jobs_;
  EventSources sources_;
  std::array<Subscription*, WP_MAX_SUBSCRIPTIONS> members_{};
  std::weak_ptr<BpfLink> fork_link_;
  uint32_t last_mark_ = 0;
  double factor_ = 1;
  Rates rates_;
};

}  // namespace wideprof

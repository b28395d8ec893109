#include "userspace/sampler/subscriptions.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"

namespace wideprof {
namespace {

// What an event with a fixed period is taken to fire at, since nobody knows.
constexpr double kFixedPeriodHz = 100;

// How many of an event's firings make one of a subscriber's.
double ThinningOf(uint32_t event_hz, const SampledEvent& wanted) {
  const uint32_t wanted_hz = wanted.description.frequency_hz;
  return wanted_hz != 0 && event_hz > wanted_hz ? static_cast<double>(event_hz) / wanted_hz : 1;
}

// Reading procfs can block on a process, so the descendants are found in a job.
void MarkDescendantsJob(JobContext& job) {
  absl::string_view request = job.request();
  const wp_mark mark = *TakeJobMessageHead<wp_mark>(request);
  std::vector<uint32_t> pids;
  while (const auto pid = TakeJobMessageHead<uint32_t>(request)) pids.push_back(*pid);
  MarkDescendants(job.files()[0].get(), pids, mark);
}

}  // namespace

Subscription::~Subscription() {
  End(0);
  all_.members_[number_] = nullptr;
}

void Subscription::End(int64_t end_ns) {
  if (!is_open()) return;
  Settle();
  end_ns_ = end_ns;
  fork_link_ = nullptr;
  all_.Apply().IgnoreError();
}

Subscription::Outcomes Subscription::Count(const Account& account) const {
  Outcomes outcomes{};
  const absl::Span<wp_cpu> cpus = all_.programs_.cpus();
  for (size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (!config_.target.IncludesCpu(static_cast<int>(cpu))) continue;
    for (size_t i = 0; i < outcomes.size(); ++i) {
      outcomes[i] += cpus[cpu].events[account.slot].outcomes[i];
    }
  }
  return outcomes;
}

void Subscription::Settle() {
  if (!is_open()) return;
  for (size_t event = 0; event < accounts_.size(); ++event) {
    Account& account = accounts_[event];
    const Outcomes now = Count(account);
    const double thinning =
        ThinningOf(all_.programs_.event(account.slot).hz, config_.events[event]);
    for (size_t i = 0; i < now.size(); ++i) {
      account.share[i] += static_cast<double>(now[i] - account.settled[i]) / thinning;
    }
    account.settled = now;
  }
}

std::vector<Unsampled> Subscription::unsampled() {
  Settle();
  std::vector<Unsampled> result;
  for (const Account& account : accounts_) {
    const auto count = [&account](wp_outcome outcome) -> uint64_t {
      return std::llround(account.share[outcome]);
    };
    Unsampled& unsampled = result.emplace_back(Unsampled{.idle = count(WP_OUTCOME_IDLE)});
    // What was sent and has not come here was someone else's, or is still on its way.
    const uint64_t busy = count(WP_OUTCOME_SENT) + count(WP_OUTCOME_FILTERED);
    unsampled.filtered = busy - std::min(busy, account.taken);
    // Nothing says whose a lost firing was, so losses are shared out as the samples are.
    const double sent = account.share[WP_OUTCOME_SENT];
    const double ours = sent > account.taken ? account.taken / sent : 1;
    for (const auto& [outcome, reason] : {std::pair(WP_OUTCOME_BUFFER_FULL, "buffer_full"),
                                          std::pair(WP_OUTCOME_SKIPPED, "skipped_by_kernel")}) {
      const uint64_t lost = std::llround(account.share[outcome] * ours);
      if (lost != 0) unsampled.lost[reason] = lost;
      unsampled.filtered += count(outcome) - lost;
    }
  }
  return result;
}

void Subscription::Take(const ResolvedSample& sample) {
  // The number may have been another subscription's when the sample was taken.
  const auto time_ns = static_cast<int64_t>(sample.head.time_ns);
  if (time_ns < start_ns_ || time_ns >= end_ns_) return;
  if (!config_.target.IncludesCpu(static_cast<int>(sample.cpu))) return;
  for (size_t event = 0; event < accounts_.size(); ++event) {
    if (accounts_[event].slot != sample.head.event) continue;
    const double weight = static_cast<double>(sample.head.weight) *
                          ThinningOf(sample.head.event_hz, config_.events[event]);
    if (!config_.sink(sample, event, std::llround(weight))) continue;
    ++accounts_[event].taken;
    if (sample.head.event_hz < config_.events[event].description.frequency_hz) {
      lowered_hz_ = std::min(lowered_hz_.value_or(UINT32_MAX), uint32_t{sample.head.event_hz});
    }
    stacks_finished_late_ += sample.head.has_copy;
  }
}

absl::StatusOr<std::unique_ptr<Subscription>> Subscriptions::Add(SubscriptionConfig config,
                                                                 int64_t start_ns) {
  auto* const free = std::ranges::find(members_, nullptr);
  if (free == members_.end()) {
    return absl::ResourceExhaustedError(
        absl::StrCat(WP_MAX_SUBSCRIPTIONS, " profiles are being taken already. Retry in a minute"));
  }
  const auto number = static_cast<uint32_t>(free - members_.begin());
  std::unique_ptr<Subscription> added(new Subscription(*this, std::move(config), number, start_ns));
  *free = added.get();
  wp_subscription shared = {.target = added->config_.target.ForKernel({number, ++last_mark_})};
  if (!added->config_.target.pids.empty())
    RETURN_IF_ERROR(FollowProcesses(*added, shared.target.mark));
  for (const SampledEvent& event : added->config_.events) {
    ASSIGN_OR_RETURN(const int slot, sources_.SlotFor(event));
    Subscription::Account& account = added->accounts_.emplace_back(Subscription::Account{slot});
    account.settled = added->Count(account);
    shared.hz[slot] = event.description.frequency_hz;
  }
  programs_.subscription(number) = shared;
  RETURN_IF_ERROR(Apply());
  return added;
}

absl::Status Subscriptions::FollowProcesses(Subscription& subscription, const wp_mark& mark) {
  subscription.fork_link_ = fork_link_.lock();
  if (!subscription.fork_link_) {
    ASSIGN_OR_RETURN(BpfLink link, programs_.AttachToForks());
    fork_link_ = subscription.fork_link_ = std::make_shared<BpfLink>(std::move(link));
  }
  std::string request = JobMessage(mark);
  for (const uint32_t pid : subscription.config_.target.pids) {
    RETURN_IF_ERROR(MarkProcess(programs_.marks_fd(), pid, mark));
    request += JobMessage(pid);
  }
  if (jobs_.Start({MarkDescendantsJob,
                   request,
                   {programs_.marks_fd()},
                   10 * kSecondNs,
                   [](absl::string_view) {},
                   [](bool) {}})) {
    return absl::OkStatus();
  }
  return absl::UnavailableError("can't start a job to find the processes' descendants. Try again");
}

EventSources::Demand Subscriptions::DemandOn(int slot, const CpuList& online,
                                             uint32_t& subscribers) {
  EventSources::Demand demand;
  const SampledEvent* fastest = nullptr;
  std::optional<uint32_t> reserved_hz;
  for (const Subscription* member : members_) {
    for (size_t i = 0; member != nullptr && member->is_open() && i < member->accounts_.size();
         ++i) {
      if (member->accounts_[i].slot != slot) continue;
      subscribers |= 1U << member->number_;
      const SampledEvent& event = member->config_.events[i];
      const uint32_t hz = event.description.frequency_hz;
      if (fastest == nullptr || hz > fastest->description.frequency_hz) fastest = &event;
      if (member->config_.is_reserved) reserved_hz = std::max(reserved_hz.value_or(0), hz);
      std::ranges::copy_if(online, std::back_inserter(demand.cpus), [&](int cpu) {
        return member->config_.target.IncludesCpu(cpu) &&
               (event.cpus.empty() || std::ranges::binary_search(event.cpus, cpu));
      });
    }
  }
  if (fastest == nullptr) return demand;
  std::ranges::sort(demand.cpus);
  demand.cpus.erase(std::unique(demand.cpus.begin(), demand.cpus.end()), demand.cpus.end());

  const uint32_t wanted_hz = fastest->description.frequency_hz;
  if (wanted_hz == 0) {
    demand.period = std::llround(static_cast<double>(fastest->attributes.sample_period) /
                                 (reserved_hz ? 1 : std::max(factor_, 1e-4)));
    rates_.wanted_hz += kFixedPeriodHz;
    rates_.reserved_hz += reserved_hz ? kFixedPeriodHz : 0;
    return demand;
  }
  demand.hz = std::max({1U, reserved_hz.value_or(0), static_cast<uint32_t>(wanted_hz * factor_)});
  if (fastest->is_clock) {
    demand.period =
        demand.hz == wanted_hz ? fastest->attributes.sample_period : kSecondNs / demand.hz;
  }
  rates_.wanted_hz += wanted_hz;
  rates_.reserved_hz += reserved_hz.value_or(0);
  return demand;
}

absl::Status Subscriptions::Apply() {
  // What fired so far was thinned by the old rates.
  for (Subscription* member : members_) {
    if (member != nullptr) member->Settle();
  }
  const CpuList online = OnlineCpus();
  rates_ = {};
  absl::Status status;
  for (int slot = 0; slot < WP_MAX_EVENTS; ++slot) {
    uint32_t subscribers = 0;
    EventSources::Demand demand = DemandOn(slot, online, subscribers);
    std::atomic_ref(programs_.event(slot).subscribers)
        .store(subscribers, std::memory_order_release);
    status.Update(sources_.Meet(slot, std::move(demand)));
  }
  return status;
}

void Subscriptions::Deliver(const ResolvedSample& sample) {
  for (uint32_t rest = sample.head.subscribers; rest != 0; rest &= rest - 1) {
    if (Subscription* member = members_[std::countr_zero(rest)]) member->Take(sample);
  }
}

void Subscriptions::Throttle(double factor) {
  if (std::exchange(factor_, factor) != factor) Apply().IgnoreError();
}

absl::Status Subscriptions::Reopen(const CpuList& cpus) {
  for (const int cpu : cpus) sources_.Forget(cpu);
  return Apply();
}

}  // namespace wideprof

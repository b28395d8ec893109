#include "gatekeeper/policy/limits.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace wideprof {
namespace {

constexpr int64_t kMinuteNs = 60 * kSecondNs;
constexpr int64_t kHourNs = 60 * kMinuteNs;
constexpr uint32_t kUsualFrequencyHz = 99;
constexpr char kLimitPayload[] = "wideprof/limit";
constexpr char kRetryPayload[] = "wideprof/retry_after_s";
constexpr char kBudgetKey[] = "seconds_per_hour_per_user";
constexpr char kSharedAccount[] = "the users beyond the ledger's size";

std::string InWords(int64_t ns) { return absl::FormatDuration(absl::Nanoseconds(ns)); }

int64_t WholeSecondsNs(int64_t ns) { return ns / kSecondNs * kSecondNs; }

// With no wait, `words` must say what to ask for instead.
absl::Status Refuse(absl::string_view key, int64_t wait_ns, const auto&... words) {
  const int64_t wait_s = (wait_ns + kSecondNs - 1) / kSecondNs;
  absl::Status status = absl::ResourceExhaustedError(absl::StrCat(
      "over the limit ", key, ": ", words..., wait_s > 0 ? absl::StrCat(" ", wait_s, " s") : ""));
  status.SetPayload(kLimitPayload, absl::Cord(key));
  status.SetPayload(kRetryPayload, absl::Cord(absl::StrCat(wait_s)));
  return status;
}

struct RateCap {
  const char* frequency_key;
  uint32_t max_hz;
  const char* period_key;
  uint64_t min_period;
};

RateCap CapOf(const LimitsConfig& limits, EventKind kind) {
  if (kind == EventKind::kCounter) {
    return {"max_counter_frequency_hz", limits.max_counter_frequency_hz, "min_counter_period",
            limits.min_counter_period};
  }
  if (kind == EventKind::kSoftware) {
    return {"max_software_frequency_hz", limits.max_software_frequency_hz, "min_software_period",
            limits.min_software_period};
  }
  return {"max_frequency_hz", limits.max_frequency_hz, "max_frequency_hz",
          uint64_t{kSecondNs} / limits.max_frequency_hz};
}

// Returns the frequency to sample at.
absl::StatusOr<uint32_t> CheckRate(const LimitsConfig& limits, const Demand& demand) {
  uint32_t usual_hz = kUsualFrequencyHz;
  for (const EventKind kind : demand.events) {
    const RateCap cap = CapOf(limits, kind);
    if (demand.period != 0 && demand.period < cap.min_period) {
      return Refuse(cap.period_key, 0, "a period of ", demand.period,
                    " is too short. Retry now with -c ", cap.min_period, " or more");
    }
    if (demand.period == 0 && demand.frequency_hz > cap.max_hz) {
      return Refuse(cap.frequency_key, 0, demand.frequency_hz,
                    " Hz is too fast. Retry now with -F ", cap.max_hz, " or less");
    }
    usual_hz = std::min(usual_hz, cap.max_hz);
  }
  return demand.frequency_hz != 0 ? demand.frequency_hz : usual_hz;
}

// Time counts for an hour after its request ends. Whole minutes keep an account's list short.
int64_t ExpiryOf(int64_t end_ns) {
  return (end_ns + kMinuteNs - 1) / kMinuteNs * kMinuteNs + kHourNs;
}

}  // namespace

EventKind KindOfEvent(const perf_event_attr& attributes) {
  if (attributes.type != PERF_TYPE_SOFTWARE) return EventKind::kCounter;
  return attributes.config <= PERF_COUNT_SW_TASK_CLOCK ? EventKind::kCpu : EventKind::kSoftware;
}

std::optional<Refusal> RefusalOf(const absl::Status& status) {
  const auto limit = status.GetPayload(kLimitPayload);
  const auto retry = status.GetPayload(kRetryPayload);
  Refusal refusal;
  if (!limit || !retry || !absl::SimpleAtoi(std::string(*retry), &refusal.retry_after_s)) {
    return std::nullopt;
  }
  refusal.limit = std::string(*limit);
  return refusal;
}

std::string Ledger::AccountFor(const Caller& caller, int64_t now_ns) {
  // Only time removes a charge, so no crowd of new accounts can flush one.
  if (now_ns >= next_sweep_ns_) {
    next_sweep_ns_ = now_ns + kMinuteNs;
    for (auto& [account, charges] : charges_) {
      std::erase_if(charges, [&](const Charge& charge) { return charge.expiry_ns <= now_ns; });
    }
    absl::erase_if(charges_, [](const auto& entry) { return entry.second.empty(); });
  }
  const bool has_room = charges_.size() < kMaxAccounts || charges_.contains(caller.account);
  return has_room ? caller.account : kSharedAccount;
}

absl::Status Ledger::CheckConcurrency(const LimitsConfig& limits, const std::string& account,
                                      bool is_read, int64_t now_ns) const {
  struct Cap {
    const char* key;
    uint32_t max;
    bool is_per_user;
  };
  const Cap live[] = {{"max_concurrent_per_user", limits.max_concurrent_per_user, true},
                      {"max_concurrent", limits.max_concurrent, false}};
  const Cap reads[] = {
      {"max_concurrent_reads_per_user", limits.max_concurrent_reads_per_user, true},
      {"max_concurrent_reads", limits.max_concurrent_reads, false}};
  for (const Cap& cap : is_read ? reads : live) {
    std::vector<int64_t> ends_ns;
    for (const auto& [id, other] : running_) {
      if (other.is_read == is_read && (!cap.is_per_user || other.account == account)) {
        ends_ns.push_back(other.start_ns + other.reserved_ns);
      }
    }
    if (ends_ns.size() < cap.max) continue;
    std::ranges::sort(ends_ns, std::greater());
    return Refuse(cap.key, std::max(kSecondNs, ends_ns[cap.max - 1] - now_ns),
                  cap.is_per_user ? account : "this machine", " may run ", cap.max,
                  " at a time. Retry when one ends, or in");
  }
  return absl::OkStatus();
}

std::vector<Ledger::Charge> Ledger::ChargesOf(const std::string& account, int64_t now_ns) const {
  std::vector<Charge> charges;
  if (const auto past = charges_.find(account); past != charges_.end()) charges = past->second;
  std::erase_if(charges, [&](const Charge& charge) { return charge.expiry_ns <= now_ns; });
  for (const auto& [id, other] : running_) {
    if (other.is_read || other.account != account) continue;
    charges.push_back(
        {ExpiryOf(std::max(now_ns, other.start_ns + other.reserved_ns)), other.reserved_ns});
  }
  std::ranges::sort(charges, {}, &Charge::expiry_ns);
  return charges;
}

absl::StatusOr<Ticket> Ledger::Admit(const LimitsConfig& limits, const Caller& caller,
                                     const Demand& demand, int64_t now_ns) {
  if (demand.duration_ns < 0) return absl::InvalidArgumentError("the duration is negative");
  Ticket ticket = {
      .frequency_hz = demand.frequency_hz != 0 ? demand.frequency_hz : kUsualFrequencyHz,
      .duration_ns = demand.duration_ns};
  if (caller.is_root) return ticket;

  ASSIGN_OR_RETURN(ticket.frequency_hz, CheckRate(limits, demand));
  const int64_t budget_ns = limits.seconds_per_hour_per_user * kSecondNs;
  const int64_t longest_ns = std::min(limits.max_duration_ns, budget_ns);
  const char* longest_key = longest_ns == limits.max_duration_ns ? "max_duration" : kBudgetKey;
  if (demand.duration_ns > longest_ns) {
    return Refuse(demand.duration_ns > limits.max_duration_ns ? "max_duration" : kBudgetKey, 0,
                  InWords(demand.duration_ns), " is too long. Retry now with -d ",
                  InWords(longest_ns), " or less");
  }
  std::string account = AccountFor(caller, now_ns);
  RETURN_IF_ERROR(CheckConcurrency(limits, account, false, now_ns));

  const std::vector<Charge> charges = ChargesOf(account, now_ns);
  int64_t left_ns = budget_ns;
  for (const Charge& charge : charges) left_ns -= charge.amount_ns;
  const int64_t needed_ns = std::max(demand.duration_ns, kMinChargeNs);
  if (left_ns < needed_ns) {
    int64_t missing_ns = needed_ns - left_ns;
    const auto enough = std::ranges::find_if(
        charges, [&](const Charge& charge) { return (missing_ns -= charge.amount_ns) <= 0; });
    const int64_t offer_ns = std::max<int64_t>(0, WholeSecondsNs(left_ns));
    return Refuse(kBudgetKey, enough != charges.end() ? enough->expiry_ns - now_ns : kHourNs,
                  account, " has ", offer_ns / kSecondNs, " of ", limits.seconds_per_hour_per_user,
                  " s left. Retry ",
                  offer_ns > 0 ? absl::StrCat("now with -d ", InWords(offer_ns), ", or in") : "in");
  }
  if (demand.duration_ns == 0) {
    ticket.duration_ns = std::min(longest_ns, WholeSecondsNs(left_ns));
    ticket.ended_by = ticket.duration_ns == longest_ns ? longest_key : kBudgetKey;
  }
  ticket.id = ++last_id_;
  running_[ticket.id] = {std::move(account), false, now_ns,
                         std::max(ticket.duration_ns, kMinChargeNs)};
  return ticket;
}

absl::StatusOr<Ticket> Ledger::AdmitRead(const LimitsConfig& limits, const Caller& caller) {
  if (caller.is_root) return Ticket();
  RETURN_IF_ERROR(CheckConcurrency(limits, caller.account, true, 0));
  running_[++last_id_] = {caller.account, true};
  return Ticket{.id = last_id_};
}

void Ledger::Finish(const Ticket& ticket, int64_t now_ns) {
  const auto entry = running_.extract(ticket.id);
  if (entry.empty() || entry.mapped().is_read) return;
  const Running& ended = entry.mapped();
  std::vector<Charge>& charges = charges_[ended.account];
  const int64_t used_ns = std::clamp(now_ns - ended.start_ns, kMinChargeNs, ended.reserved_ns);
  // From its planned end at the latest, which is what refusals have promised.
  const int64_t expiry_ns = ExpiryOf(std::min(now_ns, ended.start_ns + ended.reserved_ns));
  const auto same = std::ranges::find(charges, expiry_ns, &Charge::expiry_ns);
  (same != charges.end() ? *same : charges.emplace_back(Charge{expiry_ns, 0})).amount_ns += used_ns;
}

}  // namespace wideprof

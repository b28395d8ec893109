// How much each caller may ask for.
//
//   ASSIGN_OR_RETURN(Ticket ticket, ledger.Admit(config.limits, caller, demand, now_ns));
//   ...sample at ticket.frequency_hz, for at most ticket.duration_ns
//   ledger.Finish(ticket, later_ns);
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "gatekeeper/policy/caller.h"

namespace wideprof {

enum class EventKind { kCpu, kCounter, kSoftware };

EventKind KindOfEvent(const perf_event_attr& attributes);

// A live request. What is 0 was not asked for.
struct Demand {
  std::vector<EventKind> events;  // none for counters alone
  uint32_t frequency_hz = 0;
  uint64_t period = 0;
  int64_t duration_ns = 0;
};

struct Ticket {
  uint64_t id = 0;
  // As asked, or else 99 Hz or the highest allowed below it.
  uint32_t frequency_hz = 0;
  // As asked, or else the longest allowed now. 0, for root alone, has no end.
  int64_t duration_ns = 0;
  // The key of the limit that chose the duration; empty if none did.
  absl::string_view ended_by;
};

struct Refusal {
  std::string limit;          // its key in [limits]
  int64_t retry_after_s = 0;  // 0 if waiting won't help
};

// The details of a kResourceExhausted from the Ledger; nothing for any other status.
std::optional<Refusal> RefusalOf(const absl::Status& status);

// What each account has used in the last hour, and what runs now. Keep one across reloads. Times
// are on a clock that does not step. Root is exempt from every limit.
class Ledger {
 public:
  // When this many have used time in the last hour, all further ones share one budget.
  static constexpr size_t kMaxAccounts = 4096;
  static constexpr int64_t kMinChargeNs = kSecondNs;

  // Reserves the whole duration.
  absl::StatusOr<Ticket> Admit(const LimitsConfig& limits, const Caller& caller,
                               const Demand& demand, int64_t now_ns);
  // For history, dumps and binaries, which cost no time.
  absl::StatusOr<Ticket> AdmitRead(const LimitsConfig& limits, const Caller& caller);

  // Charges the time that was used, and refunds the rest. Call it for every ticket; a second call
  // does nothing.
  void Finish(const Ticket& ticket, int64_t now_ns);

  size_t accounts() const { return charges_.size(); }

 private:
  struct Charge {
    int64_t expiry_ns;
    int64_t amount_ns;
  };
  struct Running {
    std::string account;
    bool is_read = false;
    int64_t start_ns = 0;
    int64_t reserved_ns = 0;
  };

  std::string AccountFor(const Caller& caller, int64_t now_ns);
  absl::Status CheckConcurrency(const LimitsConfig& limits, const std::string& account,
                                bool is_read, int64_t now_ns) const;
  // Past and promised, in order of expiry.
  std::vector<Charge> ChargesOf(const std::string& account, int64_t now_ns) const;

  absl::flat_hash_map<std::string, std::vector<Charge>> charges_;
  absl::flat_hash_map<uint64_t, Running> running_;
  uint64_t last_id_ = 0;
  int64_t next_sweep_ns_ = 0;
};

}  // namespace wideprof

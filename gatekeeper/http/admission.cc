#include "gatekeeper/http/admission.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"

namespace wideprof::http {
namespace {

constexpr int64_t kBurstNs = 2 * kSecondNs;
constexpr int kFewConnections = 2;  // a stream, and the request that ends it

absl::Status Refusal(absl::string_view why) {
  return absl::ResourceExhaustedError(absl::StrCat(why, ". Retry in 1 s"));
}

}  // namespace

absl::Status Admission::Enter(const std::string& account, bool is_root, int64_t now_ns) {
  if (is_root) {
    if (open_for_root_ >= caps_.for_root) {
      return Refusal(absl::StrCat("root has the limit of ", caps_.for_root, " connections open"));
    }
    ++open_for_root_;
    return absl::OkStatus();
  }
  const auto found = accounts_.find(account);
  Usage usage = found == accounts_.end() ? Usage() : found->second;
  if (usage.open >= caps_.per_account) {
    return Refusal(absl::StrCat("you have the limit of ", caps_.per_account, " connections open"));
  }
  if (usage.paid_until_ns >= now_ns + kBurstNs) {
    return Refusal(absl::StrCat("you are over the limit of ", caps_.per_account_per_second,
                                " connections a second"));
  }
  const bool is_modest =
      usage.open < kFewConnections && usage.paid_until_ns < now_ns + kBurstNs / 2;
  const int shares = is_modest ? 1 : 2;
  if (total_.open >= caps_.total / shares || total_.paid_until_ns >= now_ns + kBurstNs / shares) {
    return Refusal("the daemon has all the connections that it takes");
  }

  const auto charge = [now_ns](Usage& payer, int per_second) {
    ++payer.open;
    payer.paid_until_ns = std::max(payer.paid_until_ns, now_ns) + kSecondNs / per_second;
  };
  charge(usage, caps_.per_account_per_second);
  charge(total_, caps_.total_per_second);
  // An account that is the same as a new one is forgotten, so the caps bound this table too.
  absl::erase_if(accounts_, [now_ns](const auto& entry) {
    return entry.second.open == 0 && entry.second.paid_until_ns <= now_ns;
  });
  accounts_[account] = usage;
  return absl::OkStatus();
}

void Admission::Leave(const std::string& account, bool is_root) {
  if (is_root) {
    --open_for_root_;
  } else {
    --accounts_[account].open;
    --total_.open;
  }
}

}  // namespace wideprof::http

#include "gatekeeper/policy/governor.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/clock.h"

namespace wideprof {
namespace {

// Unspent budget is saved up to this, which pays for loading tables when a profile starts. The same
// bounds a debt, so that one costly moment does not keep rates low for long.
constexpr double kMaxCreditS = 10;
// Savings are spent, and debts repaid, over this time.
constexpr double kHorizonS = 5;
// What a firing costs is noisy and changes slowly; how many come changes with the load, at once.
constexpr double kCostMemoryS = 3;
constexpr double kFiringsMemoryS = 1;
// Each change reprograms every event on every CPU, so smaller ones are not made.
constexpr double kLeastChange = 0.1;

}  // namespace

void Governor::Learn(const Reading& reading, double budget_ns_per_s) {
  const double seconds = static_cast<double>(reading.now_ns - last_->now_ns) / kSecondNs;
  const auto growth = [](uint64_t now, uint64_t then) { return now > then ? now - then : 0; };
  const auto cost_ns = static_cast<double>(growth(reading.cost_ns, last_->cost_ns));
  const auto firings = static_cast<double>(growth(reading.firings, last_->firings));
  credit_s_ =
      std::clamp(credit_s_ + seconds - cost_ns / budget_ns_per_s, -kMaxCreditS, kMaxCreditS);

  const double real_hz = std::max(last_->reserved_hz, factor_ * last_->wanted_hz);
  const double slow = std::exp(-seconds / kCostMemoryS);
  const double fast = std::exp(-seconds / kFiringsMemoryS);
  cost_ns_ = slow * cost_ns_ + cost_ns;
  costed_firings_ = slow * costed_firings_ + firings;
  firings_ = fast * firings_ + firings;
  periods_ = fast * periods_ + real_hz * seconds;
}

double Governor::Tick(const Reading& reading, double budget_percent) {
  const double budget_ns_per_s = budget_percent / 100 * std::max(reading.cpus, 1U) * kSecondNs;
  if (!last_) {
    credit_s_ = kMaxCreditS;
  } else if (reading.now_ns > last_->now_ns) {
    Learn(reading, budget_ns_per_s);
  }
  last_ = reading;
  if (reading.wanted_hz <= reading.reserved_hz) return factor_ = 1;
  if (cost_ns_ <= 0 || costed_firings_ < 1 || periods_ <= 0) return factor_;

  const double ns_per_s_and_hz = cost_ns_ / costed_firings_ * firings_ / periods_;
  // While half of the savings are left, a high cost is taken for a burst that will pass.
  if (factor_ == 1 && credit_s_ > kMaxCreditS / 2) return factor_;
  const double allowed_ns_per_s = budget_ns_per_s * std::max(0.25, 1 + credit_s_ / kHorizonS);
  const double lowest = std::max(kMinFactor, reading.reserved_hz / reading.wanted_hz);
  const double wanted =
      std::clamp(allowed_ns_per_s / (ns_per_s_and_hz * reading.wanted_hz), lowest, 1.0);
  if (wanted == 1 || std::abs(wanted - factor_) > kLeastChange * factor_) factor_ = wanted;
  return factor_;
}

}  // namespace wideprof

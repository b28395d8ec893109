// Keeps the cost of all profiling within [limits] cpu_budget_percent, by lowering rates.
#pragma once

#include <cstdint>
#include <optional>

namespace wideprof {

class Governor {
 public:
  static constexpr double kMinFactor = 0.001;

  struct Reading {
    int64_t now_ns = 0;  // on a clock that does not step
    uint32_t cpus = 1;
    uint64_t cost_ns = 0;  // so far: of the interrupts, and all the work that they cause
    uint64_t firings = 0;  // so far, on all CPUs
    // From now on, on one CPU. The real rate is max(reserved_hz, factor * wanted_hz).
    double wanted_hz = 0;
    double reserved_hz = 0;
  };

  // Returns the factor, up to 1, for the time until the next call. Call it about once a second
  // while more is wanted than reserved, and whenever either changes.
  double Tick(const Reading& reading, double budget_percent);

  double factor() const { return factor_; }

 private:
  void Learn(const Reading& reading, double budget_ns_per_s);

  std::optional<Reading> last_;
  double factor_ = 1;
  // Budget that was left unspent, in seconds' worth; negative when overspent.
  double credit_s_ = 0;
  // Sums in which the past fades.
  double cost_ns_ = 0;
  double costed_firings_ = 0;
  double firings_ = 0;
  double periods_ = 0;
};

}  // namespace wideprof

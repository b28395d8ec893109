// What `stat` measures, as plain data that needs no kernel: it can be summed, sent and printed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/analysis/ratios.h"
#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// The numerator and the denominator of each of kRatioKinds.
inline constexpr size_t kCounterCount = 2 * kRatioKinds.size();
inline const char* CounterName(size_t counter) {
  const RatioKind& kind = kRatioKinds[counter / 2];
  return counter % 2 == 0 ? kind.numerator : kind.denominator;
}

struct Usage {
  uint64_t cpu_ns = 0;
  uint64_t switches = 0;
  uint64_t faults = 0;
  std::array<CounterReading, kCounterCount> counters;

  // For an index in kRatioKinds.
  std::optional<double> RatioOf(size_t kind) const {
    return Divide(counters[2 * kind], counters[2 * kind + 1]);
  }
  // The least among the counters that ran; 0 if none did, and absent if there are none.
  std::optional<double> Coverage() const;

  Usage& operator+=(const Usage& other);
  bool operator==(const Usage&) const = default;
};

// Those of its counters that were enabled, as a dump holds them.
void AppendCounterTotals(const Usage& usage, const std::string& core_type,
                         std::vector<CounterTotal>& totals);

// How a cgroup's CPU limit held it back, together with all below it.
struct Throttling {
  uint64_t periods = 0;  // of the limit, in which it wanted to run
  uint64_t throttled_periods = 0;
  uint64_t throttled_ns = 0;  // summed over CPUs
  bool operator==(const Throttling&) const = default;
};

// These stand for both the process and the cgroup of a row, which then has no pid.
inline constexpr char kIdleName[] = "[idle]";
inline constexpr char kOtherName[] = "[other]";  // the tasks for which there was no room

struct CounterRow {
  int64_t start_unix_ns = 0;
  int64_t duration_ns = 0;
  std::optional<uint32_t> cpu;
  std::string core_type;  // empty unless the machine has several
  // Whose it is; absent for a whole host or CPU. It has no thread, and a process only if `pid` is
  // not 0. Until rows are summed, it has all that is needed to judge who may see it.
  std::optional<Thread> task;
  uint64_t process_start_ns = 0;  // since boot; tells two processes with one pid apart
  Usage usage;
  std::optional<Throttling> throttling;
  bool operator==(const CounterRow&) const = default;
};

enum class CountBy { kHost, kCpu, kProcess, kCgroup };

// Takes "host", "cpu", "process" or "cgroup".
absl::StatusOr<CountBy> ParseCountBy(absl::string_view name);

// Sums rows of one interval. Core types stay apart. CPUs come in order, and the rest with the most
// CPU time first.
std::vector<CounterRow> SumRows(std::vector<CounterRow> rows, CountBy by);

// A sentence for each reason why counters that the machine has are scaled or missing in these rows.
std::vector<std::string> ExplainCoverage(const std::vector<CounterRow>& rows);

}  // namespace wideprof

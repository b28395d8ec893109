#include "userspace/counters/row.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace wideprof {
namespace {

// Leaves only what tells the row from others in this grouping.
void Generalize(CounterRow& row, CountBy by) {
  if (by != CountBy::kCpu) row.cpu.reset();
  if (by != CountBy::kProcess) row.process_start_ns = 0;
  if (!row.task) return;
  Thread& task = *row.task;
  if (by == CountBy::kProcess) {
    task = {.pid = task.pid, .process_name = std::move(task.process_name)};
  } else if (by == CountBy::kCgroup) {
    task = {.cgroup = std::move(task.cgroup), .container = std::move(task.container)};
  } else {
    row.task.reset();
  }
}

using RowKey = std::tuple<std::optional<uint32_t>, std::string, uint32_t, uint64_t, std::string>;

RowKey KeyOf(const CounterRow& row) {
  return {row.cpu, row.core_type, row.task ? row.task->pid : 0, row.process_start_ns,
          row.task ? row.task->process_name + row.task->cgroup : ""};
}

}  // namespace

std::optional<double> Usage::Coverage() const {
  std::optional<double> least;
  for (const CounterReading& counter : counters) {
    const std::optional<double> share = counter.Coverage();
    if (share && (least.value_or(0) == 0 || (*share > 0 && *share < *least))) least = share;
  }
  return least;
}

Usage& Usage::operator+=(const Usage& other) {
  cpu_ns += other.cpu_ns;
  switches += other.switches;
  faults += other.faults;
  for (size_t i = 0; i < kCounterCount; ++i) counters[i] += other.counters[i];
  return *this;
}

void AppendCounterTotals(const Usage& usage, const std::string& core_type,
                         std::vector<CounterTotal>& totals) {
  for (size_t i = 0; i < kCounterCount; ++i) {
    const auto& [value, enabled_ns, running_ns] = usage.counters[i];
    if (enabled_ns == 0) continue;
    totals.push_back({CounterName(i), core_type, value, enabled_ns, running_ns});
  }
}

absl::StatusOr<CountBy> ParseCountBy(absl::string_view name) {
  if (absl::EqualsIgnoreCase(name, "host")) return CountBy::kHost;
  if (absl::EqualsIgnoreCase(name, "cpu")) return CountBy::kCpu;
  if (absl::EqualsIgnoreCase(name, "process")) return CountBy::kProcess;
  if (absl::EqualsIgnoreCase(name, "cgroup")) return CountBy::kCgroup;
  return absl::InvalidArgumentError(
      absl::StrCat("--by takes host, cpu, process or cgroup, not \"", name, "\""));
}

std::vector<CounterRow> SumRows(std::vector<CounterRow> rows, CountBy by) {
  std::vector<CounterRow*> sums;
  absl::flat_hash_map<RowKey, CounterRow*> by_key;
  for (CounterRow& row : rows) {
    Generalize(row, by);
    CounterRow* sum = by_key.try_emplace(KeyOf(row), &row).first->second;
    if (sum == &row) {
      sums.push_back(sum);
      continue;
    }
    sum->usage += row.usage;
    // A cgroup has it once, and it covers those below.
    if (row.throttling) sum->throttling = row.throttling;
  }
  std::ranges::sort(sums, [](const CounterRow* a, const CounterRow* b) {
    if (a->task && b->task && a->usage.cpu_ns != b->usage.cpu_ns) {
      return a->usage.cpu_ns > b->usage.cpu_ns;
    }
    if (a->task.has_value() != b->task.has_value()) return a->task.has_value();
    return KeyOf(*a) < KeyOf(*b);
  });
  std::vector<CounterRow> sorted;
  sorted.reserve(sums.size());
  for (CounterRow* sum : sums) sorted.push_back(std::move(*sum));
  return sorted;
}

std::vector<std::string> ExplainCoverage(const std::vector<CounterRow>& rows) {
  Usage total;
  for (const CounterRow& row : rows) total += row.usage;
  std::vector<absl::string_view> never_ran;
  for (size_t i = 0; i < kCounterCount; ++i) {
    if (total.counters[i].Coverage() == 0) never_ran.emplace_back(CounterName(i));
  }
  std::vector<std::string> sentences;
  if (!never_ran.empty()) {
    sentences.push_back(absl::StrCat(
        absl::StrJoin(never_ran, ", "),
        " never ran: other programs hold the hardware counters. Stop them, or free the one that "
        "the NMI watchdog has (sysctl kernel.nmi_watchdog=0)"));
  }
  if (const double coverage = total.Coverage().value_or(0); coverage > 0 && coverage < 0.999) {
    sentences.emplace_back(
        "there are too few hardware counters, so events take turns. Counts are scaled up from the "
        "share of time given as coverage");
  }
  return sentences;
}

}  // namespace wideprof

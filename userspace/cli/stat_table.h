// Lays out rows of counters for people, wherever they were measured.
#pragma once

#include <string>
#include <vector>

#include "userspace/counters/row.h"

namespace wideprof {

class StatTable {
 public:
  // Beyond `max_rows`, processes and cgroups share one row. With `has_intervals` each row starts
  // with the time of day at which it ended.
  StatTable(CountBy by, size_t max_rows, bool has_intervals)
      : by_(by), max_rows_(max_rows), has_intervals_(has_intervals) {}

  // Takes one interval's rows, as SumRows gives them. Lone rows go under one heading.
  std::string Format(std::vector<CounterRow> rows);

 private:
  const CountBy by_;
  const size_t max_rows_;
  const bool has_intervals_;
  std::string last_heading_;
};

struct HostRows {
  std::string host;
  absl::StatusOr<std::vector<CounterRow>> rows;  // at least one; several for several types of core
};

// A host that failed has a row too, with the cause.
std::string FormatHostRows(const std::vector<HostRows>& hosts);

}  // namespace wideprof

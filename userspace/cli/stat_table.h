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

}  // namespace wideprof

// The table that a named query or a part of the stability report gives.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "userspace/fleet/query/results.h"

namespace wideprof::fleet {

struct Answer {
  // How people want to read a column.
  enum class Kind : uint8_t {
    kText,
    kCount,
    kValue,  // in `unit`
    kShare,
    kChange,  // of a share, with its sign
    kReal,
    kYesNo,  // 1 or 0
  };
  struct Column {
    std::string name;
    Kind kind = Kind::kText;
  };
  // A number is absent where it is unavailable.
  using Cell = std::variant<std::optional<double>, std::string>;

  // Keeps the first rows.
  void Cut(size_t limit);

  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
  size_t rows_left_out = 0;
  std::string unit;
  std::string summary;  // a line on what the rows are, and how many samples they rest on
  std::vector<std::string> notices;
};

// For CSV and JSON, with every number in full.
SqlResult ToSqlResult(const Answer& answer);

// "2027-01-04 13:00:00", as SQL prints times.
std::string FormatUtc(int64_t unix_ns);

}  // namespace wideprof::fleet

// A row as one line of JSON; docs/counters.md lists the keys.
#pragma once

#include <string>

#include "userspace/counters/row.h"

namespace wideprof {

// Ends in a newline.
std::string RowToJson(const CounterRow& row);

// Gives back an equal row, except that bytes of a name that are not UTF-8 stay as "\xNN".
absl::StatusOr<CounterRow> RowFromJson(absl::string_view line);

}  // namespace wideprof

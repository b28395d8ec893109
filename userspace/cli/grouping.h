// The values of --by and --sort.
#pragma once

#include "userspace/analysis/top_table.h"
#include "userspace/base/status.h"

namespace wideprof {

struct Grouping {
  GroupBy by;
  const char* name;
  const char* title;
};

inline constexpr Grouping kFunctions = {GroupBy::kFunction, "function", "Function"};
inline constexpr Grouping kPrograms = {GroupBy::kProgram, "program", "Process"};
inline constexpr char kGroupingNames[] =
    "function, process, program, thread, binary, cgroup or cpu";

absl::StatusOr<Grouping> ParseGrouping(absl::string_view name);

// Whether it asks for the order of total shares, not of self.
absl::StatusOr<bool> ParseSortByTotal(absl::string_view name);

}  // namespace wideprof

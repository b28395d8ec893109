// Prints a query's result.
#pragma once

#include <string>

#include "userspace/base/status.h"
#include "userspace/fleet/query/results.h"

namespace wideprof::fleet {

using SqlFormatter = std::string (*)(const SqlResult&);

// For the value of --format: table, csv or json.
absl::StatusOr<SqlFormatter> FindSqlFormatter(absl::string_view format);

}  // namespace wideprof::fleet

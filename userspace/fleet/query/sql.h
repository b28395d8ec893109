// A user's SQL. DuckDB is no sandbox, so it runs in a job that the kernel confines.
#pragma once

#include "userspace/fleet/query/engine.h"
#include "userspace/fleet/store/catalog.h"

namespace wideprof::fleet {

absl::StatusOr<SqlResult> RunSql(JobRunner& runner, const std::string& store,
                                 const std::string& sql, const SqlLimits& limits,
                                 const std::stop_token& stop);

// The job's own part, once it is confined.
absl::StatusOr<SqlResult> Select(const Snapshot& snapshot, const std::string& sql,
                                 const SqlLimits& limits);

}  // namespace wideprof::fleet

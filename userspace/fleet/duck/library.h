// DuckDB's C API, loaded at the first query: loading takes longer than a cached answer does.
#pragma once

#include <duckdb.h>

#include "userspace/base/shared_library.h"
#include "userspace/base/status.h"

namespace wideprof::fleet {

absl::StatusOr<void*> LoadDuckDb();

}  // namespace wideprof::fleet

// WIDEPROF_DUCK(query) is duckdb_query, once LoadDuckDb has succeeded.
#define WIDEPROF_DUCK(name)                                                    \
  ([] {                                                                        \
    static const auto function =                                               \
        WIDEPROF_FUNCTION_IN(*::wideprof::fleet::LoadDuckDb(), duckdb_##name); \
    return function;                                                           \
  }())

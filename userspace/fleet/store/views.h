// The SQL views, written once for DuckDB and Spark. docs/fleet-store.md describes their columns.
#pragma once

#include <string>
#include <vector>

#include "userspace/fleet/store/catalog.h"

namespace wideprof::fleet {

enum class Dialect { kDuckDb, kSpark };

struct View {
  std::string name;
  std::string select;
};

// Each refers only to earlier ones, and to a table stored_NAME for each of the store's tables.
// DuckDB's also need the function stack_names(shard, node), and Spark's a table stored_stacks
// (shard, id, stack) with its results.
std::vector<View> Views(Dialect dialect);

// DuckDB's stored_NAME tables for a snapshot.
std::vector<View> StoredTables(const Snapshot& snapshot);

// A table with its columns and no rows.
std::string EmptySelect(Table table);

}  // namespace wideprof::fleet

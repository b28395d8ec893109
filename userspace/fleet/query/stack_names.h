// The SQL function stack_names(shard, node): a stack's functions, outermost first. Joining a table
// of lists instead would take gigabytes, even for a query that looks at few stacks.
#pragma once

#include "userspace/fleet/query/dictionaries.h"

namespace wideprof::fleet {

class StackNames {
 public:
  explicit StackNames(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // This must outlive the database's queries.
  void AddTo(const Database& database);

 private:
  absl::Status Fill(const Chunk& input, duckdb_vector output);

  const Snapshot& snapshot_;
  Dictionaries dictionaries_;
};

}  // namespace wideprof::fleet

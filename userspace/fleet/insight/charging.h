// Charges each sample to something on its stack, in one pass over the coarsest table.
#pragma once

#include <string>
#include <vector>

#include "userspace/fleet/query/scan.h"

namespace wideprof::fleet {

// What one shard's stacks are charged to.
struct Charges {
  // A row's keys, and whether an amount counts as its own or only towards its total.
  struct Entry {
    std::vector<std::string> keys;
    bool is_self = true;
  };

  std::vector<std::vector<Entry>> accounts;
  std::vector<int32_t> account_of_node;
};

// The rows' last key is the value of `dimension`, which must be one of a source's. The largest
// `self` comes first.
absl::StatusOr<Rows> Charge(const Query& query, const std::string& dimension,
                            absl::FunctionRef<Charges(const Dictionary&)> charges_of);

}  // namespace wideprof::fleet

// The work of Engine's calls of the same names, with no cache.
#pragma once

#include "userspace/fleet/query/engine.h"
#include "userspace/fleet/query/scan.h"

namespace wideprof::fleet {

absl::StatusOr<Rows> FindTopFunctions(const Query& query, const TopOptions& options);
absl::StatusOr<Rows> FindTopLines(const Query& query, const TopOptions& options);
absl::StatusOr<Rows> FindTotals(const Query& query, const TotalsOptions& options);

// The selection's stacks, with a frame for each function.
struct CallTree {
  struct Function {
    std::string name;
    std::string binary;  // its path; empty for a process or "[other]"
    Binary::Kind kind = Binary::Kind::kRuntime;
    StackEnd end = StackEnd::kComplete;  // of a process's stacks
  };
  struct Node {
    int32_t caller = kNoNode;  // an earlier node. With none, the function is a process
    int32_t function = 0;
    Amount self;
  };

  std::string unit;
  std::vector<Function> functions;
  std::vector<Node> nodes;
};
absl::StatusOr<CallTree> FindCallTree(const Query& query, double min_share);

// Both leave the header's start and the duration to the caller.
SelectedProfile ProfileOfTree(const CallTree& tree, const std::string& event);
absl::StatusOr<SelectedProfile> FindProfileWithLines(const Query& query);

}  // namespace wideprof::fleet

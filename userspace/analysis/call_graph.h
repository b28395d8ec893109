// Who calls whom, and with what weight. Functions go by name, whatever their binaries, and inlined
// calls are calls. A sample counts once for a function or a call, however often it recurs in the
// stack. The samples should be of one event.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace wideprof {

struct CallNode {
  std::string name;
  std::string binary;  // the path of one that has it
  uint64_t self = 0;
  uint64_t total = 0;
};

struct Neighbours {
  struct Call {
    std::string name;
    std::string binary;
    uint64_t weight = 0;
  };
  CallNode function;
  std::vector<Call> callers;  // both have the heaviest first
  std::vector<Call> callees;
};

// With no weights and no calls if no sample has a function of exactly that name.
Neighbours CallersAndCallees(const Profile& profile, absl::string_view name);

// The name that a user means by `text`: itself, or else the only one that holds it, in any case.
// A failure lists the candidates.
absl::StatusOr<std::string> FindFunctionName(const Profile& profile, absl::string_view text);

struct CallGraphLimits {
  size_t max_nodes = 80;
  size_t max_edges = 240;
  double least_node_share = 0.005;  // of the whole profile, by total
  double least_edge_share = 0.001;
};

struct CallGraph {
  struct Edge {
    uint32_t caller = 0;  // both index `nodes`
    uint32_t callee = 0;
    uint64_t weight = 0;
    bool indirect = false;  // some of it passes through functions that were left out
  };
  uint64_t whole = 0;           // the weight of all samples
  std::vector<CallNode> nodes;  // largest total first
  std::vector<Edge> edges;      // heaviest first
};

// The functions that matter most, and the calls between them. A node's heaviest caller stays
// whatever the limits on edges, so that no part of the graph floats.
CallGraph PrunedCallGraph(const Profile& profile, const CallGraphLimits& limits = {});

// Its two choices, as indexes, for a caller that sums by itself. `edges` have the heaviest first.
std::vector<uint32_t> NodesThatMatter(const std::vector<CallNode>& nodes, uint64_t whole,
                                      const CallGraphLimits& limits);
std::vector<size_t> EdgesThatMatter(const std::vector<CallGraph::Edge>& edges, uint64_t whole,
                                    const CallGraphLimits& limits);

}  // namespace wideprof

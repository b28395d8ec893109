// Who calls whom in a selection. It is exact at any size, as a tree without its small paths is not.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "userspace/fleet/query/engine.h"

namespace wideprof::fleet {

// Functions go by name, and a sample counts once for each function and call, however it recurs.
struct Calls {
  struct Function {
    std::string name;
    std::string binary;  // the path of one that has it
    double self = 0;
    double total = 0;
  };
  struct Edge {
    std::string caller;
    std::string callee;
    double value = 0;
    bool indirect = false;  // some of it passes through functions that were left out
  };

  std::vector<Function> functions;  // those that were asked for, in their order
  std::vector<Edge> edges;          // the heaviest first
};

// Its direct callers and callees.
absl::StatusOr<Calls> CallsAround(Engine& engine, const Selection& selection,
                                  const std::string& function, const std::stop_token& stop);

// The calls among these, passing over all others.
absl::StatusOr<Calls> CallsAmong(Engine& engine, const Selection& selection,
                                 const std::vector<std::string>& functions,
                                 const std::stop_token& stop);

}  // namespace wideprof::fleet

// A selection's call graph.
#include "userspace/analysis/call_graph.h"

#include "absl/container/flat_hash_map.h"
#include "userspace/fleet/server/calls.h"
#include "userspace/fleet/server/json.h"
#include "userspace/fleet/server/routes.h"

namespace wideprof::fleet {
namespace {

// Stacks would have to be 100 deep on average for more to have the least share of a node.
constexpr size_t kMaxCandidates = 20'000;

uint64_t WeightOf(double value, double scale) { return static_cast<uint64_t>(value * scale); }

}  // namespace

Reply GetCallGraph(const Call& call) {
  ASSIGN_OR_RETURN(const Selection selection, call.Selected());
  ASSIGN_OR_RETURN(const Rows top,
                   call.engine().TopFunctions(selection, {kMaxCandidates, true}, call.stop));
  // Only for choosing: a large fleet's values don't fit in whole numbers.
  const double scale = top.all.value > 0 ? 1e15 / top.all.value : 0;
  const CallGraphLimits limits;
  std::vector<CallNode> candidates;
  absl::flat_hash_map<std::string, uint32_t> indexes;
  for (const Row& row : top.rows) {
    if (!indexes.try_emplace(row.keys[0]).second) continue;
    candidates.push_back(
        {row.keys[0], "", WeightOf(row.self.value, scale), WeightOf(row.total.value, scale)});
  }
  const uint64_t whole = WeightOf(top.all.value, scale);
  std::vector<std::string> names;
  for (const uint32_t chosen : NodesThatMatter(candidates, whole, limits)) {
    indexes[candidates[chosen].name] = names.size();
    names.push_back(candidates[chosen].name);
  }
  ASSIGN_OR_RETURN(const Calls calls, CallsAmong(call.engine(), selection, names, call.stop));

  Json answer = JsonOf(top.unit, top.all);
  answer["nodes"] = answer["edges"] = Json::array();
  for (const auto& [name, binary, self, total] : calls.functions)
    answer["nodes"].push_back(
        {{"name", name}, {"binary", binary}, {"self", self}, {"total", total}});
  std::vector<CallGraph::Edge> edges;
  edges.reserve(calls.edges.size());
  for (const Calls::Edge& edge : calls.edges)
    edges.push_back({indexes[edge.caller], indexes[edge.callee], WeightOf(edge.value, scale)});
  for (const size_t kept : EdgesThatMatter(edges, whole, limits)) {
    answer["edges"].push_back({{"caller", edges[kept].caller},
                               {"callee", edges[kept].callee},
                               {"value", calls.edges[kept].value},
                               {"indirect", calls.edges[kept].indirect}});
  }
  return JsonContent(answer);
}

}  // namespace wideprof::fleet

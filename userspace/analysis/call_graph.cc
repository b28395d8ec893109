#include "userspace/analysis/call_graph.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/analysis/stack_walk.h"
#include "userspace/analysis/top_table.h"

namespace wideprof {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

// Sums the calls between the rows that are `kept`, and of those only the ones that touch `focus`
// if there is one. A call's weight is what passes while it is on the stack.
class CallSums {
 public:
  CallSums(const FrameKeys& keys, const std::vector<char>& kept, uint32_t focus)
      : keys_(keys), kept_(kept), focus_(focus) {}

  void Enter(FrameId frame) {
    for (const uint32_t row : keys_[frame]) {
      const Level above = levels_.back();
      if (!kept_[row]) {
        levels_.push_back({above.row, kNone, /*skipped=*/true});
        continue;
      }
      levels_.push_back({row, kNone, /*skipped=*/false});
      if (above.row == kNone || (focus_ != kNone && row != focus_ && above.row != focus_)) continue;
      const auto [entry, added] = ids_.try_emplace({above.row, row}, edges_.size());
      if (added) {
        edges_.push_back({above.row, row});
        times_on_stack_.push_back(0);
      }
      const uint32_t edge = levels_.back().edge = entry->second;
      edges_[edge].indirect |= above.skipped;
      if (times_on_stack_[edge]++ == 0) edges_[edge].weight -= passed_;
    }
  }
  void Leave(FrameId frame) {
    for (size_t left = keys_[frame].size(); left > 0; --left, levels_.pop_back()) {
      const uint32_t edge = levels_.back().edge;
      if (edge != kNone && --times_on_stack_[edge] == 0) edges_[edge].weight += passed_;
    }
  }
  void Visit(const Sample& sample) { passed_ += sample.weight; }

  // Between rows, heaviest first.
  std::vector<CallGraph::Edge> TakeEdges() {
    std::ranges::sort(edges_, [](const CallGraph::Edge& a, const CallGraph::Edge& b) {
      return std::tie(b.weight, a.caller, a.callee) < std::tie(a.weight, b.caller, b.callee);
    });
    return std::move(edges_);
  }

 private:
  struct Level {
    uint32_t row;  // the nearest that is kept
    uint32_t edge;
    bool skipped;
  };

  const FrameKeys& keys_;
  const std::vector<char>& kept_;
  const uint32_t focus_;
  std::vector<Level> levels_ = {{kNone, kNone, false}};
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> ids_;
  std::vector<CallGraph::Edge> edges_;
  std::vector<uint32_t> times_on_stack_;
  uint64_t passed_ = 0;
};

std::vector<CallGraph::Edge> SumCalls(const Profile& profile, const FrameKeys& keys,
                                      const std::vector<char>& kept, uint32_t focus) {
  CallSums sums(keys, kept, focus);
  WalkStacks(profile, profile.samples, sums);
  return sums.TakeEdges();
}

CallNode NodeOf(const TopRow& row) {
  return {row.name, row.binary.value_or(""), row.self, row.total};
}

// By totals alone, the long chain from the entry point would crowd out where the time is spent.
// So rows are taken in turn by self and by total.
std::vector<uint32_t> RowsThatMatter(const auto& rows, uint64_t whole,
                                     const CallGraphLimits& limits) {
  const double least = limits.least_node_share * whole;
  size_t limit = limits.max_nodes;
  std::vector<uint32_t> by_total;
  for (uint32_t i = 0; i < rows.size(); ++i) {
    if (rows[i].total != 0 && rows[i].total >= least) by_total.push_back(i);
  }
  std::ranges::stable_sort(by_total, std::greater(), [&](uint32_t i) { return rows[i].total; });
  std::vector<uint32_t> by_self = by_total;
  std::ranges::stable_sort(by_self, std::greater(), [&](uint32_t i) { return rows[i].self; });
  std::vector<char> taken(rows.size());
  for (size_t rank = 0; rank < by_total.size(); ++rank) {
    for (const uint32_t row : {by_self[rank], by_total[rank]}) {
      if (limit > 0 && !std::exchange(taken[row], true)) --limit;
    }
  }
  std::erase_if(by_total, [&](uint32_t row) { return !taken[row]; });
  return by_total;
}

}  // namespace

Neighbours CallersAndCallees(const Profile& profile, absl::string_view name) {
  const auto [rows, keys] = SumByFrames(profile, GroupBy::kFunctionName);
  const uint32_t focus = std::ranges::find(rows, name, &TopRow::name) - rows.begin();
  if (focus == rows.size()) return {{std::string(name)}};
  Neighbours found = {NodeOf(rows[focus])};
  const std::vector<char> all(rows.size(), true);
  for (const CallGraph::Edge& edge : SumCalls(profile, keys, all, focus)) {
    const auto call = [&](const TopRow& other) {
      return Neighbours::Call{other.name, other.binary.value_or(""), edge.weight};
    };
    if (edge.callee == focus) found.callers.push_back(call(rows[edge.caller]));
    if (edge.caller == focus) found.callees.push_back(call(rows[edge.callee]));
  }
  return found;
}

absl::StatusOr<std::string> FindFunctionName(const Profile& profile, absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  std::vector<std::string> candidates;
  for (TopRow& row : TopTable(profile, GroupBy::kFunctionName)) {
    if (row.name == text) return std::move(row.name);
    if (absl::StrContains(absl::AsciiStrToLower(row.name), lower)) {
      candidates.push_back(std::move(row.name));
    }
  }
  if (candidates.size() == 1) return candidates[0];
  if (candidates.empty()) {
    return absl::NotFoundError(absl::StrCat("no sample has a function named \"", text,
                                            "\". wideprof report -n all lists them"));
  }
  constexpr size_t kListed = 5;
  return absl::InvalidArgumentError(absl::StrCat(
      "\"", text, "\" is in the names of ", candidates.size(), " functions. Choose one, such as: ",
      absl::StrJoin(absl::MakeSpan(candidates).subspan(0, kListed), "; ")));
}

CallGraph PrunedCallGraph(const Profile& profile, const CallGraphLimits& limits) {
  const auto [rows, keys] = SumByFrames(profile, GroupBy::kFunctionName);
  CallGraph graph;
  for (const TopRow& row : rows) graph.whole += row.self;
  std::vector<char> kept(rows.size());
  std::vector<uint32_t> node_of_row(rows.size());
  for (const uint32_t row : RowsThatMatter(rows, graph.whole, limits)) {
    kept[row] = true;
    node_of_row[row] = graph.nodes.size();
    graph.nodes.push_back(NodeOf(rows[row]));
  }
  const std::vector<CallGraph::Edge> edges = SumCalls(profile, keys, kept, kNone);
  for (const size_t chosen : EdgesThatMatter(edges, graph.whole, limits)) {
    const auto& [caller, callee, weight, indirect] = edges[chosen];
    graph.edges.push_back({node_of_row[caller], node_of_row[callee], weight, indirect});
  }
  return graph;
}

std::vector<uint32_t> NodesThatMatter(const std::vector<CallNode>& nodes, uint64_t whole,
                                      const CallGraphLimits& limits) {
  return RowsThatMatter(nodes, whole, limits);
}

std::vector<size_t> EdgesThatMatter(const std::vector<CallGraph::Edge>& edges, uint64_t whole,
                                    const CallGraphLimits& limits) {
  std::vector<size_t> chosen;
  absl::flat_hash_set<uint32_t> called;
  for (size_t i = 0; i < edges.size(); ++i) {
    const CallGraph::Edge& edge = edges[i];
    const bool holds = edge.caller != edge.callee && called.insert(edge.callee).second;
    if (holds ||
        (chosen.size() < limits.max_edges && edge.weight >= limits.least_edge_share * whole))
      chosen.push_back(i);
  }
  return chosen;
}

}  // namespace wideprof

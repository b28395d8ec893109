#include "userspace/analysis/call_graph.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "tests/userspace/profile/random_profile.h"

namespace wideprof {
namespace {

using Calls = std::map<std::pair<std::string, std::string>, uint64_t>;

// By the definition, one whole stack at a time, without the functions that are not `kept`.
Calls SumPlainly(const Profile& profile, auto kept) {
  Calls sums;
  for (const Sample& sample : profile.samples) {
    std::vector<std::string> stack;
    for (const FrameId id : FramesOf(profile, sample)) {
      const Frame& frame = profile.frames[id];
      if (frame.locations.empty()) stack.emplace_back(frame.binary ? "[kernel]" : "[a\xff]");
      for (size_t i = frame.locations.size(); i-- > 0;)
        stack.push_back(frame.locations[i].function.str());
    }
    std::erase_if(stack, [&](const std::string& name) { return !kept(name); });
    std::set<Calls::key_type> once;
    for (size_t i = 1; i < stack.size(); ++i) once.emplace(stack[i - 1], stack[i]);
    for (const auto& call : once) sums[call] += sample.weight;
  }
  return sums;
}

TEST(CallGraph, NeighboursAgreeWithThePlainSum) {
  const Profile profile = RandomProfile(1, 300);
  Calls expected = SumPlainly(profile, [](const std::string&) { return true; });
  std::erase_if(expected, [](const auto& call) {
    return call.first.first != "f3" && call.first.second != "f3";
  });
  const Neighbours found = CallersAndCallees(profile, "f3");
  Calls calls;
  for (const auto& call : found.callers) calls[{call.name, "f3"}] = call.weight;
  for (const auto& call : found.callees) calls[{"f3", call.name}] = call.weight;
  EXPECT_GT(calls.size(), 3);
  EXPECT_EQ(calls, expected);
}

TEST(CallGraph, PruningJoinsCallsAcrossWhatIsLeftOut) {
  const Profile profile = RandomProfile(2, 300);
  const CallGraph graph = PrunedCallGraph(profile, {.max_nodes = 5, .least_edge_share = 0});
  ASSERT_EQ(graph.nodes.size(), 5);
  Calls calls;
  for (const CallGraph::Edge& edge : graph.edges) {
    calls[{graph.nodes[edge.caller].name, graph.nodes[edge.callee].name}] = edge.weight;
  }
  EXPECT_EQ(calls, SumPlainly(profile, [&](const std::string& name) {
              return std::ranges::count(graph.nodes, name, &CallNode::name) != 0;
            }));
  EXPECT_TRUE(std::ranges::any_of(graph.edges, &CallGraph::Edge::indirect));
}

}  // namespace
}  // namespace wideprof

// Joins the shards' stacks by the names of their functions.
//
// Millions of stacks make a few thousand paths that are wide enough to draw, and a look-up for each
// would take longer than all else. So a first pass adds each path's amount to a slot chosen by its
// hash. A slot has at least the amount of any path in it, so the second pass need only look up the
// paths whose slots are large, and misses none.
#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/text.h"
#include "userspace/fleet/query/queries.h"
#include "userspace/fleet/store/mix.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxNodes = 30'000'000;
constexpr double kLeastShareForSlots = 1e-6;
// Beyond this the second pass reads a shard again, to bound the memory.
constexpr size_t kMaxHeldNodes = 40'000'000;
constexpr int32_t kOtherFunction = 0;

// One shard's part of the selection.
class ShardPaths {
 public:
  ShardPaths(std::shared_ptr<const Dictionary> dictionary, std::vector<Amount> selves)
      : dictionary_(std::move(dictionary)), selves_(std::move(selves)) {
    for (const StoredFunction& function : dictionary_->functions) {
      hashes_.push_back(absl::HashOf(function.name,
                                     BaseName(dictionary_->binaries[function.binary].binary.path)));
    }
  }

  const Dictionary& dictionary() const { return *dictionary_; }
  const std::vector<Amount>& selves() const { return selves_; }

  // Of each node, with its callees. It is above 0 wherever there is a sample, even a weightless
  // one.
  std::vector<double> Totals() const {
    std::vector<double> totals = LargeTable<double>(selves_.size());
    for (size_t id = selves_.size(); id-- > 0;) {
      if (selves_[id].samples != 0) totals[id] += std::max(selves_[id].value, 1e-9);
      const int32_t caller = dictionary_->nodes[id].caller;
      if (caller != kNoNode && totals[id] != 0) totals[caller] += totals[id];
    }
    return totals;
  }

  uint64_t HashOfRoot(int32_t frame) const {
    return Extend(dictionary_->frames[frame].offset, dictionary_->LocationsOf(frame)[0]);
  }
  uint64_t Extend(uint64_t path, const StoredLocation& at) const {
    return Mix(path, hashes_[at.function]);
  }

 private:
  std::shared_ptr<const Dictionary> dictionary_;
  std::vector<Amount> selves_;
  std::vector<uint64_t> hashes_;
};

class TreeBuilder {
 public:
  explicit TreeBuilder(double min_share) : min_share_(min_share) {
    if (min_share >= kLeastShareForSlots) {
      slots_ =
          LargeTable<double>(std::bit_ceil(static_cast<size_t>(std::min(32 / min_share, 8e6))));
    }
    tree_.functions.push_back({"[other]"});
  }

  void Weigh(const ShardPaths& shard) {
    if (slots_.empty()) return;
    const Dictionary& dictionary = shard.dictionary();
    // Each node's total makes way for its path's hash, which only later nodes need.
    std::vector<double> totals = shard.Totals();
    for (size_t id = 0; id < totals.size(); ++id) {
      const double total = totals[id];
      if (total == 0) continue;
      const StoredNode& node = dictionary.nodes[id];
      if (node.caller == kNoNode) {
        all_ += total;
        totals[id] = std::bit_cast<double>(shard.HashOfRoot(node.frame));
        continue;
      }
      auto path = std::bit_cast<uint64_t>(totals[node.caller]);
      const absl::Span<const StoredLocation> locations = dictionary.LocationsOf(node.frame);
      for (size_t i = locations.size(); i-- > 0;)
        SlotOf(path = shard.Extend(path, locations[i])) += total;
      totals[id] = std::bit_cast<double>(path);
    }
  }

  absl::Status Add(const ShardPaths& shard) {
    const Dictionary& dictionary = shard.dictionary();
    const std::vector<Amount>& selves = shard.selves();
    constexpr int32_t kUnused = -1;
    std::vector<int32_t> targets = LargeTable<int32_t>(selves.size());
    for (size_t id = selves.size(); id-- > 0;) {
      const int32_t caller = dictionary.nodes[id].caller;
      if (targets[id] == 0 && selves[id].samples == 0) targets[id] = kUnused;
      if (targets[id] != kUnused && caller != kNoNode) targets[caller] = 1;
    }
    std::vector<int32_t> functions(dictionary.functions.size(), kUnused);
    // A little less, for the rounding in sums.
    const double least = all_ * min_share_ * 0.999;
    for (size_t id = 0; id < selves.size(); ++id) {
      if (targets[id] == kUnused) continue;
      const StoredNode& node = dictionary.nodes[id];
      int32_t at = node.caller == kNoNode ? RootOf(shard, node.frame) : targets[node.caller];
      if (node.caller != kNoNode && !IsOther(at)) {
        const absl::Span<const StoredLocation> locations = dictionary.LocationsOf(node.frame);
        for (size_t i = locations.size(); i-- > 0 && !IsOther(at);) {
          const uint64_t path = shard.Extend(paths_[at], locations[i]);
          if (!slots_.empty() && SlotOf(path) < least) {
            at = ChildOf(at, kOtherFunction, 0);
            break;
          }
          int32_t& function = functions[locations[i].function];
          if (function == kUnused)
            function = FunctionOf(dictionary, locations[i].function, StackEnd::kComplete);
          at = ChildOf(at, function, path);
        }
        if (tree_.nodes.size() > kMaxNodes) {
          return absl::ResourceExhaustedError(
              absl::StrCat("the selection has over ", kMaxNodes,
                           " call paths: narrow it, or leave out the small ones"));
        }
      }
      tree_.nodes[targets[id] = at].self += selves[id];
    }
    return absl::OkStatus();
  }

  // Drops the small paths that shared a slot with a large one.
  CallTree Finish() && {
    if (min_share_ <= 0) return std::move(tree_);
    const std::vector<CallTree::Node> nodes = std::exchange(tree_.nodes, {});
    children_.clear();
    std::vector<double> totals(nodes.size());
    double all = 0;
    for (size_t id = nodes.size(); id-- > 0;) {
      totals[id] += nodes[id].self.value;
      (nodes[id].caller == kNoNode ? all : totals[nodes[id].caller]) += totals[id];
    }
    std::vector<int32_t> targets(nodes.size());
    for (size_t id = 0; id < nodes.size(); ++id) {
      const auto& [caller, function, self] = nodes[id];
      int32_t at = caller == kNoNode ? kNoNode : targets[caller];
      if (at == kNoNode || !IsOther(at)) {
        at = ChildOf(
            at, at == kNoNode || totals[id] >= all * min_share_ ? function : kOtherFunction, 0);
      }
      tree_.nodes[targets[id] = at].self += self;
    }
    return std::move(tree_);
  }

 private:
  double& SlotOf(uint64_t path) { return slots_[path & (slots_.size() - 1)]; }
  bool IsOther(int32_t node) const { return tree_.nodes[node].function == kOtherFunction; }

  int32_t RootOf(const ShardPaths& shard, int32_t frame) {
    const Dictionary& dictionary = shard.dictionary();
    const auto end = static_cast<StackEnd>(dictionary.frames[frame].offset % kStackEndCount);
    return ChildOf(kNoNode, FunctionOf(dictionary, dictionary.LocationsOf(frame)[0].function, end),
                   shard.HashOfRoot(frame));
  }

  int32_t FunctionOf(const Dictionary& dictionary, int32_t id, StackEnd end) {
    const StoredFunction& function = dictionary.functions[id];
    const Binary& binary = dictionary.binaries[function.binary].binary;
    const auto [entry, added] = functions_.try_emplace(
        {function.name, std::string(BaseName(binary.path)), end}, tree_.functions.size());
    if (added) tree_.functions.push_back({function.name, binary.path, binary.kind, end});
    return entry->second;
  }

  int32_t ChildOf(int32_t caller, int32_t function, uint64_t path) {
    const auto [entry, added] = children_.try_emplace({caller, function}, tree_.nodes.size());
    if (added) {
      tree_.nodes.push_back({caller, function});
      paths_.push_back(path);
    }
    return entry->second;
  }

  const double min_share_;
  std::vector<double> slots_;
  double all_ = 0;
  CallTree tree_;
  std::vector<uint64_t> paths_;  // of the tree's nodes, until Finish
  absl::flat_hash_map<std::tuple<std::string, std::string, StackEnd>, int32_t> functions_;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, int32_t> children_;
};

}  // namespace

absl::StatusOr<CallTree> FindCallTree(const Query& query, double min_share) {
  if (!(min_share >= 0 && min_share <= 1))
    return absl::InvalidArgumentError("the least share must be from 0 to 1");
  TreeBuilder builder(min_share);
  std::string unit;
  std::vector<ShardPaths> held;
  size_t nodes = 0;
  RETURN_IF_ERROR(ShardScan::ForEach(query, true, unit, [&](const ShardScan& scan) -> absl::Status {
    ASSIGN_OR_RETURN(std::vector<Amount> selves, scan.SumByNode());
    nodes += selves.size();
    builder.Weigh(held.emplace_back(scan.shared_dictionary(), std::move(selves)));
    if (nodes > kMaxHeldNodes) held.clear();
    return absl::OkStatus();
  }));
  for (const ShardPaths& shard : held) {
    if (query.stop.stop_requested()) return Cancelled();
    RETURN_IF_ERROR(builder.Add(shard));
  }
  if (nodes > kMaxHeldNodes) {
    RETURN_IF_ERROR(
        ShardScan::ForEach(query, true, unit, [&](const ShardScan& scan) -> absl::Status {
          ASSIGN_OR_RETURN(std::vector<Amount> selves, scan.SumByNode());
          return builder.Add(ShardPaths(scan.shared_dictionary(), std::move(selves)));
        }));
  }
  CallTree tree = std::move(builder).Finish();
  tree.unit = unit;
  return tree;
}

}  // namespace wideprof::fleet

// Joins the shards' stacks by the names of their functions.
//
// Millions of stacks make a few thousand paths that are wide enough to draw. So each shard's nodes
// are only summed and linked, which needs no names, and the join goes from the roots down as far as
// the paths stay wide.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/text.h"
#include "userspace/fleet/query/queries.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxNodes = 30'000'000;
// Beyond this, shards are joined in batches, to bound the memory. A path that is narrow in a batch
// may be wide in all, so each keeps far narrower ones than the result does.
constexpr size_t kMaxHeldNodes = 64'000'000;
constexpr double kBatchMargin = 32;
constexpr int32_t kOtherFunction = 0;
constexpr int32_t kNotYet = -1;

// One shard's part of the selection.
struct ShardTree {
  // Node 0 is a root, so here it stands for none.
  struct Links {
    int32_t first_callee = 0;
    int32_t next_sibling = 0;
  };

  ShardTree(std::shared_ptr<const Dictionary> shared, std::vector<Amount> selves)
      : dictionary(std::move(shared)),
        totals(std::move(selves)),
        links(LargeTable<Links>(totals.size())),
        functions(dictionary->functions.size(), kNotYet) {
    for (size_t id = totals.size(); id-- > 0;) {
      if (totals[id].samples == 0) continue;
      const int32_t caller = dictionary->nodes[id].caller;
      if (caller == kNoNode) {
        roots.push_back(id);
      } else {
        totals[caller] += totals[id];
        links[id].next_sibling = std::exchange(links[caller].first_callee, id);
      }
    }
  }

  std::shared_ptr<const Dictionary> dictionary;
  std::vector<Amount> totals;
  std::vector<Links> links;
  std::vector<int32_t> roots;
  std::vector<int32_t> functions;  // the joined tree's id for each of the dictionary's
};

class TreeBuilder {
 public:
  TreeBuilder() { tree_.functions.push_back({"[other]"}); }

  absl::Status Join(std::vector<ShardTree> shards, double min_share, const std::stop_token& stop) {
    double all = 0;
    parts_.clear();
    for (ShardTree& shard : shards) {
      for (const int32_t root : shard.roots) {
        const int32_t frame = shard.dictionary->nodes[root].frame;
        const int32_t process =
            FunctionOf(*shard.dictionary, shard.dictionary->LocationsOf(frame)[0].function,
                       shard.dictionary->EndOf(frame));
        parts_.push_back({&shard, root, 0, process});
        all += shard.totals[root].value;
      }
    }
    AddPaths(kNoNode, 0, 0);
    while (!paths_.empty()) {
      if (stop.stop_requested()) return Cancelled();
      if (tree_.nodes.size() > kMaxNodes) {
        return absl::ResourceExhaustedError(
            absl::StrCat("the selection has over ", kMaxNodes,
                         " call paths: narrow it, or leave out the small ones"));
      }
      const Path path = paths_.back();
      paths_.pop_back();
      parts_.resize(path.end);
      for (size_t i = path.begin; i < path.end; ++i) AddCallees(parts_[i]);
      const Amount callees = AddPaths(path.node, path.end, all * min_share);
      if (path.total.samples == callees.samples) continue;
      tree_.nodes[path.node].self +=
          {path.total.samples - callees.samples, std::max(0.0, path.total.value - callees.value)};
    }
    return absl::OkStatus();
  }

  // Drops what only a batch's margin kept, and the functions that no path has.
  CallTree Finish(double min_share) && {
    if (min_share == 0) return std::move(tree_);
    CallTree joined = std::exchange(tree_, {.functions = {tree_.functions[kOtherFunction]}});
    children_.clear();
    std::vector<double> totals(joined.nodes.size());
    double all = 0;
    for (size_t id = totals.size(); id-- > 0;) {
      const CallTree::Node& node = joined.nodes[id];
      totals[id] += node.self.value;
      (node.caller == kNoNode ? all : totals[node.caller]) += totals[id];
    }
    std::vector<int32_t> functions(joined.functions.size(), kNotYet);
    functions[kOtherFunction] = kOtherFunction;
    std::vector<int32_t> targets(totals.size());
    for (size_t id = 0; id < totals.size(); ++id) {
      const auto& [caller, function, self] = joined.nodes[id];
      int32_t at = caller == kNoNode ? kNoNode : targets[caller];
      if (at == kNoNode || tree_.nodes[at].function != kOtherFunction) {
        const int32_t kept =
            at == kNoNode || totals[id] >= all * min_share ? function : kOtherFunction;
        if (functions[kept] == kNotYet) {
          functions[kept] = tree_.functions.size();
          tree_.functions.push_back(std::move(joined.functions[kept]));
        }
        at = ChildOf(at, functions[kept]);
      }
      tree_.nodes[targets[id] = at].self += self;
    }
    return std::move(tree_);
  }

 private:
  // A shard's share of a path: a node, and one of its frame's locations.
  struct Part {
    ShardTree* shard;
    int32_t node;
    int32_t location;
    int32_t function;
  };
  // A node of the joined tree whose callees are yet to be found.
  struct Path {
    int32_t node;
    size_t begin;  // in `parts_`
    size_t end;
    Amount total;
  };

  void AddPart(ShardTree& shard, int32_t node, int32_t location) {
    const Dictionary& dictionary = *shard.dictionary;
    const int32_t own = dictionary.LocationsOf(dictionary.nodes[node].frame)[location].function;
    int32_t& function = shard.functions[own];
    if (function == kNotYet) function = FunctionOf(dictionary, own, StackEnd::kComplete);
    parts_.push_back({&shard, node, location, function});
  }

  void AddCallees(Part part) {
    ShardTree& shard = *part.shard;
    if (part.location > 0) return AddPart(shard, part.node, part.location - 1);
    const Dictionary& dictionary = *shard.dictionary;
    for (int32_t node = shard.links[part.node].first_callee; node != 0;
         node = shard.links[node].next_sibling) {
      AddPart(shard, node, dictionary.frames[dictionary.nodes[node].frame].locations - 1);
    }
  }

  // Makes a path of each function in the parts from `begin` on, and returns their sum.
  Amount AddPaths(int32_t caller, size_t begin, double least) {
    std::ranges::sort(absl::MakeSpan(parts_).subspan(begin), {}, &Part::function);
    Amount all;
    for (size_t end = begin; begin < parts_.size(); begin = end) {
      const int32_t function = parts_[begin].function;
      Amount total;
      for (; end < parts_.size() && parts_[end].function == function; ++end) {
        total += parts_[end].shard->totals[parts_[end].node];
      }
      all += total;
      const int32_t node = ChildOf(caller, total.value >= least ? function : kOtherFunction);
      total.value >= least ? paths_.push_back({node, begin, end, total})
                           : void(tree_.nodes[node].self += total);
    }
    return all;
  }

  int32_t FunctionOf(const Dictionary& dictionary, int32_t id, StackEnd end) {
    const StoredFunction& function = dictionary.functions[id];
    const Binary& binary = dictionary.binaries[function.binary].binary;
    const auto [entry, added] = functions_.try_emplace(
        {function.name, std::string(BaseName(binary.path)), end}, tree_.functions.size());
    if (added) tree_.functions.push_back({function.name, binary.path, binary.kind, end});
    return entry->second;
  }

  int32_t ChildOf(int32_t caller, int32_t function) {
    const auto [entry, added] = children_.try_emplace({caller, function}, tree_.nodes.size());
    if (added) tree_.nodes.push_back({caller, function});
    return entry->second;
  }

  CallTree tree_;
  std::vector<Part> parts_;
  std::vector<Path> paths_;
  absl::flat_hash_map<std::tuple<std::string, std::string, StackEnd>, int32_t> functions_;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, int32_t> children_;
};

}  // namespace

absl::StatusOr<CallTree> FindCallTree(const Query& query, double min_share) {
  if (!(min_share >= 0 && min_share <= 1))
    return absl::InvalidArgumentError("the least share must be from 0 to 1");
  TreeBuilder builder;
  std::string unit;
  std::mutex mutex;
  std::vector<ShardTree> held;
  size_t held_nodes = 0;
  double batch_share = min_share;
  const auto add = [&](const ShardScan& scan) -> absl::Status {
    ASSIGN_OR_RETURN(std::vector<Amount> selves, scan.SumByNode());
    ShardTree shard(scan.shared_dictionary(), std::move(selves));
    const std::lock_guard lock(mutex);
    if (!held.empty() && held_nodes + shard.totals.size() > kMaxHeldNodes) {
      batch_share = min_share / kBatchMargin;
      held_nodes = 0;
      RETURN_IF_ERROR(builder.Join(std::exchange(held, {}), batch_share, query.stop));
    }
    held_nodes += held.emplace_back(std::move(shard)).totals.size();
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ShardScan::ForEach(query, true, unit, add, ShardScan::kShardsAtOnce));
  RETURN_IF_ERROR(builder.Join(std::move(held), batch_share, query.stop));
  CallTree tree = std::move(builder).Finish(min_share);
  tree.unit = unit;
  return tree;
}

}  // namespace wideprof::fleet

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "userspace/fleet/query/queries.h"
#include "userspace/profile/merge.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxStacksWithLines = 20'000'000;
constexpr uint32_t kNotYet = UINT32_MAX - 1;

// Where a node of ours is in a Profile.
struct Place {
  ThreadId thread = 0;
  StackId stack = kEmptyStack;
  StackEnd end = StackEnd::kComplete;
};

class ProfileBuilder {
 public:
  ProfileBuilder(const std::string& event, const std::string& unit) {
    profile.header.events = {{event, unit}};
    profile.totals.unsampled.resize(1);
  }

  Place RootOf(const std::string& process, StackEnd end) {
    const auto [entry, added] = threads_.try_emplace(process, profile.threads.size());
    if (added) profile.threads.push_back({.process_name = process, .thread_name = process});
    return {entry->second, kEmptyStack, end};
  }

  Place Push(Place caller, FrameId frame) {
    profile.stack_nodes.push_back({caller.stack, frame});
    caller.stack = profile.stack_nodes.size() - 1;
    return caller;
  }

  void AddSamples(const Place& place, Amount amount) {
    all += amount;
    while (amount.samples != 0) {
      const auto count = static_cast<uint32_t>(std::min<uint64_t>(amount.samples, UINT32_MAX));
      const double value = count == amount.samples
                               ? amount.value
                               : std::floor(amount.value * count / amount.samples);
      profile.samples.push_back({.weight = static_cast<uint64_t>(std::min(value, 1.8e19)),
                                 .thread = place.thread,
                                 .stack = place.stack,
                                 .end = place.end,
                                 .count = count});
      amount = {amount.samples - count, amount.value - value};
    }
  }

  Profile profile;
  Amount all;

 private:
  absl::flat_hash_map<std::string, ThreadId> threads_;
};

using Leaves = absl::flat_hash_map<std::pair<int32_t, int32_t>, Amount>;  // by node and frame

void AddLeaves(const Dictionary& dictionary, const Leaves& leaves, ProfileBuilder& builder) {
  Profile& profile = builder.profile;
  std::vector<BinaryId> binaries(dictionary.binaries.size(), kNotYet);
  std::vector<FrameId> frames(dictionary.frames.size(), kNotYet);
  const auto push = [&](const Place& caller, int32_t frame) {
    const int32_t binary = dictionary.frames[frame].binary;
    if (binary == kNoBinary) return caller;
    if (binaries[binary] == kNotYet) {
      binaries[binary] = profile.binaries.size();
      profile.binaries.push_back(dictionary.binaries[binary].binary);
    }
    if (frames[frame] == kNotYet) {
      frames[frame] = profile.frames.size();
      profile.frames.emplace_back(dictionary.FrameAt(frame)).binary = binaries[binary];
    }
    return builder.Push(caller, frames[frame]);
  };
  std::vector<std::pair<std::pair<int32_t, int32_t>, Amount>> ordered(leaves.begin(), leaves.end());
  std::ranges::sort(ordered, {}, [](const auto& leaf) { return leaf.first; });
  std::vector<Place> places(dictionary.nodes.size(), {.stack = kNotYet});
  std::vector<int32_t> missing;
  for (const auto& [leaf, amount] : ordered) {
    const int32_t caller = dictionary.nodes[leaf.first].caller;
    if (caller == kNoNode) continue;
    for (int32_t at = caller; at != kNoNode && places[at].stack == kNotYet;
         at = dictionary.nodes[at].caller) {
      missing.push_back(at);
    }
    for (; !missing.empty(); missing.pop_back()) {
      const StoredNode& node = dictionary.nodes[missing.back()];
      const auto end = dictionary.EndOf(node.frame);
      places[missing.back()] = node.caller == kNoNode
                                   ? builder.RootOf(dictionary.LeafNameOf(node.frame), end)
                                   : push(places[node.caller], node.frame);
    }
    builder.AddSamples(push(places[caller], leaf.second), amount);
  }
}

}  // namespace

SelectedProfile ProfileOfTree(const CallTree& tree, const std::string& event) {
  ProfileBuilder builder(event, tree.unit);
  Profile& profile = builder.profile;
  absl::flat_hash_map<absl::string_view, BinaryId> binaries;
  std::vector<FrameId> frames(tree.functions.size(), kNotYet);
  std::vector<Place> places;
  places.reserve(tree.nodes.size());
  for (const auto& [caller, id, self] : tree.nodes) {
    const CallTree::Function& function = tree.functions[id];
    if (caller == kNoNode) {
      places.push_back(builder.RootOf(function.name, function.end));
    } else if (function.binary.empty() && function.name == kNoStack) {
      places.push_back(places[caller]);
    } else {
      if (frames[id] == kNotYet) {
        const auto [binary, added] = binaries.try_emplace(function.binary, profile.binaries.size());
        if (added) profile.binaries.push_back({function.kind, function.binary});
        frames[id] = profile.frames.size();
        profile.frames.push_back({.binary = binary->second, .locations = {{function.name}}});
      }
      places.push_back(builder.Push(places[caller], frames[id]));
    }
    builder.AddSamples(places.back(), self);
  }
  return {std::move(profile), builder.all};
}

absl::StatusOr<SelectedProfile> FindProfileWithLines(const Query& query) {
  SelectedProfile result;
  std::vector<Profile> profiles;
  std::string unit;
  size_t room = kMaxStacksWithLines;
  RETURN_IF_ERROR(ShardScan::ForEach(query, true, unit, [&](const ShardScan& scan) {
    Leaves leaves;
    RETURN_IF_ERROR(scan.Read({Grain::kSamples, true, true}, [&](const SelectedRows& in) {
      if (leaves.size() > room) return;
      for (const uint16_t row : in.rows) leaves[{in.node[row], in.frame[row]}] += in.AmountAt(row);
    }));
    if (leaves.size() > room) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the selection has over ", kMaxStacksWithLines,
                       " distinct stacks: narrow it, or do without lines"));
    }
    room -= leaves.size();
    ProfileBuilder builder(query.selection.event, unit);
    AddLeaves(scan.dictionary(), leaves, builder);
    result.all += builder.all;
    profiles.push_back(std::move(builder.profile));
    return absl::OkStatus();
  }));
  if (profiles.empty()) return ProfileOfTree({}, query.selection.event);
  result.profile = MergeProfiles(std::move(profiles));
  return result;
}

}  // namespace wideprof::fleet

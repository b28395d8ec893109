#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/byte_reader.h"
#include "userspace/base/byte_writer.h"
#include "userspace/base/text.h"
#include "userspace/fleet/query/queries.h"

namespace wideprof::fleet {
namespace {

struct Sums {
  Amount self;
  Amount total;
};

// Joins the rows of shards by their keys.
class Ranking {
 public:
  explicit Ranking(const TopOptions& options) : options_(options) {}

  // Lets the caller add a shard's rows, while other shards wait.
  [[nodiscard]] std::unique_lock<std::mutex> StartShard(const Amount& all) {
    std::unique_lock lock(mutex_);
    all_ += all;
    return lock;
  }

  // The first key is the function.
  void Add(absl::Span<const absl::string_view> keys, const Sums& sums) {
    if (sums.total.samples == 0 || (!options_.function.empty() && keys[0] != options_.function))
      return;
    key_.clear();
    for (const absl::string_view key : keys) AppendText(key_, key);
    Sums& joined = sums_[key_];
    joined.self += sums.self;
    joined.total += sums.total;
  }

  void MoveTo(Rows& result) const {
    std::vector<const std::pair<const std::string, Sums>*> order;
    order.reserve(sums_.size());
    for (const auto& entry : sums_) order.push_back(&entry);
    const auto end = order.begin() + std::min(options_.limit, order.size());
    std::ranges::partial_sort(order, end, {}, [&](const auto* entry) {
      const auto& [self, total] = entry->second;
      return std::tuple(options_.by_total ? -total.value : -self.value, -total.value, -self.value,
                        absl::string_view(entry->first));
    });
    result.all = all_;
    result.distinct = order.size();
    for (auto entry = order.begin(); entry != end; ++entry) {
      Row& row = result.rows.emplace_back(
          Row{.self = (*entry)->second.self, .total = (*entry)->second.total});
      for (ByteReader keys((*entry)->first); !keys.empty();) row.keys.emplace_back(keys.ReadText());
    }
  }

 private:
  const TopOptions& options_;
  std::mutex mutex_;
  Amount all_;
  std::string key_;
  absl::flat_hash_map<std::string, Sums> sums_;
};

// Passes each node's amount on to its caller, and calls `visit` with the sum for each but the
// roots.
void SumUpwards(const Dictionary& dictionary, std::vector<Amount>& amounts, Amount& all,
                auto visit) {
  for (size_t id = amounts.size(); id-- > 0;) {
    const Amount amount = amounts[id];
    if (amount.samples == 0) continue;
    const StoredNode& node = dictionary.nodes[id];
    (node.caller == kNoNode ? all : amounts[node.caller]) += amount;
    if (node.caller != kNoNode) visit(node, amount);
  }
}

absl::Status AddFunctions(const ShardScan& scan, Ranking& ranking) {
  Amount all;
  const Dictionary& dictionary = scan.dictionary();
  ASSIGN_OR_RETURN(std::vector<Amount> amounts, scan.SumByNode());
  std::vector<Sums> of_frame = LargeTable<Sums>(dictionary.frames.size());
  std::vector<Sums> of_function(dictionary.functions.size());
  for (size_t id = 0; id < amounts.size(); ++id) {
    if (amounts[id].samples != 0) of_frame[dictionary.nodes[id].frame].self += amounts[id];
  }
  const auto add_total = [&](int32_t frame, uint32_t repeats, const Amount& amount) {
    for (const StoredLocation& at : dictionary.LocationsOf(frame)) {
      if ((repeats & 1) == 0) of_function[at.function].total += amount;
      repeats >>= 1;
    }
  };
  SumUpwards(dictionary, amounts, all, [&](const StoredNode& node, const Amount& amount) {
    node.repeats == 0 ? void(of_frame[node.frame].total += amount)
                      : add_total(node.frame, node.repeats, amount);
  });
  for (size_t frame = 0; frame < of_frame.size(); ++frame) {
    const auto& [self, total] = of_frame[frame];
    if (self.samples != 0) of_function[dictionary.LocationsOf(frame)[0].function].self += self;
    if (total.samples != 0) add_total(frame, 0, total);
  }
  const auto lock = ranking.StartShard(all);
  for (size_t id = 0; id < of_function.size(); ++id) {
    const StoredFunction& function = dictionary.functions[id];
    ranking.Add({function.name, BaseName(dictionary.binaries[function.binary].binary.path)},
                of_function[id]);
  }
  return absl::OkStatus();
}

// Whether the line of a frame's location is further out on the stack too.
bool LineRepeats(const Dictionary& dictionary, int32_t caller, int32_t frame, size_t index) {
  const StoredLocation& own = dictionary.LocationsOf(frame)[index];
  const auto has_line = [&](int32_t other, size_t from) {
    return dictionary.frames[other].binary == dictionary.frames[frame].binary &&
           std::ranges::any_of(
               dictionary.LocationsOf(other).subspan(from), [&](const StoredLocation& at) {
                 return at.function == own.function && at.file == own.file && at.line == own.line;
               });
  };
  if (has_line(frame, index + 1)) return true;
  for (; caller != kNoNode; caller = dictionary.nodes[caller].caller) {
    if (has_line(dictionary.nodes[caller].frame, 0)) return true;
  }
  return false;
}

absl::Status AddLines(const ShardScan& scan, const TopOptions& options, Ranking& ranking) {
  Amount all;
  const Dictionary& dictionary = scan.dictionary();
  std::vector<bool> repeats(dictionary.nodes.size());
  for (size_t id = 0; id < repeats.size(); ++id) repeats[id] = dictionary.nodes[id].repeats != 0;
  std::vector<Amount> of_leaf_node = LargeTable<Amount>(dictionary.nodes.size());
  std::vector<Amount> of_leaf_frame = LargeTable<Amount>(dictionary.frames.size());
  absl::flat_hash_map<std::pair<int32_t, int32_t>, Amount> recursive_leaves;
  RETURN_IF_ERROR(scan.Read({Grain::kSamples, true, true}, [&](const SelectedRows& in) {
    for (const uint16_t row : in.rows) {
      const int32_t node = in.node[row];
      of_leaf_node[node] += in.AmountAt(row);
      (repeats[node] ? recursive_leaves[{node, in.frame[row]}] : of_leaf_frame[in.frame[row]]) +=
          in.AmountAt(row);
    }
  }));

  const auto is_wanted = [&](const StoredLocation& at) {
    return options.function.empty() || dictionary.functions[at.function].name == options.function;
  };
  std::vector<Sums> of_location = LargeTable<Sums>(dictionary.locations.size());
  const auto add_total = [&](const StoredNode& node, int32_t frame, const Amount& amount) {
    const StoredFrame& stored = dictionary.frames[frame];
    for (int32_t i = 0; i < stored.locations; ++i) {
      if (!is_wanted(dictionary.locations[stored.first_location + i])) continue;
      if ((node.repeats >> i & 1) != 0 && LineRepeats(dictionary, node.caller, frame, i)) continue;
      of_location[stored.first_location + i].total += amount;
    }
  };
  const auto add_leaf = [&](const StoredNode& node, int32_t frame, const Amount& amount) {
    of_location[dictionary.frames[frame].first_location].self += amount;
    add_total(node, frame, amount);
  };
  for (size_t frame = 0; frame < of_leaf_frame.size(); ++frame)
    add_leaf({}, frame, of_leaf_frame[frame]);
  for (const auto& [leaf, amount] : recursive_leaves)
    add_leaf(dictionary.nodes[leaf.first], leaf.second, amount);
  // A leaf's node says only which functions it is in, so from here on its amount is its caller's.
  for (size_t id = 0; id < of_leaf_node.size(); ++id) {
    const int32_t caller = dictionary.nodes[id].caller;
    if (caller != kNoNode) of_leaf_node[caller] += std::exchange(of_leaf_node[id], {});
  }
  std::vector<Amount> of_calling_frame = LargeTable<Amount>(dictionary.frames.size());
  SumUpwards(dictionary, of_leaf_node, all, [&](const StoredNode& node, const Amount& amount) {
    node.repeats == 0 ? void(of_calling_frame[node.frame] += amount)
                      : add_total(node, node.frame, amount);
  });
  for (size_t frame = 0; frame < of_calling_frame.size(); ++frame)
    add_total({}, frame, of_calling_frame[frame]);

  absl::flat_hash_map<std::array<int32_t, 4>, Sums> of_line;
  for (const StoredFrame& frame : dictionary.frames) {
    for (int32_t id = frame.first_location; id < frame.first_location + frame.locations; ++id) {
      const auto& [self, total] = of_location[id];
      const StoredLocation& at = dictionary.locations[id];
      if (self.samples == 0 && total.samples == 0) continue;
      if (!is_wanted(at)) continue;
      Sums& sums = of_line[{frame.binary, at.function, at.file, at.line}];
      sums.self += self;
      sums.total += total;
    }
  }
  const auto lock = ranking.StartShard(all);
  for (const auto& [line, sums] : of_line) {
    const Binary& binary = dictionary.binaries[line[0]].binary;
    ranking.Add(
        {dictionary.functions[line[1]].name, BaseName(binary.path), dictionary.files[line[2]],
         absl::StrCat(line[3]), binary.build_id.empty() ? binary.sha256 : binary.build_id},
        sums);
  }
  return absl::OkStatus();
}

absl::StatusOr<Rows> Rank(const Query& query, const TopOptions& options, bool lines) {
  Rows result;
  Ranking ranking(options);
  const auto add = [&](const ShardScan& scan) {
    return lines ? AddLines(scan, options, ranking) : AddFunctions(scan, ranking);
  };
  RETURN_IF_ERROR(ShardScan::ForEach(query, true, result.unit, add, ShardScan::kShardsAtOnce));
  ranking.MoveTo(result);
  return result;
}

}  // namespace

absl::StatusOr<Rows> FindTopFunctions(const Query& query, const TopOptions& options) {
  return Rank(query, options, false);
}

absl::StatusOr<Rows> FindTopLines(const Query& query, const TopOptions& options) {
  return Rank(query, options, true);
}

}  // namespace wideprof::fleet

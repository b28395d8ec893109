#include "userspace/fleet/server/calls.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/byte_writer.h"
#include "userspace/fleet/query/scan.h"

namespace wideprof::fleet {
namespace {

constexpr int32_t kNone = -1;

// Numbers functions by name, those that were asked for first.
class CallSums {
 public:
  CallSums(const std::vector<std::string>& asked, bool with_neighbours)
      : with_neighbours_(with_neighbours), names_(asked), functions_(asked.size()) {
    for (size_t id = 0; id < asked.size(); ++id) {
      ids_[asked[id]] = id;
      functions_[id].keys = {asked[id], ""};
    }
  }

  absl::Status Add(const ShardScan& scan) {
    const Dictionary& dictionary = scan.dictionary();
    ASSIGN_OR_RETURN(std::vector<Amount> amounts, scan.SumByNode());
    const std::vector<Named> named = Name(dictionary);
    for (size_t id = 0; id < amounts.size(); ++id) {
      if (amounts[id].samples == 0) continue;
      const int32_t leaf = named[dictionary.LocationsOf(dictionary.nodes[id].frame)[0].function].id;
      if (IsAsked(leaf)) functions_[leaf].self += amounts[id];
    }
    for (size_t id = amounts.size(); id-- > 0;) {
      if (const int32_t caller = dictionary.nodes[id].caller; caller != kNoNode)
        amounts[caller] += amounts[id];
    }
    trail_.clear();
    std::vector<Place> places = LargeTable<Place>(amounts.size());
    for (size_t id = 0; id < amounts.size(); ++id) {
      const StoredNode& node = dictionary.nodes[id];
      if (amounts[id].samples == 0 || node.caller == kNoNode) continue;
      Place& place = places[id] = places[node.caller];
      const absl::Span<const StoredLocation> locations = dictionary.LocationsOf(node.frame);
      for (size_t i = locations.size(); i-- > 0;) {
        const Named& callee = named[locations[i].function];
        if (IsAsked(callee.id) && functions_[callee.id].keys[1].empty()) {
          const int32_t binary = dictionary.frames[node.frame].binary;
          functions_[callee.id].keys[1] = dictionary.binaries[binary].binary.path;
        }
        Enter(callee.id, callee.has_namesake || (node.repeats >> i & 1) != 0, amounts[id], place);
      }
    }
    return absl::OkStatus();
  }

  // A row for each function that was asked for, with its name and binary; then one for each call,
  // with its caller and callee, and in `self` the part of it that is indirect.
  Rows Finish() && {
    Rows result = {.rows = std::move(functions_)};
    const size_t asked = result.rows.size();
    for (auto& [ends, row] : calls_) {
      row.keys = {names_[ends.first], names_[ends.second]};
      result.rows.push_back(std::move(row));
    }
    std::sort(result.rows.begin() + asked, result.rows.end(), [](const Row& a, const Row& b) {
      return std::tie(b.total.value, a.keys) < std::tie(a.total.value, b.keys);
    });
    return result;
  }

 private:
  struct Named {
    int32_t id = kNone;
    bool has_namesake = false;  // in another binary, so StoredNode::repeats does not tell all
  };
  // A call that was counted on the way to a node, and the one before it.
  struct Step {
    int32_t caller;
    int32_t callee;
    int32_t earlier;
  };
  struct Place {
    int32_t function = kNone;  // the innermost that is not passed over
    int32_t step = kNone;
    bool has_skipped = false;
  };

  bool IsAsked(int32_t id) const { return static_cast<size_t>(id) < functions_.size(); }

  std::vector<Named> Name(const Dictionary& dictionary) {
    std::vector<Named> named(dictionary.functions.size());
    absl::flat_hash_map<int32_t, size_t> first_with_id;
    for (size_t i = 0; i < named.size(); ++i) {
      const auto& [binary, name] = dictionary.functions[i];
      if (binary == kNoBinary || (!with_neighbours_ && !ids_.contains(name))) continue;
      const auto [entry, added] = ids_.try_emplace(name, names_.size());
      if (added) names_.push_back(name);
      named[i].id = entry->second;
      const size_t first = first_with_id.try_emplace(entry->second, i).first->second;
      named[first].has_namesake = named[i].has_namesake = first != i;
    }
    return named;
  }

  void Enter(int32_t callee, bool may_repeat, const Amount& amount, Place& place) {
    if (callee == kNone) {
      place.has_skipped = true;
      return;
    }
    const int32_t caller = std::exchange(place.function, callee);
    const bool is_indirect = std::exchange(place.has_skipped, false);
    if (!IsAsked(caller) && !IsAsked(callee)) return;
    bool is_first = true;
    for (int32_t at = may_repeat ? place.step : kNone; at != kNone; at = trail_[at].earlier) {
      if (trail_[at].callee != callee) continue;
      if (trail_[at].caller == caller) return;
      is_first = false;
    }
    trail_.push_back({caller, callee, place.step});
    place.step = trail_.size() - 1;
    if (is_first && IsAsked(callee)) functions_[callee].total += amount;
    if (caller == kNone) return;
    Row& call = calls_[{caller, callee}];
    call.total += amount;
    if (is_indirect) call.self += amount;
  }

  const bool with_neighbours_;
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, int32_t> ids_;
  std::vector<Row> functions_;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, Row> calls_;
  std::vector<Step> trail_;
};

absl::StatusOr<Calls> FindCalls(Engine& engine, const Selection& selection,
                                const std::vector<std::string>& functions, bool with_neighbours,
                                const std::stop_token& stop) {
  std::string request = with_neighbours ? "calls around " : "calls among ";
  for (const std::string& name : functions) AppendText(request, name);
  const auto find = [&](const Query& query) -> absl::StatusOr<Rows> {
    CallSums sums(functions, with_neighbours);
    std::string unit;
    RETURN_IF_ERROR(ShardScan::ForEach(query, true, unit,
                                       [&](const ShardScan& scan) { return sums.Add(scan); }));
    return std::move(sums).Finish();
  };
  ASSIGN_OR_RETURN(const Rows found, engine.Find(selection, request, find, stop));
  Calls calls;
  for (const auto& [keys, time, self, total] : found.rows) {
    if (calls.functions.size() < functions.size()) {
      calls.functions.push_back({keys[0], keys[1], self.value, total.value});
    } else {
      calls.edges.push_back({keys[0], keys[1], total.value, self.samples != 0});
    }
  }
  return calls;
}

}  // namespace

absl::StatusOr<Calls> CallsAround(Engine& engine, const Selection& selection,
                                  const std::string& function, const std::stop_token& stop) {
  return FindCalls(engine, selection, {function}, /*with_neighbours=*/true, stop);
}

absl::StatusOr<Calls> CallsAmong(Engine& engine, const Selection& selection,
                                 const std::vector<std::string>& functions,
                                 const std::stop_token& stop) {
  return FindCalls(engine, selection, functions, /*with_neighbours=*/false, stop);
}

}  // namespace wideprof::fleet
